import assert from "node:assert/strict";
import { asks, auditOf, bank, outputOf, refOf, WHY } from "../support/gated.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { textOf, World } from "../support/world.ts";

async function explain(world: World, name: string, args: object = {}, ...flags: string[]) {
  return JSON.parse(await outputOf(world, "explain", name, "--args", JSON.stringify(args), "--json", ...flags));
}

const detailOf = ({ gates }, name: string) => gates.find(({ gate }) => gate === name).detail;

Deno.test("explain names the gate and the rule's line, and real calls then end the same way", async () => {
  await using world = new World();
  world.env.TEAM = "s3cret-team";
  const upstream = bank(world, {
    beside: `pin "pay" { argument "team" env "TEAM" }`,
    sessions: `session "me" { roles "all" }\nsession "bot" type="agent" { roles "all" }\nsession "guest"`,
    rules: [
      `rule "huge" effect="deny" { tools "bank__pay"; when "args.amount > 1000" }`,
      `rule "large" effect="approve" hold="0s" { tools "bank__pay"; when "args.amount > 100" }`,
      `rule "bots-read" effect="deny" { tools "*"; hint "mutating" "silent"; who { type "agent" } }`,
    ].join("\n"),
  });
  const rows: [session: string, tool: string, args: object, lastGate: string, logged: string, rule?: string][] = [
    ["me", "bank__pay", { amount: 1 }, "audit", "allowed"],
    ["me", "bank__pay", { amount: 101 }, "audit", "unjustified", "large"],
    ["me", "bank__pay", { amount: 101, ...WHY }, "audit", "pending", "large"],
    ["me", "bank__pay", { amount: 1001 }, "policy", "denied", "huge"],
    ["me", "bank__pay", {}, "policy", "denied", "huge"],
    ["me", "bank__pay", { amount: "1" }, "policy", "invalid"],
    ["me", "bank__pay", { amount: 1, team: "other" }, "pins", "invalid"],
    ["me", "bank__pay", { amonut: 1 }, "arguments", "invalid"],
    ["me", "bank__pya", {}, "name", "unknown"],
    ["bot", "bank__close", {}, "name", "hidden", "bots-read"],
    ["guest", "bank__balance", {}, "name", "unbound"],
  ];
  const outcomes = { allowed: "allowed", unjustified: "gated", pending: "gated" };
  const lines = world.read("weir.kdl").split("\n");
  const placeOf = (rule: string) =>
    `${world.path("weir.kdl")}:${lines.findIndex((line) => line.startsWith(`rule "${rule}"`)) + 1}:1`;
  for (const [session, name, args, lastGate, logged, rule] of rows) {
    const told = await explain(world, name, args, "--session", session);
    assert.deepEqual(
      [told.outcome, told.gates.at(-1).gate, told.rule],
      [outcomes[logged] ?? "refused", lastGate, rule ? { name: rule, where: placeOf(rule) } : null],
    );
    assert.doesNotMatch(JSON.stringify(told), /s3cret/);
  }
  assert.deepEqual([upstream.starts(), world.exists("state/weir.db")], [[], false]);

  for (const [session, calls] of Map.groupBy(rows, ([session]) => session)) {
    const raw = await world.spawn("serve", "--session", session).initialize();
    for (const [, name, args] of calls) await raw.call(name, args);
  }
  assert.deepEqual(
    (await auditOf(world, "--event", "call")).map(({ decision, rule }) => [decision, rule]),
    rows.map(([, , , , logged, rule = null]) => [logged, rule]),
  );
});

Deno.test("explain sees requests, grants, denials and rate tokens, and spends none", async () => {
  await using world = new World();
  const upstream = bank(world, { rules: asks("0s"), beside: `rate-limit "1/100h"` });
  const me = await world.serve();
  const [rent, gift] = [{ to: "rent", ...WHY }, { to: "gift", ...WHY }];
  assert.match(detailOf(await explain(world, "bank__pay", rent), "approval"), /would open a request/);
  const [granted, denied] = [refOf(await me.call("bank__pay", rent)), refOf(await me.call("bank__pay", gift))];
  assert.match(detailOf(await explain(world, "bank__pay", rent), "approval"), new RegExp(`join .* ${granted}`));
  await outputOf(world, "approve", granted, "--yes");
  await outputOf(world, "deny", denied, "--yes");

  const log = await auditOf(world);
  assert.equal(detailOf(await explain(world, "bank__pay", rent), "approval"), `it would spend the grant ${granted}`);
  assert.equal(detailOf(await explain(world, "bank__pay", gift), "approval"), `a person denied this call (${denied})`);
  assert.deepEqual(await auditOf(world), log);
  await me.call("bank__pay", rent);
  assert.equal(upstream.calls().length, 1);

  const throttled = await explain(world, "bank__balance");
  assert.deepEqual([throttled.outcome, throttled.gates.at(-1).gate], ["refused", "rate-limit"]);
  assert.match(textOf(await me.call("bank__balance")), /rate limit/);
});

Deno.test("explain goes on past a missing lock and says so, and reports a damaged database", async () => {
  await using world = new World();
  const upstream = new Scripted(world, { tools: [tool("pay")] });
  world.configure({ bank: upstream.guardfile(["pay"], { beside: `confirm "pay"` }) });
  const told = await explain(world, "bank__pay");
  assert.deepEqual([told.outcome, told.rule], ["gated", {
    name: "confirm",
    where: world.path("bank.mcp.kdl:1:1"),
  }]);
  assert.match(told.caveat, /not locked yet.*weir accept bank/);
  assert.deepEqual([upstream.starts(), world.exists("bank.mcp.lock")], [[], false]);

  world.write("state/weir.db", "not a database, ".repeat(100));
  assert.match(await outputOf(world, "explain", "bank__pay"), /: refused\n.*approval +refuse .*is damaged/s);
});

Deno.test("explain suggests a near name, and refuses arguments that are no JSON object", async () => {
  await using world = new World();
  bank(world);
  for (const name of ["bank__pya", "pay"]) {
    assert.match(await outputOf(world, "explain", name), /did you mean "bank__pay"/);
  }
  for (const args of ["{to: 1}", "[]"]) {
    const { code, stdout, stderr } = await world.weir("explain", "bank__pay", "--args", args);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, /--args needs a JSON object/);
  }
});

Deno.test("a grant does not carry over to another server under the same app name", async () => {
  await using world = new World();
  bank(world, { rules: asks("0s") });
  const call = { to: "rent", ...WHY };
  await outputOf(world, "approve", refOf(await (await world.serve()).call("bank__pay", call)), "--yes");
  assert.equal((await explain(world, "bank__pay", call)).outcome, "allowed");

  const other = new Scripted(world, { tools: JSON.parse(world.read("bank.mcp.lock")).tools }, "other");
  world.write("bank.mcp.kdl", other.guardfile(["pay"]));
  refOf(await (await world.serve()).call("bank__pay", call));
  assert.deepEqual(other.calls(), []);
});

Deno.test("without --args, a gated tool is explained as gated, whatever arguments it requires", async () => {
  await using world = new World();
  const inputSchema = { type: "object", properties: { to: { type: "string" } }, required: ["to"] };
  bank(world, { rules: asks("0s"), script: { tools: [tool("pay", { inputSchema })] } });
  assert.equal(JSON.parse(await outputOf(world, "explain", "bank__pay", "--json")).outcome, "gated");
  assert.equal((await explain(world, "bank__pay", {})).outcome, "refused");
});

Deno.test("explain, catalog and find answer for a member of a group, in a file that has no session", async () => {
  await using world = new World();
  const groups = `group "staff" { roles "all" }; group "guests"`;
  bank(world, { sessions: `identity "c" issuer="https://login.example" audience="a" { ${groups} }` });
  const outcomeFor = async (group: string) => (await explain(world, "bank__balance", {}, "--group", group)).outcome;
  assert.deepEqual([await outcomeFor("staff"), await outcomeFor("guests")], ["allowed", "refused"]);
  assert.match(await outputOf(world, "catalog", "--group", "staff"), /bank__balance +visible/);
  assert.equal(await outputOf(world, "find", "balance", "--group", "guests"), "");
  assert.match((await world.weir("catalog")).stderr, /--group: staff, guests/);
  const ann = ["--session", "signed-in:c:ann"];
  assert.match((await world.weir("catalog", ...ann)).stderr, /add --group: staff, guests/);
  world.write("weir.kdl", world.read("weir.kdl") + `rule "not-ann" effect="deny" { tools "*"; who { user "ann" } }`);
  const { session, outcome } = await explain(world, "bank__balance", {}, ...ann, "--group", "staff");
  assert.deepEqual([session, outcome, await outcomeFor("staff")], [ann[1], "refused", "allowed"]);
  assert.match((await world.weir("catalog", "--group", "staf")).stderr, /did you mean "staff"/);
});
