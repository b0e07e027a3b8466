// The commands that allow, review and accept, for everything beside tools.
import assert from "node:assert/strict";
import { outputOf } from "../support/gated.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { realServer } from "../support/servers.ts";
import { eventually, textOf, WEIR, World } from "../support/world.ts";

const result = (value: object) => ({ result: JSON.stringify(value) });

/** What a scripted server answers, given one text for its instructions, its prompt, its template and its view. */
function offering(text: string) {
  const capabilities = { tools: {}, prompts: {}, resources: {} };
  return {
    tools: [tool("find", { _meta: { ui: { resourceUri: "ui://find" } } })],
    on: {
      initialize: result({
        protocolVersion: "2025-11-25",
        capabilities,
        serverInfo: { name: "s", version: "1" },
        instructions: text,
      }),
      "prompts/list": result({ prompts: [{ name: "find", description: text }] }),
      "resources/list": result({ resources: [{ name: "a", uri: "notes://a" }] }),
      "resources/templates/list": result({ resourceTemplates: [{ name: text, uriTemplate: "notes://{id}" }] }),
      "resources/read": result({ contents: [{ uri: "ui://find", mimeType: "text/html;profile=mcp-app", text }] }),
    },
  };
}

const acceptRows = async (world: World) =>
  (await outputOf(world, "audit", "--json")).trim().split("\n").map((line) => JSON.parse(line)).filter(({ event }) =>
    event === "accept"
  );

Deno.test("allow locks each kind, diff shows its change, and accept takes one at a time", async () => {
  await using world = new World();
  const upstream = new Scripted(world, offering("Old."));
  world.configure({ notes: upstream.guardfile([], { beside: "// Mine." }) });
  assert.match(
    (await world.weir("allow", "notes", "--prompt", "fnid")).stderr,
    /offers no prompt "fnid"; did you mean "find"/,
  );
  const allowed = await world.weir(
    "allow",
    "notes",
    "find",
    "--prompt",
    "find",
    "--resource",
    "notes://*",
    "--instructions",
  );
  assert.match(allowed.stderr.replace(/\s+/g, " "), /does not get the prompt "find"; add prompts "notes" "find"/);
  assert.match(
    world.read("notes.mcp.kdl"),
    /Mine.*can "find"\s+prompt "find"\s+resource "notes:\/\/\*"\s+forward-instructions/s,
  );
  assert.match(
    await outputOf(world, "tools", "notes"),
    /prompt +find +yes\nresource +notes:\/\/\* +yes\ninstructions +yes/,
  );
  assert.equal(await outputOf(world, "diff"), "notes: no drift\n");

  await outputOf(world, .../Or run: weir (.*)/.exec(allowed.stderr)[1].split(" "));
  assert.deepEqual((await (await world.serve()).client.listPrompts()).prompts.map(({ name }) => name), ["notes__find"]);

  upstream.set(offering("New."));
  const drifted = async () => {
    const { code, stdout } = await world.weir("diff", "--json");
    const [{ changes, other_changes: others = [] }] = JSON.parse(stdout);
    assert.deepEqual([changes, code], [[], others.length > 0 ? 1 : 0]);
    return others.map(({ type, name, kind }) => `${type} ${name} ${kind}`);
  };
  const rest = ["template notes://{id} changed", "view ui://find changed"];
  assert.deepEqual(await drifted(), ["prompt find changed", ...rest, "instructions instructions changed"]);
  const some = await world.weir("accept", "notes", "instructions", "--prompt", "find", "--yes");
  assert.match(some.stdout, /notes: instructions: drift: .*\n {2}text\n {4}- "Old."\n {4}\+ "New."/);
  assert.match(
    some.stderr,
    /Locked 1 prompt and the instructions.\nStill to review: template notes:\/\/{id}, view ui:\/\/find/,
  );
  assert.deepEqual(await drifted(), rest);
  await outputOf(world, "accept", "notes", "notes://{id}", "ui://find", "--yes");
  assert.deepEqual([await drifted(), (await acceptRows(world)).length], [[], 4]);

  upstream.set({ on: { ...offering("New.").on, "prompts/list": { error: `{"code":-32603,"message":"Down"}` } } });
  const failed = await world.weir("diff");
  assert.deepEqual([failed.code, failed.stdout], [
    1,
    "notes: its prompts cannot be checked, since it failed to list them\n",
  ]);
});

Deno.test("add --with gives a client the prompts, resources and instructions of a real server, and pull names them", async () => {
  await using world = new World();
  const [pulled, added] = await Promise.all([
    world.weir("pull", "demo", "--", ...realServer("everything")),
    world.weir("add", "demo", "--with", "prompts,resources,instructions", "--", ...realServer("everything")),
  ]);
  assert.match(
    pulled.stderr,
    /Not allowed: 4 prompts, the resources "demo:\/\/\*" and its instructions; pull again with --with/,
  );
  assert.doesNotMatch(pulled.stdout, /^\s*(prompt|resource|forward-)/m);
  assert.equal(added.code, 0, added.stderr);
  const { client } = await world.serve("--frozen");
  assert.equal((await client.listPrompts()).prompts.length, 4);
  assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 2);
  assert.match((await client.readResource({ uri: "demo://resource/dynamic/text/1" })).contents[0].text, /Resource 1/);
  assert.match(client.getInstructions(), /Everything Server/);
  await outputOf(world, "allow", "demo", "trigger-sampling-request", "--sampling");
  assert.match(world.read("demo.mcp.kdl"), /^ +forward-sampling$/m);
  assert.equal((await world.weir("pull", "demo", "--with", "prompt", "--", "x")).code, 2);
});

Deno.test("a tool that only a gateway has seen can be allowed, and then comes and goes without drift", async () => {
  await using world = new World();
  const [first, later] = [[tool("load")], [tool("load"), tool("loaded")]];
  const upstream = new Scripted(world, { tools: first });
  world.configure({ notes: upstream.guardfile(["load"]) }, { options: `recheck="0s"` });
  const weir = await world.serve();
  await weir.call("notes__load");
  upstream.set({ tools: later });
  await weir.call("notes__load");
  await eventually(() => world.exists("state/listings"));
  await weir.close();
  upstream.set({ tools: first });

  assert.deepEqual(JSON.parse(await outputOf(world, "tools", "notes", "--json")).map((row) => row.tool), [
    "load",
    "loaded",
  ]);
  await outputOf(world, "allow", "notes", "loaded");
  assert.match(world.read("notes.mcp.kdl"), /^volatile "loaded" "presence"$/m);
  assert.equal(await outputOf(world, "diff"), "notes: no drift\n");
  upstream.set({ tools: later });
  assert.match(textOf(await (await world.serve()).call("notes__loaded")), /"name":"loaded"/);
});

Deno.test("diff suggests the volatile line for a default that varies, and that line ends the drift", async () => {
  await using world = new World();
  const varying = (order: string[]) => ({
    tools: [
      tool("find", {
        inputSchema: { type: "object", properties: { "sort by": { items: { enum: order }, default: order } } },
      }),
    ],
  });
  const upstream = new Scripted(world, varying(["a", "b"]));
  world.configure({ notes: upstream.guardfile(["find"]) });
  await outputOf(world, "accept", "notes", "--yes");
  upstream.set(varying(["b", "a"]));
  const [line] = /volatile .*/.exec((await world.weir("diff")).stderr);
  assert.equal(line, String.raw`volatile "find" "inputSchema.properties[\"sort by\"].default"`);
  world.write("notes.mcp.kdl", world.read("notes.mcp.kdl") + line);
  assert.equal(await outputOf(world, "diff"), "notes: no drift\n");
});

Deno.test({
  name: "accepting one tool keeps the note of another that drifted during the question",
  ignore: Deno.build.os !== "linux",
}, async () => {
  await using world = new World();
  const changed = (name: string) => tool(name, { description: "New." });
  const upstream = new Scripted(world, { tools: [tool("find"), tool("save")] });
  world.configure({ notes: upstream.guardfile(["find", "save"]) });
  await outputOf(world, "accept", "notes", "--yes");
  upstream.set({ tools: [changed("find"), tool("save")] });
  const line = [...WEIR, "accept", "notes"].map((word) => `'${word}'`).join(" ");
  const asking = world.command(["script", "-qec", line, "/dev/null"], { stdin: "piped", stdout: "piped" }).spawn();
  let said = "";
  const reading = asking.stdout.pipeThrough(new TextDecoderStream()).pipeTo(
    new WritableStream({ write: (text) => void (said += text) }),
  );
  await eventually(() => said.includes("[y/N]"));

  upstream.set({ tools: [changed("find"), changed("save")] });
  assert.equal((await world.weir("diff")).code, 1);
  const keys = asking.stdin.getWriter();
  await keys.write(new TextEncoder().encode("y\n"));
  await Promise.all([asking.status, reading]);
  await keys.close();
  assert.match(said, /Locked 1 tool.\s+Still to review: save/);
  assert.deepEqual(await (await world.serve()).names(), ["notes__find"]);
});

Deno.test("an accept whose lock cannot be written leaves no row", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("find")] });
  world.configure({ notes: upstream.guardfile(["find"]) });
  await outputOf(world, "accept", "notes", "--yes");
  upstream.set({ tools: [tool("find", { description: "New." })], startsLate: true });
  const starts = upstream.starts().length;
  const accepting = world.weir("accept", "notes", "--yes");
  await eventually(() => upstream.starts().length > starts);
  world.write("notes.mcp.lock", "<<<<<<< ours\n");
  upstream.set({ startsLate: false });
  assert.match((await accepting).stderr, /merge conflict/);
  assert.deepEqual((await acceptRows(world)).map(({ decision }) => decision), ["unlocked"]);
});
