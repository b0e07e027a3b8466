import assert from "node:assert/strict";
import { answerText, ENVELOPE, modernHeaders, openSession, post } from "../support/fronts.ts";
import { serveOverHttp, sessionsNamed } from "../support/fronts.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { ScriptedHttp } from "../support/scripted_http.ts";
import { eventually, textOf, World } from "../support/world.ts";

const MIB = 2 ** 20;
const NUMBERS = `[9007199254740993,-18446744073709551617,1e400,1.0,-0,0.1000000000000000000001,1E2]`;
const DEFINITION = `"inputSchema":{"type":"object","properties":{"n":{"$ref":"#/definitions/n"},"__proto__":{}},` +
  `"definitions":{"n":{"enum":${NUMBERS}}}},"annotations":{"readOnlyHint":false,"x-own":null},"x-vendor":{"a":[]}`;
const TOOLS = `[${["exact", "mirror", "fails", "big"].map((name) => `{"name":"${name}",${DEFINITION}}`)}]`;
const ARGUMENTS = `{"n":${NUMBERS},"__proto__":{"s":"\\ud800 é 🌊"}}`;
const RESULT = `{"content":[{"type":"hologram","depth":1.50}],"structuredContent":${ARGUMENTS},"x-vendor":1e-999}`;
const ERROR = `{"code":-32001,"message":"no","data":${NUMBERS},"x-vendor":true}`;
const ANSWERS = ["json", "stream", "standing", "sse"] as const;
const APPS = ["stdio", ...ANSWERS];

async function everyTransport(world: World) {
  const can = ["exact", "mirror", "fails", "big"];
  const on = { exact: { result: RESULT }, fails: { error: ERROR }, big: { big: 20 * MIB } };
  const apps = { stdio: new Scripted(world, { tools: TOOLS, on }).guardfile(can) };
  for (const answers of ANSWERS) {
    const upstream = await ScriptedHttp.start(world, { tools: TOOLS, answers });
    upstream.on.exact = ({ answer }) => answer(RESULT);
    upstream.on.fails = ({ fail }) => fail(ERROR);
    upstream.on.big = ({ answer }) => answer(`{"content":[{"type":"text","text":"${"é".repeat(10 * MIB)}"}]}`);
    apps[answers] = upstream.guardfile(can);
  }
  world.configure(apps, { sessions: sessionsNamed("me") });
}

/** Each makes requests from JSON text, and gives the response as the text that weir wrote. */
const FRONTS = {
  async stdio(world: World) {
    const weir = await world.spawn("serve").initialize();
    return (method: string, members: string) => weir.requestText(method, `{${members}}`);
  },
  async "legacy HTTP"(world: World) {
    const { url } = await serveOverHttp(world);
    const session = await openSession(url);
    return (method: string, members: string) =>
      post(url, `{"jsonrpc":"2.0","id":1,"method":"${method}","params":{${members}}}`, session).then(answerText);
  },
  async "modern HTTP"(world: World) {
    const { url } = await serveOverHttp(world);
    return (method: string, members: string) => {
      const params = `{${members},"_meta":${JSON.stringify(ENVELOPE)}}`;
      const headers = modernHeaders(method, JSON.parse(params).name);
      return post(url, `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`, headers).then(answerText);
    };
  },
};

for (const [front, open] of Object.entries(FRONTS)) {
  Deno.test(`schemas, arguments, results and errors cross digit for digit, on ${front}`, async () => {
    await using world = new World();
    await everyTransport(world);
    const request = await open(world);
    for (const app of APPS) {
      const call = (name: string) => request("tools/call", `"name":"${app}__${name}","arguments":${ARGUMENTS}`);
      const result = (await call("exact")).replace(`"resultType":"complete",`, "");
      assert.equal(result.slice(result.indexOf(`"result"`)), `"result":${RESULT}}`);
      assert((await call("fails")).endsWith(`"error":${ERROR}}`), app);
      assert(textOf(JSON.parse(await call("mirror")).result).includes(`"arguments":${ARGUMENTS}`), app);
      assert((await request("tools/list", `"cursor":null`)).includes(`{"name":"${app}__exact",${DEFINITION}}`), app);
    }
  });
}

Deno.test("20 MiB arrive whole over every transport, as a result and as arguments", async () => {
  for (const [front, apps] of [["stdio", ["stdio", "stream"]], ["legacy HTTP", ["json", "sse"]]] as const) {
    await using world = new World();
    await everyTransport(world);
    const request = await FRONTS[front](world);
    const call = async (members: string) => textOf(JSON.parse(await request("tools/call", members)).result);
    for (const app of apps) {
      const expected = app === "stdio" ? "x".repeat(20 * MIB) : "é".repeat(10 * MIB);
      const text = await call(`"name":"${app}__big"`);
      assert(text === expected, `${app}: ${text.length} characters: ${text.slice(0, 200)}`);
    }
    const args = `"arguments":{"n":"${"🌊".repeat(5 * MIB)}"}`;
    assert((await call(`"name":"${apps[0]}__mirror",${args}`)).includes(args));
  }
});

Deno.test("a character that is split between chunks arrives whole", async () => {
  await using world = new World();
  const on = { work: { trickle: `{"content":[{"type":"text","text":"é🌊"}]}` } };
  world.configure({ app: new Scripted(world, { tools: [tool("work")], on }).guardfile(["work"]) });
  assert.equal(textOf(await (await world.serve()).call("app__work")), "é🌊");
});

Deno.test("a banner on an upstream's stdout is logged and skipped, and weir's stdout is protocol only", async () => {
  await using world = new World();
  const banner = `\u001b[1mServer ready\n{"level":"info"}\n[1,2]\n42`;
  world.configure({ app: new Scripted(world, { tools: [tool("work")], banner }).guardfile(["work"]) });
  const weir = await world.spawn("serve").initialize();
  assert.equal((await weir.call("app__work")).result.isError, undefined);
  await eventually(() => weir.stderr.includes("app: skipped output that is not MCP: \\u{1b}[1mServer ready"));
  assert(weir.lines.every((line) => JSON.parse(line).jsonrpc === "2.0"));
});

Deno.test("every page of a list is read, and a loop of cursors is stopped and its server named", async () => {
  await using world = new World();
  const page = (name: string, nextCursor?: string) => ({ tools: [tool(name)], nextCursor });
  const scripts = {
    paged: { first: page("a", "2"), 2: { tools: [], nextCursor: "3" }, 3: page("b") },
    "empty-cursor": { first: page("a", ""), "": page("b") },
    "empty-end": { first: page("a", "2"), 2: page("b", ""), "": page("a", "2") },
    endless: { first: page("a", "again"), again: page("b", "again") },
  };
  const guardfile = (name: string) => new Scripted(world, { pages: scripts[name] }, name).guardfile(["a", "b"]);
  world.configure(Object.fromEntries(Object.keys(scripts).map((name) => [name, guardfile(name)])));
  const weir = await world.serve();
  const expected = ["empty-cursor", "empty-end", "paged"].flatMap((app) => [`${app}__a`, `${app}__b`]);
  await eventually(async () => (await weir.names()).join() === expected.join());
  await eventually(() => /endless: .*repeats a cursor/.test(weir.stderr));
});

Deno.test("clashing, dotted and long names reach the right tool, and a bad or hidden tool costs only itself", async () => {
  await using world = new World();
  const names = ["search", "a.b", "a_b", "n".repeat(59)];
  const described = (app: string) => names.map((name) => tool(name, { description: `${app} ${name}` }));
  const bad = [{ description: "no name" }, null, tool("flat", { inputSchema: "text" }), tool("hidden"), tool("barred")];
  const upstreams = {
    one: new Scripted(world, { tools: [...bad, ...described("one")] }, "one"),
    two: new Scripted(world, { tools: described("two") }, "two"),
  };
  world.configure(
    { one: upstreams.one.guardfile([...names, "flat", "hidden"]), two: upstreams.two.guardfile(names) },
    { rules: `rule "hide" effect="deny" { tools "one__hidden" }\nrule "natives" effect="allow" { tools "weir__*" }` },
  );
  const weir = await world.serve();
  for (const name of ["one__hidden", "one__barred", "one__flat"]) {
    await assert.rejects(weir.call(name), /unknown tool/);
    await weir.call("weir__approval_request", { tool: name, args: {}, reason: "please" });
  }
  assert.deepEqual(upstreams.one.calls(), []);
  await weir.call("two__search");
  const listed = (await weir.client.listTools()).tools.filter(({ name }) => !name.startsWith("weir__"));
  assert.equal(listed.length, 8);
  for (const { name, description } of listed) {
    const [app, own] = description!.split(" ");
    assert.match(name, /^[\w-]{1,46}$/);
    await weir.call(name, { via: name });
    assert.deepEqual(upstreams[app].calls().at(-1).name, own);
    assert.deepEqual(upstreams[app].calls().at(-1).arguments, { via: name });
  }
});
