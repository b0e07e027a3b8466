import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { hinted, serveLoopback, startUpstreams } from "../support/registry.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { realServer } from "../support/servers.ts";
import { eventually, httpGuardfile, stdioGuardfile, textOf, WEIR, World } from "../support/world.ts";

const serve = (world: World, ...words: string[]) => world.connect([...WEIR, "serve-upstream", ...words]);
const FIND = tool("notes.find", { inputSchema: { type: "object", properties: { team: { type: "string" } } } });

Deno.test("serve-upstream --http serves /mcp and /healthz, and audits its calls", async () => {
  await using world = new World();
  world.write("all.mcp.kdl", stdioGuardfile(realServer("everything", "stdio"), ["echo"]));
  const weir = world.spawn("serve-upstream", "all.mcp.kdl", "--http", ":0", "--name", "echoes");
  const [, origin] = await eventually(() => /listening on (http:\/\/127\.0\.0\.1:\d+)\/mcp/.exec(weir.stderr));
  const health = await fetch(`${origin}/healthz`);
  await health.body?.cancel();
  assert.equal(health.status, 200);
  const client = new Client({ name: "test", version: "1" });
  world.defer(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(`${origin}/mcp`)));
  assert.equal(client.getServerVersion().name, "echoes");
  assert.deepEqual((await client.listTools()).tools.map(({ name }) => name), ["echo"]);
  assert.equal(textOf(await client.callTool({ name: "echo", arguments: { message: "hi" } })), "Echo: hi");
  const { tool, decision } = JSON.parse((await world.weir("audit", "--json", "--event", "call")).stdout);
  assert.deepEqual([tool, decision], ["echo", "allowed"]);
});

Deno.test("a contract that changes without notice is caught by the very next call", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  let tools = [hinted("find", true), hinted("count", true)];
  const url = upstreams.add(() => tools);
  const file = world.write("a.mcp.kdl", httpGuardfile(url, ["find", "count"]));
  const both = [await serve(world, file), await serve(world, "--upstream", url, "--tool", "find", "--tool", "count")];
  for (const weir of both) assert.equal(textOf(await weir.call("find")), "{}");
  tools = [hinted("find", false), hinted("count", true)];
  for (const weir of both) {
    assert.match(textOf(await weir.call("find")), /^weir: find was not called because of drift.*weir diff/);
    assert.deepEqual(await weir.names(), ["count"]);
  }
  assert.equal(upstreams.count("tools/call"), 2);
});

Deno.test("--pin and --upstream-header hold across an edit of the guardfile", async () => {
  await using world = new World();
  world.env.TOKEN = "from-the-flag";
  const upstreams = startUpstreams(world);
  const url = upstreams.add([FIND, tool("count")]);
  const write = (can) =>
    world.write("a.mcp.kdl", httpGuardfile(url, can, { inside: `auth bearer { value env "NOT_SET" }` }));
  const flags = ["--pin", "notes.find.team=a=b", "--upstream-header", "Authorization=Bearer {env:TOKEN}"];
  const weir = await serve(world, write(["notes.find"]), ...flags);
  assert.equal(textOf(await weir.call("notes.find")), `{"team":"a=b"}`);
  write(["notes.find", "count"]);
  await eventually(async () => (await weir.names()).includes("count"));
  assert.equal(textOf(await weir.call("notes.find")), `{"team":"a=b"}`);
  assert.match(textOf(await weir.call("notes.find", { team: "c" })), /pinned to another value/);
  const sent = new Set(upstreams.received.map(({ headers }) => headers.get("authorization")));
  assert.deepEqual([...sent], ["Bearer from-the-flag"]);
});

Deno.test("--oauth2-client obtains the token that a header names", async () => {
  await using world = new World();
  world.env.SECRET = "client-secret-value";
  const upstreams = startUpstreams(world);
  const grants: object[] = [];
  const issuer = serveLoopback(world, async (request) => {
    grants.push(Object.fromEntries(await request.formData()));
    return Response.json({ access_token: "issued-token", token_type: "Bearer", expires_in: 3600 });
  });
  const client = `name=idp,token-url=${issuer},client-id=me,client-secret={env:SECRET},scope=a b,auth-style=post`;
  const flags = ["--oauth2-client", client, "--upstream-header", "Authorization=Bearer {oauth2:idp}"];
  const resource = upstreams.add([tool("count")]);
  const weir = await serve(world, "--upstream", resource, "--tool", "count", ...flags);
  assert.equal(textOf(await weir.call("count")), "{}");
  assert.equal(upstreams.received.at(-1)!.headers.get("authorization"), "Bearer issued-token");
  const grant = { grant_type: "client_credentials", client_id: "me", client_secret: world.env.SECRET, scope: "a b" };
  assert.deepEqual(grants, [{ ...grant, resource }]);
});

Deno.test("--request-timeout ends a call that hangs", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("stall")], on: { stall: "hang" } });
  const weir = await serve(world, world.write("a.mcp.kdl", upstream.guardfile(["stall"])), "--request-timeout", "2s");
  assert.match(textOf(await weir.call("stall")), /got no answer.* 2s/);
});

Deno.test("--connect-timeout waits for an upstream that is still coming up", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const url = upstreams.add([tool("count")]);
  let refusals = 0;
  const starting = serveLoopback(world, async (request) => {
    if (refusals++ < 3) return new Response("starting", { status: 503 });
    return await fetch(url, request);
  });
  const weir = await serve(world, "--upstream", starting, "--tool", "count", "--connect-timeout", "30s");
  assert.deepEqual(await weir.names(), ["count"]);
});

Deno.test("serve-upstream does not start with a guard or an allowlist that does not fit", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const find = ["--upstream", upstreams.add([FIND]), "--tool", "notes.find"];
  const rows: [string[], number, RegExp][] = [
    [[...find, "--tool", "notes.fnid"], 1, /does not list "notes.fnid"; did you mean "notes.find"/],
    [[...find, "--pin", "notes.find.taem=s3cret"], 1, /its pin names "taem"/],
    [[...find, "--pin", "notes.fnid.team=s3cret"], 2, /--pin names "notes.fnid", which is not allowed/],
    [[...find, "--pin", "s3cret"], 2, /--pin needs TOOL.ARGUMENT=VALUE/],
    [
      [world.write("a.mcp.kdl", httpGuardfile(find[1], ["a"])), "--tool", "b"],
      2,
      /--tool does not go with a guardfile/,
    ],
    [["--upstream", upstreams.add("hang"), "--tool", "a", "--connect-timeout", "200ms"], 1, /nothing is served.*200ms/],
  ];
  for (const [words, code, cause] of rows) {
    const result = await world.weir("serve-upstream", ...words);
    assert.match(result.stderr, cause);
    assert.doesNotMatch(result.stderr, /s3cret/);
    assert.deepEqual([result.code, result.stdout], [code, ""]);
  }
});
