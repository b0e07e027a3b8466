// The letter of the protocol, where an SDK client would hide it.
import assert from "node:assert/strict";
import { neutralError, withCodeOf } from "../../src/wire/errors.ts";
import { failure } from "../../src/wire/jsonrpc.ts";
import {
  answerText,
  ENVELOPE,
  INITIALIZE,
  modernHeaders,
  openSession,
  post,
  serveOverHttp,
  sessionsNamed,
} from "../support/fronts.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { modernOverHttp } from "../support/sdk_http.ts";
import { fullServer } from "../support/sdk_upstream.mjs";
import { eventually, httpGuardfile, textOf, World } from "../support/world.ts";

const MIB = 2 ** 20;
const answerOf = async (sent: Promise<Response>) => JSON.parse(await answerText(await sent));
const rpc = (message: object) => ({ jsonrpc: "2.0", ...message });
const call = (id: number, name: string) => rpc({ id, method: "tools/call", params: { name } });
const OF_2025_03 = { ...INITIALIZE.params, protocolVersion: "2025-03-26" };

function scripted(world: World, on = {}, apps = {}) {
  const names = ["work", ...Object.keys(on)];
  const upstream = new Scripted(world, { tools: names.map((name) => tool(name)), on });
  world.configure({ app: upstream.guardfile(names), ...apps }, { sessions: sessionsNamed("me") });
  return upstream;
}

function modernPost(url: string, method: string, params = {}, { capabilities = {}, ...options } = {}) {
  const _meta = { ...ENVELOPE, "io.modelcontextprotocol/clientCapabilities": capabilities };
  const headers = modernHeaders(method, "named" in options ? options.named : params.name ?? params.uri);
  return post(url, { id: 1, method, params: { ...params, _meta } }, headers, options);
}

function withResources(world: World) {
  const { tools, more } = fullServer("web");
  const { url } = modernOverHttp(world, tools, 0, more);
  scripted(world, {}, { web: httpGuardfile(url, ["touch"], { inside: `prompt "greet"; resource "web://*"` }) });
  const binds = `role "all" {\nprompts "web" "*"; resources "web" "web://notes"`;
  world.write("weir.kdl", world.read("weir.kdl").replace(`role "all" {`, binds));
}

Deno.test("each era gets only the error codes that it knows", () => {
  const codesFor = (era) =>
    [-32002, -32020, -32021, -32022, -32042, -32602, 7].map((code) => {
      const { code: given, ...rest } = JSON.parse(withCodeOf(era, failure(code, "Why.", { n: 1 })).error);
      assert.deepEqual(rest, { message: "Why.", data: { n: 1 } });
      return given;
    });
  assert.deepEqual(codesFor("legacy"), [-32002, -32603, -32600, -32603, -32042, -32602, 7]);
  assert.deepEqual(codesFor("modern"), [-32602, -32603, -32021, -32603, -32603, -32602, 7]);
  const kept = [["modern", "resources/read"], ["legacy", "resources/read"], ["modern", "prompts/get"]]
    .map(([era, method]) => neutralError(era, method, { code: -32602 }).code);
  assert.deepEqual(kept, [-32002, -32602, -32602]);
});

Deno.test("capabilities and methods follow the guardfiles, and a setup of tools alone has neither", async () => {
  await using world = new World();
  scripted(world);
  const plain = world.spawn("serve");
  const ofTools = { tools: { listChanged: true }, logging: {} };
  assert.deepEqual((await plain.request("initialize", INITIALIZE.params)).result.capabilities, ofTools);
  for (
    const method of ["prompts/list", "prompts/get", "resources/read", "resources/subscribe", "completion/complete"]
  ) {
    assert.equal((await plain.request(method)).error.code, -32601, method);
  }
  withResources(world);
  const weir = world.spawn("serve");
  const all = {
    ...ofTools,
    prompts: { listChanged: true },
    resources: { subscribe: true, listChanged: true },
    completions: {},
  };
  assert.deepEqual((await weir.request("initialize", INITIALIZE.params)).result.capabilities, all);
  assert.deepEqual((await weir.request("server/discover", { _meta: ENVELOPE })).result.capabilities, all);
  assert.equal((await weir.request("resources/subscribe", { uri: "web://notes", _meta: ENVELOPE })).error.code, -32601);
  for (const method of ["prompts/get", "resources/read", "resources/subscribe", "completion/complete"]) {
    assert.equal((await weir.request(method)).error.code, -32602, method);
  }

  assert.equal((await weir.request("prompts/list")).result.prompts.length, 1);
  const from = weir.lines.length;
  scripted(world);
  await weir.line((line) => line.includes("prompts/list_changed"), from);
  assert.deepEqual((await weir.request("prompts/list")).result, { prompts: [] });
});

Deno.test("a modern client gets cache hints, must name what it asks for, and hears which subscriptions hold", async () => {
  await using world = new World();
  withResources(world);
  const { url } = await serveOverHttp(world);
  const [read, get] = [{ uri: "web://notes" }, { name: "web__greet", arguments: { who: "you" } }];
  for (
    const [method, params] of [["prompts/list"], ["resources/list"], ["resources/templates/list"], [
      "resources/read",
      read,
    ]]
  ) {
    const { resultType, ttlMs, cacheScope } = (await answerOf(modernPost(url, method, params))).result;
    assert.deepEqual([resultType, ttlMs, cacheScope], ["complete", 0, "private"], method);
  }
  const legacy = await answerOf(post(url, { id: 1, method: "resources/read", params: read }, await openSession(url)));
  assert.deepEqual(Object.keys(legacy.result), ["contents"]);
  for (const [method, params] of [["resources/read", read], ["prompts/get", get]]) {
    for (const named of [undefined, "other"]) {
      const sent = modernPost(url, method, params, { named });
      assert.deepEqual([(await sent).status, (await answerOf(sent)).error.code], [400, -32020]);
    }
  }

  const notifications = {
    promptsListChanged: true,
    resourceSubscriptions: ["web://notes", "web://asking", "no://such"],
  };
  const { body } = await modernPost(url, "subscriptions/listen", { notifications });
  let text = "";
  for await (const chunk of body!.pipeThrough(new TextDecoderStream())) if (/data: .*\n/.test(text += chunk)) break;
  assert.deepEqual(JSON.parse(/data: (.*)/.exec(text)![1]).params, {
    notifications: { promptsListChanged: true, resourceSubscriptions: ["web://notes"] },
    _meta: { "io.modelcontextprotocol/subscriptionId": 1 },
  });
});

Deno.test("a link that a legacy server wants opened is a round of input, or else a missing capability", async () => {
  await using world = new World();
  const elicitations = ["a", "b"].map((id) => ({
    mode: "url",
    elicitationId: id,
    url: `http://127.0.0.1/${id}`,
    message: "Go.",
  }));
  const upstream = scripted(world, {
    link: { error: JSON.stringify({ code: -32042, message: "No.", data: { elicitations } }) },
  });
  const { url } = await serveOverHttp(world);
  await answerOf(modernPost(url, "tools/call", { name: "app__work" }));
  const refused = modernPost(url, "tools/call", { name: "app__link" });
  const { code, data } = (await answerOf(refused)).error;
  assert.deepEqual([(await refused).status, code, data], [400, -32021, {
    requiredCapabilities: { elicitation: { url: {} } },
  }]);

  const link = async (more = {}) =>
    (await answerOf(
      modernPost(url, "tools/call", { name: "app__link", ...more }, { capabilities: { elicitation: { url: {} } } }),
    )).result;
  const reply = ({ requestState, inputRequests }, action: string) =>
    link({
      requestState,
      inputResponses: Object.fromEntries(Object.keys(inputRequests).map((key) => [key, { action }])),
    });
  const first = await link();
  assert.deepEqual(
    Object.values(first.inputRequests).map(({ params }) => params.url),
    elicitations.map(({ url }) => url),
  );
  const unanswered = await link({ requestState: first.requestState });
  assert.deepEqual([unanswered.inputRequests, upstream.calls().length], [first.inputRequests, 3]);
  const second = await reply(unanswered, "accept");
  assert.equal(upstream.calls().length, 4);
  assert.match(textOf(await reply(second, "decline")), /did not agree/);
  assert.equal(upstream.calls().length, 4);
});

Deno.test("a modern client that hangs up before it has a status has cancelled its call", async () => {
  await using world = new World();
  const upstream = scripted(world, { hang: "hang" });
  const { url } = await serveOverHttp(world);
  await answerOf(modernPost(url, "tools/call", { name: "app__work" }));
  const hangUp = new AbortController();
  const sent = modernPost(url, "tools/call", { name: "app__hang" }, { signal: hangUp.signal }).then(answerText);
  await eventually(() => upstream.calls().length === 2);
  hangUp.abort();
  await assert.rejects(sent);
  await eventually(() => upstream.received().some(({ method }) => method === "notifications/cancelled"));
});

Deno.test("on stdio a batch is answered with one array, where 2025-03-26 was agreed", async () => {
  await using world = new World();
  const upstream = scripted(world, { hang: "hang", big: { big: 5 * MIB } });
  const weir = world.spawn("serve");
  await weir.request("initialize", OF_2025_03);
  const answerTo = async (batch: unknown[]) => {
    const from = weir.lines.length;
    await weir.send(JSON.stringify(batch));
    return JSON.parse(await weir.line((line) => line.includes(`"id"`), from));
  };
  const cancel = rpc({ method: "notifications/cancelled", params: { requestId: 2 } });
  await weir.send(JSON.stringify([rpc({ method: "notifications/initialized" })]));
  const answers = await answerTo([
    call(1, "app__work"),
    call(2, "app__hang"),
    cancel,
    7,
    rpc(INITIALIZE),
    call(3, "no"),
  ]);
  assert.deepEqual(
    Object.fromEntries(answers.map(({ id, error }) => [id, error?.code])),
    { 0: -32600, 1: undefined, 3: -32602, null: -32600 },
  );
  assert.deepEqual(upstream.calls().map(({ name }) => name), ["work"]);
  for (const batch of [[], Array(1001).fill(call(1, "app__work"))]) {
    assert.equal((await answerTo(batch)).error.code, -32600);
  }

  assert.deepEqual((await answerTo([4, 5, 6].map((id) => call(id, "app__big")))).map(({ id }) => id), [4, 5]);
  await weir.line((line) => line.startsWith(`[{"jsonrpc":"2.0","id":6,"result"`));
});

Deno.test("over HTTP a batch is answered as JSON or on a stream, and one without requests with 202", async () => {
  await using world = new World();
  scripted(world);
  const { url } = await serveOverHttp(world);
  const opened = await post(url, { ...INITIALIZE, params: OF_2025_03 });
  await opened.text();
  const session = { "mcp-session-id": opened.headers.get("mcp-session-id")! };
  for (const accept of ["application/json", "application/json, text/event-stream"]) {
    const batch = JSON.stringify([call(1, "app__work"), rpc({ id: 2, method: "ping" })]);
    const answers = await answerOf(post(url, batch, { ...session, accept }));
    assert.deepEqual(answers.filter(({ result }) => result && !result.isError).map(({ id }) => id).sort(), [1, 2]);
  }
  const quiet = await post(url, JSON.stringify([rpc({ method: "notifications/initialized" })]), session);
  assert.deepEqual([quiet.status, await quiet.text()], [202, ""]);
});

Deno.test("/mcp/NAME serves one app under its own names, to those who have it, in sessions of its own", async () => {
  await using world = new World();
  withResources(world);
  const rules = `rule "no" effect="deny" { tools "web__touch" }\nsession "bare" { token literal "token-of-bare" }`;
  world.write("weir.kdl", `${world.read("weir.kdl")}\n${rules}`);
  const { url } = await serveOverHttp(world);
  const names = async (app: string, list = "tools") =>
    (await answerOf(modernPost(`${url}/${app}`, `${list}/list`))).result[list].map(({ name }) => name);
  assert.deepEqual([await names("app"), await names("web"), await names("web", "prompts")], [["work"], [], ["greet"]]);
  const session = await openSession(`${url}/app`);
  assert.equal((await answerOf(post(`${url}/app`, call(1, "work"), session))).result.isError, undefined);
  assert.equal((await answerOf(post(`${url}/app`, call(1, "app__work"), session))).error.code, -32602);

  const outcome = async (sent: Promise<Response>) => [(await sent).status, await (await sent).text()];
  for (const path of ["", "/web"]) assert.equal((await outcome(post(url + path, call(1, "work"), session)))[0], 404);
  const bare = { authorization: "Bearer token-of-bare" };
  const unbound = await outcome(post(`${url}/app`, INITIALIZE, bare));
  assert.deepEqual([unbound[0], unbound], [404, await outcome(post(`${url}/none`, INITIALIZE, bare))]);
  assert.equal((await outcome(post(`${url}/none`, INITIALIZE, { authorization: "" })))[0], 401);
});
