// What a user stored with the release still does its job in this build.
import assert from "node:assert/strict";
import { parse as parseJson } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { allRowsOf, outputOf, refOf } from "../support/gated.ts";
import { entry, hinted, remote, startRegistry } from "../support/registry.ts";
import { textOf, World } from "../support/world.ts";
import { filesIn, FIXTURES, fixtureText, layOut, pay, PAYMENTS } from "./layout.ts";

const serve = (world: World) => world.serve("--session", "ada");
const argumentsOf = (server) => server.calls().map((call) => call.arguments);
const [CURSOR, CODEX] = ["home/.cursor/mcp.json", "home/.codex/config.toml"];

Deno.test("the release's audit log reads back the same rows, and verifies before and after new calls", async () => {
  await using world = new World();
  await layOut(world);
  const released = fixtureText("audit.jsonl").trim().split("\n").map((line) => JSON.parse(line));
  const { seq, hash } = released.at(-1);
  const verify = async () => JSON.parse(await outputOf(world, "audit", "verify", "--json", "--head", hash));
  const before = await verify();
  assert.deepEqual([before.ok, before.rows, before.head.seq, before.head.hash], [true, released.length, seq, hash]);

  const session = await serve(world);
  await session.call("bank__balance");
  await session.close();
  const [rows, after] = await Promise.all([allRowsOf(world), verify()]);
  assert.equal(released[0].event, "prune");
  // A row may have gained keys.
  released.forEach((row, index) => assert.deepEqual({ ...rows[index], ...row }, rows[index]));
  assert.deepEqual([rows[released.length].tool, rows[released.length].decision], ["bank__balance", "allowed"]);
  assert.deepEqual([after.ok, after.rows, after.head.hash], [true, rows.length, rows.at(-1).hash]);
});

Deno.test("the release's requests, grant, denial and rate bucket still decide calls", async (t) => {
  await using world = new World();
  const { bank, meter, refs } = await layOut(world);
  const weir = await serve(world);

  await t.step("the denial stands, and the used grant is not spent twice", async () => {
    assert.match(textOf(await pay(weir, "denied")), /denied/);
    assert.notEqual(refOf(await pay(weir, "used")), refs.used);
    assert.deepEqual(bank.calls(), []);
  });
  await t.step("the grant is spent by the identical call, once", async () => {
    assert.ok(!(await pay(weir, "granted")).isError);
    assert.notEqual(refOf(await pay(weir, "granted")), refs.granted);
    assert.deepEqual(argumentsOf(bank), [PAYMENTS.granted]);
  });
  await t.step("the pending request is joined and approved, and its call then runs", async () => {
    assert.equal(refOf(await pay(weir, "pending")), refs.pending);
    await outputOf(world, "approve", refs.pending, "--yes");
    assert.ok(!(await pay(weir, "pending")).isError);
    assert.deepEqual(argumentsOf(bank).at(-1), PAYMENTS.pending);
  });
  await t.step("the bucket throttles", async () => {
    assert.match(textOf(await weir.call("meter__tick")), /rate limit/);
    assert.deepEqual(meter.calls(), []);
  });
});

Deno.test("the release's gateway file, guardfiles, locks and notes still serve each kind of server", async (t) => {
  await using world = new World();
  const { bank, meter, wiki, upstreams, tokenRequests, localize, signIn } = await layOut(world);
  const weir = await serve(world);
  /** The headers with which the call reached its HTTP server. */
  async function headersOf(name: string) {
    assert.equal(textOf(await weir.call(name)), "{}");
    return upstreams.received.findLast(({ method }) => method === "tools/call")!.headers;
  }

  await t.step("the drift note hides its tool before any server is asked", async () => {
    assert.deepEqual((await weir.names()).filter((name) => name.startsWith("wiki__")), ["wiki__read"]);
    assert.deepEqual([wiki.starts(), meter.starts()], [[], []]);
  });
  await t.step("instructions, pins, a volatile description and a withheld tool", async () => {
    assert.match(weir.client.getInstructions()!, /Look before you pay\.\nAmounts are in euros\./);
    const { tools } = JSON.parse(fixtureText("files/bank.mcp.lock"));
    bank.set({ tools: tools.map((tool) => tool.name === "balance" ? { ...tool, description: "As of today." } : tool) });
    await weir.call("bank__balance");
    assert.deepEqual(argumentsOf(bank), [{ team: "blue", branch: "north", limit: 20 }]);
    const stub = JSON.parse(textOf(await weir.call("bank__borrow")));
    assert.deepEqual([stub.error, stub.reason, stub.alternative], ["verb_withheld", "No debts.", "balance"]);
  });
  await t.step("the era note spares its server the probe, which a server without one gets", async () => {
    await weir.call("wiki__read");
    assert.deepEqual([bank, wiki].map((server) => server.received()[0].method), ["initialize", "server/discover"]);
  });
  await t.step("a local server gets its variables, arguments and folder", async () => {
    assert.equal(textOf(await weir.call("desk__look")), `blue north plain one two ${world.path("home", "desk")}`);
  });
  await t.step("the sign-in's token reaches the server", async () => {
    assert.equal((await headersOf("notes__whoami")).get("authorization"), `Bearer ${signIn.access.value}`);
    assert.deepEqual(tokenRequests, []);
  });
  await t.step("remote servers get their credentials", async () => {
    assert.match(textOf(await weir.call("feed__latest")), /"name":"latest"/);
    assert.equal((await headersOf("tickets__search")).get("authorization"), "Bearer made-up");
    const headers = await headersOf("reports__list");
    assert.deepEqual(["x-key", "x-second", "x-tenant"].map((name) => headers.get(name)), [
      "Key token-for-client_credentials",
      "token-for-client_credentials",
      "research",
    ]);
    const posted = tokenRequests.find(({ client_id }) => client_id === "weir")!;
    assert.deepEqual([posted.client_secret, posted.scope], ["north", "read list more"]);
    assert.ok(tokenRequests.some(({ authorization }) => authorization === `Basic ${btoa("two:blue")}`));
  });
  await t.step("no lock, guardfile or gateway file is rewritten by a byte", async () => {
    await weir.close();
    const names = filesIn(`${FIXTURES}/files`).filter((name) => /\.(lock|kdl)$/.test(name));
    assert.ok(names.includes("bank.mcp.lock"));
    for (const name of names) assert.equal(world.read(name), localize(fixtureText(`files/${name}`)), name);
  });
});

Deno.test("the release's sign-in is renewed with its refresh token once it has expired", async () => {
  await using world = new World();
  const { upstreams, tokenRequests, signIn, shiftSignIn } = await layOut(world);
  shiftSignIn(-2 * 3_600_000);
  assert.equal(textOf(await (await serve(world)).call("notes__whoami")), "{}");
  assert.deepEqual(
    tokenRequests.map(({ refresh_token, client_id, resource }) => [refresh_token, client_id, resource]),
    [
      [signIn.refreshToken, signIn.client.id, signIn.resource],
    ],
  );
  const call = upstreams.received.find(({ method }) => method === "tools/call")!;
  assert.equal(call.headers.get("authorization"), "Bearer token-for-refresh_token");
});

Deno.test("the entry that the release installed starts this build, and uninstall takes it back", async (t) => {
  await using world = new World();
  const { clock } = await layOut(world);
  const backup = (client: string) =>
    world.read(`state/backups/${filesIn(world.path("state/backups")).find((name) => name.startsWith(client))}`);
  const before = { cursor: backup("cursor"), codex: backup("codex") };

  await t.step("the entry serves the imported server", async () => {
    const { command, args, env } = parseJson(world.read(CURSOR)).mcpServers.weir;
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const weir = await world.connect(["env", ...variables, command, ...args]);
    await weir.call("clock__now");
    assert.deepEqual(clock.calls().map(({ name }) => name), ["now"]);
  });
  await t.step("an untouched file goes back byte for byte", async () => {
    await outputOf(world, "uninstall", "cursor", "--yes");
    assert.equal(world.read(CURSOR), before.cursor);
  });
  await t.step("an edited file keeps its edit, and gets its entry from clients.json", async () => {
    const edited = (text: string) => text.replace(`model = "a"`, `model = "b"`);
    world.write(CODEX, edited(world.read(CODEX)));
    await outputOf(world, "uninstall", "codex", "--yes");
    assert.deepEqual(parseToml(world.read(CODEX)), parseToml(edited(before.codex)));
    assert.match(world.read(CODEX), /# The same clock\./);
  });
});

Deno.test("a second sweep knows from the release's sweep.json which guardfiles are its own", async () => {
  await using world = new World();
  const { upstreams } = await layOut(world);
  const url = upstreams.add([hinted("find", true), hinted("count", true)]);
  const registry = startRegistry(world, [entry("example.test/stays", remote(url))]);
  const swept = JSON.parse(await outputOf(world, "directory", "-o", "site", "--registry", registry.url, "--json"));
  // A file that it did not know for its own would have been kept, as if it were edited.
  assert.deepEqual(swept.kept, []);
  assert.deepEqual(filesIn(world.path("site/guardfiles")), ["example.test__stays.mcp.kdl"]);
  assert.match(world.read("site/guardfiles/example.test__stays.mcp.kdl"), /can "count"/);
});
