import assert from "node:assert/strict";
import { ClientApp, entryOf, said } from "../support/clients.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { textOf, World } from "../support/world.ts";

const hinted = (name: string, annotations: object) => tool(name, { annotations });

Deno.test("--protect lists what it will ask about, and asks only after something from outside was read", async () => {
  await using world = new World();
  const { command } = new Scripted(world, {
    tools: [
      hinted("fetch", { readOnlyHint: true }),
      hinted("send", { readOnlyHint: false, destructiveHint: false }),
      hinted("wipe", { readOnlyHint: false, openWorldHint: false }),
      hinted("jot", { readOnlyHint: false, destructiveHint: false, openWorldHint: false }),
      hinted("inbox", { readOnlyHint: true, openWorldHint: false }),
    ],
  });
  new ClientApp(world, "cursor").save({ app: entryOf(command) });
  assert.match(
    await said(world, 0, "import", "--yes", "--protect"),
    /these tools:\n +app +fetch, send\n.* before a call of these:\n +app +send, wipe\n/,
  );
  await said(world, 0, "install", "cursor", "--yes");
  assert.match(await said(world, 0, "doctor", "--offline"), /No problems\.\n/);
  const written = world.read("weir.kdl");
  await said(world, 0, "import", "--protect");
  assert.equal(world.read("weir.kdl"), written);

  world.write("weir.kdl", written.replace(`effect="approve"`, `effect="approve" hold="0s"`));
  const weir = await world.serve();
  const runs = async (name: string) => /"method":"tools\/call"/.test(textOf(await weir.call(`app__${name}`)));
  assert.deepEqual([await runs("wipe"), await runs("fetch"), await runs("fetch"), await runs("jot")], [
    true,
    true,
    true,
    true,
  ]);
  assert.deepEqual([await runs("send"), await runs("wipe")], [false, false]);

  world.write("app.mcp.kdl", `label "untrusted" "inbox"\nlabel "outbound" "fetch"\n${world.read("app.mcp.kdl")}`);
  assert.match(
    await said(world, 0, "import", "--protect"),
    /app +inbox\nthe rule ask-after-untrusted .*\n +app +fetch, wipe\nOnce your labels .* delete the rule ask-after-open-world/,
  );
});

Deno.test("a new setup is compact, and search is suggested for a large list unless the client has its own", async () => {
  await using world = new World();
  const unused = { type: "object", $defs: { unused: { description: "x".repeat(4000) } } };
  const tools = Array.from(
    { length: 50 },
    (_, index) => tool(`t${index}`, { description: "y".repeat(2000), inputSchema: unused }),
  );
  const app = entryOf(new Scripted(world, { tools }).command);
  for (const id of ["cursor", "claude-code"] as const) new ClientApp(world, id).save({ app });
  const output = await said(world, 0, "import", "--yes");
  assert.match(output, /The list of claude-code has 50 tools, about 26,000 tokens\.\n/);
  assert.match(output, /The list of cursor has 50 tools, about 26,000 tokens\. That is large: add list="search"/);
  for (const id of ["cursor", "claude-code"]) await said(world, 0, "install", id, "--yes");
  assert.deepEqual((await said(world, 0, "doctor", "--offline")).match(/^note +session \S+/gm), [
    "note     session cursor:",
  ]);
  const compact = world.read("weir.kdl");
  world.write("weir.kdl", compact.replace("compact=#true", ""));
  assert.match(await said(world, 0, "doctor", "--offline"), /compact=#true would save about 5\d,000 tokens/);
  world.write("weir.kdl", compact.replace(`session "cursor"`, `session "cursor" list="search"`));
  assert.match(await said(world, 0, "doctor", "--offline"), /The list of cursor has 3 tools[^]*No problems\.\n/);
});
