// Bad input from either side, under a cap on the heap: past it, weir would abort.
import assert from "node:assert/strict";
import {
  answerText,
  ENVELOPE,
  modernHeaders,
  openSession,
  post,
  serveOverHttp,
  sessionsNamed,
} from "../support/fronts.ts";
import { residentMib } from "../support/memory.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { EVENT_STREAM, JSON_BODY, ScriptedHttp } from "../support/scripted_http.ts";
import { eventually, textOf, WEIR, World } from "../support/world.ts";

const MIB = 2 ** 20;
const TOOLS = [tool("work"), tool("other")];
const nested = (levels: number, core = "1") => `${"[".repeat(levels)}${core}${"]".repeat(levels)}`;

function capped(world: World, script = {}, apps = {}) {
  world.env.DENO_V8_FLAGS = "--max-old-space-size=384";
  const upstream = new Scripted(world, { tools: TOOLS, ...script });
  world.configure({ app: upstream.guardfile(["work", "other"]), ...apps }, { sessions: sessionsNamed("me") });
  return upstream;
}

async function stillServes(weir) {
  assert.match(textOf((await weir.call("app__other")).result), /^\{"jsonrpc"/);
}

function assertBelow(mib: number, { pid }: Deno.ChildProcess) {
  assert(residentMib(pid) < mib, `${residentMib(pid)} MiB`);
}

Deno.test("each malformed message gets an error that names its fault, and weir serves on", async () => {
  await using world = new World();
  const upstream = capped(world);
  const weir = await world.spawn("serve").initialize();
  const request = (method: string, params: string) =>
    `{"jsonrpc":"2.0","id":"x","method":"${method}","params":${params}}`;
  const cases: [string, string | null, number, RegExp][] = [
    ["hello", null, -32700, /not valid JSON/],
    [`{"jsonrpc":"2.0","id":"x","method":"ping",`, "x", -32700, /not valid JSON/],
    ["null", null, -32600, /not an object/],
    [`[${request("ping", "{}")}]`, null, -32600, /batch/],
    [`{"id":"x","method":"ping"}`, "x", -32600, /"jsonrpc"/],
    [`{"jsonrpc":"2.0","id":"x"}`, "x", -32600, /"method"/],
    [`{"jsonrpc":"2.0","id":{},"method":"ping"}`, null, -32600, /"id"/],
    [request("ping", "[]"), "x", -32602, /"params"/],
    [request("resources/list", "{}"), "x", -32601, /tools only/],
    [request("constructor", "{}"), "x", -32601, /tools only/],
    [request("initialize", "{}"), "x", -32602, /protocolVersion/],
    [request("logging/setLevel", `{"level":"loud"}`), "x", -32602, /level must be/],
    [request("tools/list", `{"cursor":{}}`), "x", -32602, /list again/],
    [request("tools/call", `{"name":7}`), "x", -32602, /needs a name/],
    [request("tools/call", `{"name":"app__work","arguments":[]}`), "x", -32602, /must be an object/],
    [request("tools/call", `{"name":"app__work","arguments":1.0}`), "x", -32602, /must be an object/],
    [request("tools/list", `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`), "x", -32602, /_meta/],
    [request("tools/call", `{"name":"app__work","_meta":{"progressToken":${nested(1e5)}}}`), "x", -32600, /128 levels/],
    [`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":${nested(1e5)}}}`, null, -32600, /128/],
    [request("tools/call", `{"name":"app__work","arguments":{"a":${nested(1e5, "1.0")}}}`), "x", -32700, /128 levels/],
  ];
  for (const [text, id, code, problem] of cases) {
    const from = weir.lines.length;
    await weir.send(text);
    const answer = JSON.parse(await weir.line((line) => line.includes(`"id"`), from));
    assert.deepEqual([answer.id, answer.error?.code], [id, code], text.slice(0, 100));
    assert.match(answer.error.message, problem);
  }
  assert.deepEqual(upstream.calls(), []);
  await stillServes(weir);
});

Deno.test("odd but harmless input is served: a BOM, CRLF, blank lines, stray answers and any id", async () => {
  await using world = new World();
  capped(world);
  const weir = world.spawn("serve");
  const ids = ["0", `"0"`, `""`, "18446744073709551617"];
  await weir.send(
    `\ufeff{"jsonrpc":"2.0","method":"notifications/unheard-of"}\r\n\r\n{"jsonrpc":"2.0","id":5,"result":{}}`,
  );
  for (const id of ids) await weir.send(`{"jsonrpc":"2.0","id":${id},"method":"ping","params":null}\r`);
  await weir.close();
  assert.deepEqual(weir.lines, ids.map((id) => `{"jsonrpc":"2.0","id":${id},"result":{}}`));
});

Deno.test("arguments and schemas may nest 128 levels and no more", async () => {
  await using world = new World();
  const deep = (levels: number) => `{"name":"deep${levels}","inputSchema":{"type":"object","x":${nested(levels - 1)}}}`;
  const tools = `[${[128, 129, 1e5].map(deep)}]`;
  const schemas = new Scripted(world, { tools }, "schemas").guardfile(["deep128", "deep129", "deep100000"]);
  const upstream = capped(world, {}, { schemas });
  const weir = await world.spawn("serve").initialize();
  const call = async (levels: number) =>
    (await weir.request("tools/call", `{"name":"app__work","arguments":{"a":${nested(levels - 1)}}}`)).result;
  assert.equal((await call(128)).isError, undefined);
  for (const levels of [129, 1e5]) assert.match(textOf(await call(levels)), /limit of 128 levels/);
  assert.equal(upstream.calls().length, 1);
  await weir.call("schemas__deep128");
  const { tools: listed } = (await weir.request("tools/list")).result;
  assert.deepEqual(listed.map(({ name }) => name), ["app__other", "app__work", "schemas__deep128"]);
});

Deno.test("deep nesting in a notice, a question or an answer to one costs only that message", async () => {
  await using world = new World();
  const message = (members: string) => `{"jsonrpc":"2.0",${members}}`;
  const lines = [3000, 1e5].flatMap((levels) => [
    message(`"method":"notifications/progress","params":{"progressToken":$PROGRESS,"x":${nested(levels, "1.0")}}`),
    message(`"method":"notifications/message","params":{"level":"info","data":${nested(levels)}}`),
    message(`"id":"deep","method":"elicitation/create","params":{"message":${nested(levels)}}`),
  ]);
  lines.push(message(`"id":"plain","method":"elicitation/create","params":{"message":"?"}`));
  const upstream = capped(world, { on: { work: { lines } } });
  const weir = await world.spawn("serve").initialize({ elicitation: {} });
  await weir.send({ id: "call", method: "tools/call", params: { name: "app__work", _meta: { progressToken: 1 } } });
  const { id, params } = JSON.parse(await weir.line((line) => line.includes("elicitation/create")));
  assert.deepEqual(params, { message: `The server "app" asks: ?` });
  await weir.send(message(`"id":${id},"result":{"action":"accept","content":${nested(1e5)}}`));
  const answer = await eventually(() => upstream.received().find(({ id }) => id === "plain"));
  assert.deepEqual(answer.result, { action: "cancel" });
  await stillServes(weir);
  assert.equal(upstream.starts().length, 1);
});

Deno.test("a message past 64 MiB is refused in either direction, on stdio", async () => {
  await using world = new World();
  const upstream = capped(world, { on: { work: { big: 65 * MIB } } });
  const weir = await world.spawn("serve").initialize();
  assert.match((await weir.call("app__other", { text: "x".repeat(65 * MIB) })).error.message, /limit of 64 MiB/);
  assert.deepEqual(upstream.calls(), []);
  assert.match(textOf((await weir.call("app__work")).result), /limit of 64 MiB/);
  await stillServes(weir);
  assert.equal(upstream.starts().length, 1);
});

Deno.test("an endless body is refused at 64 MiB in either direction, over HTTP", async () => {
  await using world = new World();
  const web = await ScriptedHttp.start(world, { tools: TOOLS });
  capped(world, {}, { web: web.guardfile(["work"]) });
  const { url, child } = await serveOverHttp(world);
  const session = await openSession(url);
  const block = new Uint8Array(MIB).fill(120);
  for (const headers of [JSON_BODY, EVENT_STREAM]) {
    web.on.work = ({ response }) => {
      response.on("drain", () => response.write(block)).writeHead(200, headers).write("data: ");
      response.write(block);
    };
    const answer = await post(url, { id: 1, method: "tools/call", params: { name: "web__work" } }, session);
    assert.match(await answer.text(), /limit of 64 MiB/);
  }
  let blocks = 0;
  const body = new ReadableStream({ pull: (feed) => blocks++ < 65 ? feed.enqueue(block.slice()) : feed.close() });
  const refused = await post(url, "", session, { body });
  assert.deepEqual([refused.status, /limit of 64 MiB/.test(await refused.text())], [413, true]);
  assertBelow(600, child);
});

Deno.test("an upstream may list 10,000 tools on 1,000 pages, and no more", async () => {
  await using world = new World();
  const serving = async (pages: number, each: number) => {
    const upstream = await ScriptedHttp.start(world, {});
    upstream.on["tools/list"] = ({ text, answer }) => {
      const page = Number(JSON.parse(text).params.cursor ?? 0);
      const tools = Array.from({ length: each }, (_, index) => tool(`t${page * each + index}`));
      answer(JSON.stringify({ tools, nextCursor: page + 1 < pages ? String(page + 1) : undefined }));
    };
    return upstream.guardfile(["t9999"]);
  };
  capped(world, {}, { full: await serving(1000, 10), many: await serving(1, 10_001), long: await serving(1001, 1) });
  const weir = await world.serve();
  const [full, many, long] = await Promise.all(["full", "many", "long"].map((app) => weir.call(`${app}__t9999`)));
  assert.equal(full.isError, undefined, textOf(full));
  assert.match(textOf(many), /limit of 10000 tools/);
  assert.match(textOf(long), /limit of 1000 pages/);
});

Deno.test("the 257th call in flight is refused, as is an id that is still open, and a cancel makes room", async () => {
  await using world = new World();
  const upstream = capped(world, { on: { work: "hang" } });
  const weir = await world.spawn("serve").initialize();
  const hang = (id: string) => weir.send({ id, method: "tools/call", params: { name: "app__work" } });
  await stillServes(weir);
  for (let call = 0; call < 256; call++) await hang(`hang-${call}`);
  await eventually(() => upstream.calls().length === 257);
  assert.match(textOf((await weir.call("app__other")).result), /limit of 256 calls in flight.*was not sent/);
  await hang("hang-0");
  assert.match(await weir.line((line) => line.includes("hang-0")), /still open/);
  await weir.send({ method: "notifications/cancelled", params: { requestId: "hang-0" } });
  await eventually(async () => !(await weir.call("app__other")).result.isError);
  weir.child.kill("SIGTERM");
});

Deno.test("an upstream that floods either stream does not make weir's memory grow", async () => {
  await using world = new World();
  const upstream = capped(world);
  const weir = await world.spawn("serve").initialize();
  const padding = "x".repeat(4000);
  const progress = {
    jsonrpc: "2.0",
    method: "notifications/progress",
    params: { progressToken: "$PROGRESS", padding },
  };
  for (
    const [stream, text] of [
      ["stderr", `${padding}\n`],
      ["stderr", "no line ever ends "],
      ["stdout", `${padding}\n`],
      ["stdout", `${JSON.stringify(progress)}\n`],
    ]
  ) {
    upstream.set({ on: { work: { flood: { stream, text, mib: 128 } } } });
    const { result } = await weir.request("tools/call", { name: "app__work", _meta: { progressToken: 1 } });
    assert.equal(textOf(result), "x");
  }
  assertBelow(300, weir.child);
  assert(weir.stderr.length < 16 * MIB);
});

Deno.test("a stdio client that stops reading does not make weir's memory grow, nor keep it from ending", async () => {
  await using world = new World();
  const upstream = capped(world, { on: { work: { big: 4 * MIB } } });
  const child = world.command([...WEIR, "serve"], { stdin: "piped", stdout: "piped", stderr: "piped" }).spawn();
  const call = (id: number) => `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"app__work"}}\n`;
  const stdin = child.stdin.getWriter();
  await stdin.write(new TextEncoder().encode(Array.from({ length: 200 }, (_, id) => call(id)).join("")));
  try {
    await eventually(() => upstream.written() >= 200);
    assertBelow(600, child);
  } finally {
    child.kill("SIGTERM");
  }
  assert.equal((await child.status).code, 0);
  await Promise.all([stdin.abort(), child.stdout.cancel(), child.stderr.cancel()]);
});

Deno.test("eight large results at once all reach a stdio client that reads, and so does the call after them", async () => {
  await using world = new World();
  capped(world, { on: { work: { big: 30 * MIB } } });
  const weir = await world.spawn("serve").initialize();
  const lengths = Array.from({ length: 8 }, async () => textOf((await weir.call("app__work")).result).length);
  await Promise.race(lengths);
  await stillServes(weir);
  assert.deepEqual(await Promise.all(lengths), Array(8).fill(30 * MIB));
});

Deno.test("an HTTP client that stops reading has its calls refused unsent, and gets each answer that ran", async () => {
  await using world = new World();
  const upstream = capped(world, { on: { work: { big: 32 * MIB } } });
  const { url, child } = await serveOverHttp(world);
  const [stalled, healthy] = [await openSession(url), await openSession(url)];
  const call = (id: number, name: string, session: object) =>
    post(url, { id, method: "tools/call", params: { name } }, { ...session, accept: "application/json" });
  const unread: Response[] = [];
  for (let id = 0; id < 12; id++) unread.push(await call(id, "app__work", stalled));
  const ran = upstream.calls().length;
  assert(ran < 12);
  assert((await (await call(0, "app__work", healthy)).text()).length > 32 * MIB);
  assertBelow(900, child);
  for (const [id, response] of unread.entries()) {
    const text = textOf((await response.json()).result);
    if (id < ran) assert.equal(text.length, 32 * MIB);
    else assert.match(text, /has left the limit of 128 MiB unread\. The call was not sent/);
  }
  assert.equal((await (await call(0, "app__other", stalled)).json()).result.isError, undefined);
});

Deno.test("a modern client that stops reading costs another of its token nothing, and loses no answer", async () => {
  await using world = new World();
  const upstream = capped(world, { on: { work: { big: 30 * MIB } } });
  const { url, child } = await serveOverHttp(world);
  const call = (name: string) =>
    post(url, { id: 1, method: "tools/call", params: { name, _meta: ENVELOPE } }, modernHeaders("tools/call", name));
  const textIn = async (response: Response) => textOf(JSON.parse(await answerText(response)).result);
  const unread = await Promise.all(Array.from({ length: 16 }, () => call("app__work")));
  await eventually(() => upstream.written() === 16);
  assert.match(await textIn(await call("app__other")), /^\{"jsonrpc"/);
  assertBelow(900, child);
  for (const response of unread) assert.equal((await textIn(response)).length, 30 * MIB);
});

Deno.test("bodies that never finish are held to a budget, and keep no other request out", async () => {
  await using world = new World();
  capped(world);
  const { url, child } = await serveOverHttp(world);
  const session = await openSession(url);
  const { hostname, port, host } = new URL(url);
  const block = new Uint8Array(MIB).fill(32);
  const head = `POST /mcp HTTP/1.1\r\nhost: ${host}\r\nauthorization: ${session.authorization}\r\n` +
    `content-type: application/json\r\ncontent-length: ${61 * MIB}\r\n\r\n`;
  await Promise.all(Array.from({ length: 16 }, async () => {
    const connection = await Deno.connect({ hostname, port: Number(port) });
    const writer = connection.writable.getWriter();
    world.defer(() => writer.abort().catch(() => {}));
    const parts = [new TextEncoder().encode(head), ...Array(60).fill(block)];
    // weir hangs up on those that it refuses.
    for (const part of parts) if (await writer.write(part).catch(() => true)) break;
  }));
  for (const text of ["small", "x".repeat(2 * MIB)]) {
    const params = { name: "app__other", arguments: { text } };
    const answer = await answerText(await post(url, { id: 1, method: "tools/call", params }, session));
    assert.equal(JSON.parse(textOf(JSON.parse(answer).result)).params.arguments.text, text);
  }
  assertBelow(550, child);
});
