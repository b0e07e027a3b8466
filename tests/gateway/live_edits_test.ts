import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { Scripted, tool } from "../support/scripted.ts";
import { ROOT } from "../support/servers.ts";
import { eventually, isAlive, textOf, WEIR, World } from "../support/world.ts";

Deno.test("a call to a server that is slow to start is not sent once a rule denies it", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("work")] });
  world.configure({ app: upstream.guardfile(["work"]) });
  await world.weir("accept", "app", "--yes");
  upstream.set({ startsLate: true });
  const session = await world.serve();
  await session.names();
  const answer = session.call("app__work").catch((error) => error);
  await eventually(() => upstream.starts().length === 2);
  world.write("weir.kdl", world.read("weir.kdl") + `rule "stop" effect="deny" { tools "*" }`);
  await eventually(() => session.listChanges > 0);
  upstream.set({ startsLate: false });
  assert.match((await answer).message, /unknown tool/);
  assert.deepEqual(upstream.calls(), []);
});

Deno.test("an empty gateway file, included file, guardfile or lock is a broken edit, and open calls go on", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("work"), tool("more")], on: { work: "hang" } });
  world.write("team.kdl", `rule "no" effect="deny" { tools "app__more" }`);
  world.configure({ app: upstream.guardfile(["work", "more"]) }, { rules: `include "team.kdl"` });
  const session = await world.serve();
  await session.names();
  let hasEnded = false;
  session.call("app__work").catch(() => {}).finally(() => hasEnded = true);
  const kept = () => session.stderr.split("an edit was not applied").length;
  const blanks = { "weir.kdl": "", "team.kdl": "\n", "app.mcp.kdl": "", "app.mcp.lock": "" };
  for (const [file, blank] of [...Object.entries(blanks), ["weir.kdl", "\ufeff// Generated.\r\nformat 1\r\n"]]) {
    const [text, before] = [world.read(file), kept()];
    world.write(file, blank);
    await eventually(() => kept() > before);
    assert.deepEqual(await session.names(), ["app__work"]);
    world.write(file, text);
  }
  assert(!hasEnded);
  world.write("team.kdl", `rule "no" effect="deny" { tools "renamed__more" }`);
  await eventually(async () => (await session.names()).length === 2);
  await eventually(() => /rule "no" matches no tool/.test(session.stderr));
});

Deno.test("an unrelated edit does not wake an eager server that has gone idle, and a new command does", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("work"), tool("more")] });
  world.configure({ app: upstream.guardfile(["work", "more"]) }, { options: `start="eager" idle="100ms"` });
  await world.weir("accept", "app", "--yes");
  const session = await world.serve();
  await session.names();
  await eventually(() => upstream.starts().length === 2 && !isAlive(upstream.starts()[1]));
  for (const [index, name] of ["more", "work"].entries()) {
    world.write("weir.kdl", world.read("weir.kdl") + `rule "${name}" effect="deny" { tools "app__${name}" }\n`);
    await eventually(() => session.listChanges > index);
  }
  assert.equal(upstream.starts().length, 2);
  world.write("app.mcp.kdl", upstream.guardfile(["work"], { inside: `env "MODE" literal "new"` }));
  await eventually(() => upstream.starts().length === 3);
});

Deno.test("--app and --without share out the apps, and start no other", async () => {
  await using world = new World();
  const [a, b] = ["a", "b"].map((name) => new Scripted(world, { tools: [tool("work"), tool("wipe")] }, name));
  const rules = `rule "no" effect="deny" { tools "*__wipe" }`;
  world.configure({ a: a.guardfile(["work", "wipe"]), b: b.guardfile(["work", "wipe"]) }, {
    rules,
    options: `start="eager"`,
  });
  const alone = await world.serve("--app", "a");
  assert.deepEqual(await alone.names(), ["work"]);
  await alone.call("work");
  assert.deepEqual(b.starts(), []);
  assert.match((await world.weir("audit")).stdout, /allowed +me +a__work/);
  assert.deepEqual(await (await world.serve("--without", "a")).names(), ["b__work"]);
  assert.equal((await world.weir("serve", "--app", "c")).code, 2);
});

Deno.test("a gateway whose files an upgrade has removed says so, and sends nothing unchecked", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("work")] });
  world.configure({ app: upstream.guardfile(["work"], { beside: `confirm "work"` }) });
  cpSync(join(ROOT, "dist"), world.path("dist"), { recursive: true, filter: (path) => !path.endsWith(".tgz") });
  const session = await world.connect([...WEIR.slice(0, -1), world.path("dist", "weir.js"), "serve"]);
  await session.names();
  Deno.removeSync(world.path("dist"), { recursive: true });
  assert.match(textOf(await session.call("app__work")), /upgraded or removed while it ran/);
  assert.deepEqual(upstream.calls(), []);
});
