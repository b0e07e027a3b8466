// Real servers, each reached directly and behind weir. The client must not be able to tell.
import assert from "node:assert/strict";
import { join } from "node:path";
import { connectClient, serveOverHttp, sessionsNamed } from "../support/fronts.ts";
import { realServer, ROOT } from "../support/servers.ts";
import { eventually, stdioGuardfile, textOf, World } from "../support/world.ts";

const answers = {
  "elicitation/create": ({ mode }) => ({ action: "accept", ...mode !== "url" && { content: { name: "Zoë" } } }),
  "sampling/createMessage": () => ({ role: "assistant", model: "test", content: { type: "text", text: "Sampled." } }),
  "roots/list": () => ({ roots: [{ uri: "file:///work", name: "work" }] }),
};

const CALLS = {
  "echo": { message: "héllo" },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-resource-links": { count: 2 },
  "get-resource-reference": {},
  "get-roots-list": {},
  "get-structured-content": { location: "Chicago" },
  "get-sum": { a: 1, b: 2 },
  "get-tiny-image": {},
  "gzip-file-as-resource": { name: "a.gz", data: "data:text/plain,hello" },
  "trigger-elicitation-request": {},
  "trigger-sampling-request": { prompt: "Say something." },
  "trigger-long-running-operation": { duration: 0.1, steps: 2 },
};

const GETS = {
  "simple-prompt": {},
  "args-prompt": { city: "Zürich" },
  "completable-prompt": { department: "Sales", name: "David" },
  "resource-prompt": { resourceType: "Text", resourceId: "1" },
};

const byName = (items) => Object.fromEntries(items.map((item) => [item.name, item]));

/** All that a client can get from server-everything, without the times of day that it puts into some resources. */
async function everythingFrom({ client, call }) {
  const { resources } = await client.listResources();
  const got = {
    instructions: client.getInstructions(),
    tools: byName((await client.listTools()).tools.map(({ execution: _, ...tool }) => tool)),
    prompts: byName((await client.listPrompts()).prompts),
    resources: byName(resources),
    templates: byName((await client.listResourceTemplates()).resourceTemplates),
  };
  for (const [name, args] of Object.entries(CALLS)) got[name] = { ...await call(name, args) };
  for (const [name, args] of Object.entries(GETS)) got[name] = await client.getPrompt({ name, arguments: args });
  const linked = ["get-resource-links", "gzip-file-as-resource"].map((name) =>
    got[name].content.find(({ uri }) => uri)
  );
  for (const { uri } of [...resources, ...linked.slice(1), { uri: "demo://resource/dynamic/text/7" }]) {
    got[uri] = (await client.readResource({ uri })).contents;
  }
  got.linked = (await client.readResource({ uri: linked[0].uri })).contents.map(({ uri }) => uri);
  got.completions = [
    await client.complete({
      ref: { type: "ref/prompt", name: "completable-prompt" },
      argument: { name: "name", value: "" },
      context: { arguments: { department: "Sales" } },
    }),
    await client.complete({
      ref: { type: "ref/resource", uri: "demo://resource/dynamic/text/{resourceId}" },
      argument: { name: "resourceId", value: "1" },
    }),
  ];
  return JSON.parse(JSON.stringify(got).replace(/created at [^"]*/g, ""));
}

function bindAll(world: World, app: string, guardfile: string) {
  world.configure({ [app]: guardfile }, { sessions: sessionsNamed("me") });
  const binds = `role "all" {\nprompts "${app}" "*"; resources "${app}" "*"`;
  world.write("weir.kdl", world.read("weir.kdl").replace(`role "all" {`, binds));
}

async function connectToApp(world: World, kind, front: string, app: string) {
  const url = front === "HTTP" ? `${(await serveOverHttp(world)).url}/${app}` : undefined;
  return await connectClient(world, kind, { url, flags: ["--app", app], answers });
}

for (const [kind, front] of [["1.x", "stdio"], ["2.x pinned", "HTTP"]] as const) {
  Deno.test(`server-everything gives the ${kind} client on ${front} all that it gives directly`, async () => {
    await using world = new World();
    const command = realServer("everything");
    const direct = await connectClient(world, "1.x", { command, answers });
    await eventually(async () => "get-roots-list" in byName((await direct.client.listTools()).tools));
    const expected = await everythingFrom(direct);
    const inside = [
      ...Object.keys(expected.prompts).map((name) => `prompt "${name}"`),
      `resource "demo://*"; forward-instructions; forward-sampling; forward-roots`,
    ].join("\n");
    bindAll(world, "all", stdioGuardfile(command, Object.keys(expected.tools), { inside }));
    const weir = await connectToApp(world, kind, front, "all");
    assert.deepEqual(await everythingFrom(weir), expected);
    assert.match(textOf(await weir.call("simulate-research-query", { topic: "weirs" })), /Research Report: weirs/);

    const uri = Object.values(expected.resources)[0].uri;
    await weir.follow(uri);
    await weir.call("toggle-subscriber-updates");
    await eventually(() => weir.noticed("notifications/resources/updated").some((update) => update.uri === uri));
  });

  Deno.test(`an MCP App serves its view to the ${kind} client on ${front}, but not in the merged list`, async () => {
    await using world = new World();
    const script = join(ROOT, "node_modules", "@modelcontextprotocol", "server-basic-vanillajs", "dist", "index.js");
    const command = ["node", script, "--stdio"];
    const viewFrom = async ({ client }) => {
      const [{ name, _meta }] = (await client.listTools()).tools;
      return { name, _meta, contents: (await client.readResource({ uri: _meta.ui.resourceUri })).contents };
    };
    const expected = await viewFrom(await connectClient(world, "1.x", { command }));
    assert.match(expected.contents[0].text, /<html/);
    world.configure({ clock: stdioGuardfile(command, [expected.name]) }, { sessions: sessionsNamed("me") });
    const weir = await connectToApp(world, kind, front, "clock");
    assert.deepEqual(await viewFrom(weir), expected);
    assert.equal((await weir.call(expected.name)).isError, undefined);

    const { client } = await connectClient(world, kind);
    assert.doesNotMatch(JSON.stringify(await client.listTools()), /ui:\/\//);
    await assert.rejects(client.readResource({ uri: expected._meta.ui.resourceUri }));
  });
}
