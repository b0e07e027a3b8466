import assert from "node:assert/strict";
import { request } from "node:http";
import { SignJWT, UnsecuredJWT } from "jose";
import { Company, PAGE_CLIENT } from "../support/company.ts";
import { answerText, CLIENTS, INITIALIZE, post, serveOverHttp, tokenOf } from "../support/fronts.ts";
import { roundRobin } from "../support/round_robin.ts";
import { tool } from "../support/scripted.ts";
import { ScriptedHttp } from "../support/scripted_http.ts";
import { connectSignedIn } from "../support/signed_in.ts";
import { eventually, World } from "../support/world.ts";

const [ADA, BOB, EVE] = ["ada", "bob", "eve"].map((name) => `${name}@corp.test`);
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const statusOf = async (sent: Promise<Response>) => (await (await sent).body?.cancel(), (await sent).status);

async function team(world: World, { isDown = false } = {}) {
  const proxy = await roundRobin(world);
  const company = await Company.start(world, proxy.origin, {
    [ADA]: ["engineering"],
    [BOB]: ["engineering", "bots"],
    [EVE]: ["sales"],
  });
  company.isDown = isDown;
  const upstream = await ScriptedHttp.start(world, { tools: [tool("work"), tool("secret")] });
  world.configure({ app: upstream.guardfile(["work", "secret"]) }, {
    sessions: `session "${ADA}" { roles "all"; token literal "${tokenOf("me")}" }`,
    rules: `${company.nodes(`group "engineering" { roles "all" }\ngroup "bots" type="agent"`)}
      rule "verified" effect="deny" { tools "app__secret"; when "subject.attestation != 'verified'" }
      rule "no-agents" effect="deny" { tools "app__secret"; who { type "agent" } }`,
  });
  const weir = await serveOverHttp(world);
  proxy.targets.push(weir.url);
  const opens = (token: string) => statusOf(post(proxy.url, INITIALIZE, bearer(token)));
  async function open(token: string) {
    const response = await post(proxy.url, INITIALIZE, bearer(token));
    await response.text();
    return { ...bearer(token), "mcp-session-id": response.headers.get("mcp-session-id")! };
  }
  const ask = async (session: object, method: string, params = {}) =>
    JSON.parse(await answerText(await post(proxy.url, { id: 1, method, params }, session))).result;
  const names = async (session: object) => (await ask(session, "tools/list")).tools.map(({ name }) => name);
  return { ...proxy, company, upstream, weir, opens, open, ask, names };
}

Deno.test("each official client finds the issuer, signs in and calls, and its token goes no further", async () => {
  await using world = new World();
  const { company, upstream, url, weir } = await team(world);
  for (const kind of CLIENTS) {
    const { call } = await connectSignedIn(world, kind, company, ADA);
    assert.equal((await call("app__secret")).isError, undefined, kind);
  }
  const { call } = await connectSignedIn(world, "1.x", company, ADA, { url: `${url}/app` });
  assert.equal((await call("work")).isError, undefined);
  assert.doesNotMatch(JSON.stringify(upstream.exchanges.map(({ headers, text }) => [headers, text])), /bearer|eyJ/i);
  await weir.close();
  const { stdout } = await world.weir("audit", "--json", "--decision", "allowed");
  const callers = stdout.trim().split("\n").map((line) => JSON.parse(line)).map(({ session, user }) => [session, user]);
  assert.deepEqual(callers, Array(4).fill([`signed-in:company:${ADA}`, ADA]));
});

Deno.test("a 401 points to the metadata, which names the issuer", async () => {
  await using world = new World();
  const { company, url, origin } = await team(world);
  const address = `${origin}/.well-known/oauth-protected-resource/mcp`;
  for (const [headers, error] of [[{}, ""], [bearer("wrong"), `error="invalid_token", `]]) {
    const response = await fetch(url, { method: "POST", headers });
    await response.body?.cancel();
    assert.deepEqual([response.status, response.headers.get("www-authenticate")], [
      401,
      `Bearer ${error}resource_metadata="${address}", scope="mcp"`,
    ]);
  }
  for (const each of [address, address.replace(/\/mcp$/, ""), `${address}/app`]) {
    const { resource, authorization_servers, scopes_supported } = await (await fetch(each)).json();
    assert.deepEqual([resource, authorization_servers, scopes_supported], [url, [company.issuer], ["mcp"]]);
  }
});

Deno.test("a token is refused unless the issuer signed it, for weir, for now and for a person", async () => {
  await using world = new World();
  const { company, opens, weir } = await team(world);
  const now = Math.floor(Date.now() / 1000);
  const claims = { iss: company.issuer, aud: company.audience, exp: now + 600, email: ADA, groups: ["engineering"] };
  const [header, , signature] = (await company.token(EVE)).split(".");
  const refused = {
    "expired": await company.token(ADA, { exp: now - 1 }),
    "endless": await company.token(ADA, { exp: undefined }),
    "not yet valid": await company.token(ADA, { nbf: now + 600 }),
    "another audience": await company.token(ADA, { aud: `${company.audience}x` }),
    "no audience": await company.token(ADA, { aud: undefined }),
    "another issuer": await company.token(ADA, { iss: `${company.issuer}/` }),
    "no user": await company.token(ADA, { email: [ADA] }),
    "an unverified address": await company.token(ADA, { email_verified: false }),
    "bound to a key": await company.token(ADA, { cnf: { jkt: "a" } }),
    "unsigned": new UnsecuredJWT(claims).encode(),
    "a shared secret": await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(new Uint8Array(32)),
    "a foreign key": await company.token(ADA, {}, await company.foreignKey()),
    "altered": [header, (await company.token(ADA)).split(".")[1], signature].join("."),
  };
  await Promise.all(Object.entries(refused).map(async ([why, token]) => assert.equal(await opens(token), 401, why)));
  assert.equal(await opens(await company.token(ADA, { aud: ["other", company.audience], nbf: now + 5 })), 200);
  await weir.close();
  const { stdout } = await world.weir("audit", "--json", "--event", "auth");
  assert.match(stdout, /expired token/);
  assert.doesNotMatch(stdout + weir.stderr, /eyJ/);
});

Deno.test("groups give roles, as the latest token and the latest file say", async () => {
  await using world = new World();
  const { company, open, names, url } = await team(world);
  const [ada, bob, eve] = await Promise.all([ADA, BOB, EVE].map(async (email) => open(await company.token(email))));
  await eventually(async () => (await names(ada)).length > 0);
  assert.deepEqual([await names(ada), await names(bob), await names(eve)], [
    ["app__secret", "app__work"],
    ["app__work"],
    [],
  ]);

  const stream = (await fetch(url, { headers: ada })).body!.pipeThrough(new TextDecoderStream());
  assert.deepEqual(await names({ ...ada, ...bearer(await company.token(ADA, { groups: [] })) }), []);
  for await (const text of stream) if (text.includes("tools/list_changed")) break;

  world.write("weir.kdl", world.read("weir.kdl").replace(`group "engineering"`, `group "sales"`));
  await eventually(async () => (await names(eve)).length === 2);
  assert.deepEqual(await names(bob), []);
});

Deno.test("a session is nobody else's, and a static token is never taken for the person of its name", async () => {
  await using world = new World();
  const { company, open, ask, url } = await team(world);
  const [signedIn, bySession] = [await open(await company.token(ADA)), await open(tokenOf("me"))];
  const isRefused = async (session: object) => (await ask(session, "tools/call", { name: "app__secret" })).isError;
  assert.deepEqual([await isRefused(signedIn), await isRefused(bySession)], [undefined, true]);
  const ping = (session: object, token: string) =>
    statusOf(post(url, { id: 1, method: "ping" }, { ...session, ...bearer(token) }));
  assert.equal(await ping(signedIn, tokenOf("me")), 404);
  assert.equal(await ping(signedIn, await company.token(BOB)), 404);
  assert.equal(await ping(bySession, await company.token(ADA)), 404);
});

Deno.test("a new signing key needs no restart, and an issuer that is down locks out only unknown keys", async () => {
  await using world = new World();
  const { company, opens, origin } = await team(world, { isDown: true });
  const ready = () => statusOf(fetch(`${origin}/readyz`));
  assert.deepEqual([await opens(await company.token(ADA)), await opens(tokenOf("me")), await ready()], [503, 200, 503]);
  company.isDown = false;
  const old = await company.token(ADA);
  assert.deepEqual([await opens(old), await ready()], [200, 200]);
  await company.rotateKey({ withdraw: true });
  assert.deepEqual([await opens(await company.token(ADA)), await opens(old)], [200, 401]);
  company.isDown = true;
  const forged = await company.token(BOB, {}, await company.foreignKey());
  assert.deepEqual([await opens(forged), await opens(await company.token(BOB)), await ready()], [401, 200, 200]);
});

Deno.test("with a public-url, that name is a good Host, and it is the only good Origin", async () => {
  await using world = new World();
  world.configure({}, {
    sessions: `session "me" { token literal "${tokenOf("me")}" }`,
    rules: `http public-url="https://mcp.corp.test"`,
  });
  const { url } = await serveOverHttp(world);
  const status = (headers: object) =>
    new Promise((resolve) => {
      const all = { ...bearer(tokenOf("me")), "content-type": "application/json", ...headers };
      request(url, { method: "POST", headers: all, agent: false }, (reply) => resolve(reply.resume().statusCode))
        .end(JSON.stringify({ jsonrpc: "2.0", ...INITIALIZE }));
    });
  const host = "mcp.corp.test";
  for (const good of [{}, { host }, { host, origin: `https://${host}` }]) assert.equal(await status(good), 200);
  assert.equal(await status({ host: `evil.${host}` }), 403);
  for (const origin of [`http://${host}`, `https://${host}:8443`, "http://localhost:3000", "null"]) {
    assert.equal(await status({ host, origin }), 403, origin);
  }
});

Deno.test("/ui exists once the file has a page-client, and sends a visitor to the issuer", async () => {
  await using world = new World();
  const { company, origin } = await team(world);
  const visit = async () => {
    const response = await fetch(`${origin}/ui/`, { redirect: "manual" });
    await response.body?.cancel();
    return response;
  };
  assert.equal((await visit()).status, 404);
  const client = `page-client id="${PAGE_CLIENT.id}" { secret literal "${PAGE_CLIENT.secret}" }`;
  world.write("weir.kdl", world.read("weir.kdl").replace(`group "engineering"`, `${client}\ngroup "engineering"`));
  const location = await eventually(async () => (await visit()).headers.get("location"));
  assert.equal(new URL(location).origin, company.issuer);
});

Deno.test("someone in no named group gets nothing, though a rule gives everyone weir's own tools", async () => {
  await using world = new World();
  const { company, open, names } = await team(world);
  world.write("weir.kdl", `${world.read("weir.kdl")}\nrule "own" effect="allow" { tools "weir__*" }`);
  const [ada, eve] = await Promise.all([ADA, EVE].map(async (email) => open(await company.token(email))));
  await eventually(async () => (await names(ada)).some((name) => name.startsWith("weir__")));
  assert.deepEqual(await names(eve), []);
});
