import assert from "node:assert/strict";
import * as fc from "fast-check";
import { bank, WHY } from "../support/gated.ts";
import { ROOT } from "../support/servers.ts";
import { textOf, World } from "../support/world.ts";

const RULES = `rule "large" effect="deny" { tools "bank__pay"; when "args.amount > 100" }
  rule "asks" effect="approve" hold="0s" { tools "bank__*"; except "bank__balance" }
  rule "never" effect="deny" { tools "bank__close" }`;

const test = (name: string, tool: string, rest: string, args = {}, session = "me") =>
  `test "${name}" session="${session}" tool="${tool}" ${rest} { args #"${JSON.stringify(args)}"# }`;

Deno.test("weir test passes what holds, fails what does not or cannot be told, and starts no server", async () => {
  await using world = new World();
  const rows: [string, RegExp?][] = [
    [test("a", "bank__balance", `expect="allowed"`)],
    [test("b", "bank__pay", `expect="gated" rule="asks"`, { amount: 1 })],
    [test("c", "bank__pay", `expect="refused" rule="large"`, { amount: 101 })],
    [test("d", "bank__close", `expect="hidden" rule="never"`)],
    [test("e", "bank__pay", `expect="refused"`, { amount: 1 }), /expected refused, but it is gated by rule "asks"/],
    [
      test("f", "bank__pay", `expect="refused" rule="large"`, { amont: 101 }),
      /but it is refused: .*no argument "amont"/,
    ],
    [test("g", "bank__close", `expect="refused"`), /but it is hidden/],
    [test("h", "bank__pya", `expect="refused"`), /cannot be tested: .*did you mean "bank__pay"/],
    [test("i", "bank__pya", `expect="hidden"`), /cannot be tested/],
    [test("j", "bank__close", `expect="hidden"`, {}, "you"), /there is no session "you"/],
  ];
  const upstream = bank(world, { rules: [RULES, ...rows.map(([node]) => node)].join("\n") });
  const { code, stdout } = await world.weir("test", "--json");
  const results = JSON.parse(stdout);
  assert.deepEqual([code, results.map(({ passed }) => passed)], [1, rows.map(([, failure]) => !failure)]);
  rows.forEach(([, failure], index) => failure && assert.match(results[index].failure, failure));
  assert.deepEqual([upstream.calls(), world.exists("state/weir.db")], [[], false]);

  Deno.removeSync(world.path("bank.mcp.lock"));
  assert.match(
    (await world.weir("test")).stdout,
    /^FAIL +a \(.*weir.kdl:\d+:1\): .*not locked.*10 tests, 10 failed\n$/s,
  );
});

Deno.test("weir test fails on an empty gateway file, which a failed export leaves", async () => {
  await using world = new World();
  const { code, stderr } = await world.weir("test", world.write("weir.kdl", ""));
  assert.deepEqual([code, /it is empty/.test(stderr)], [1, true]);
});

Deno.test("a test may call as a member of a group", async () => {
  await using world = new World();
  const tests = [["staff", "allowed"], ["guests", "hidden"], ["staf", "hidden"]]
    .map(([group, expect]) => `test "${group}" group="${group}" tool="bank__balance" expect="${expect}"`);
  const sessions =
    `identity "c" issuer="https://login.example" audience="a" { group "staff" { roles "all" }; group "guests" }`;
  bank(world, { sessions, rules: tests.join("\n") });
  assert.match(
    (await world.weir("test")).stdout,
    /^ok +staff\nok +guests\nFAIL +staf .*no group "staf"; did you mean "staff"/,
  );
});

Deno.test("a test may name a prompt or a resource", async () => {
  await using world = new World();
  for (const name of ["everything.mcp.kdl", "everything.mcp.lock"]) {
    Deno.copyFileSync(`${ROOT}/guardfiles/${name}`, world.path(name));
  }
  world.write(
    "weir.kdl",
    `app "e" guardfile="everything.mcp.kdl"
    role "all" { prompts "e" "*"; resources "e" "*" }
    session "me" { roles "all" }
    rule "asks" effect="approve" { prompts "e__args-prompt"; when "args.city == 'Oslo'" }
    rule "keys" effect="deny" { resources "*"; when "args.uri.endsWith('/2')" }
    test "a" session="me" prompt="e__args-prompt" expect="gated" rule="asks" { args #"{"city": "Oslo"}"# }
    test "b" session="me" resource="demo://resource/dynamic/text/1" expect="allowed"
    test "c" session="me" resource="demo://resource/dynamic/text/2#x" expect="refused" rule="keys"`,
  );
  assert.match((await world.weir("test")).stdout, /3 tests, 0 failed/);
});

Deno.test("weir test agrees with a real call, for random rules, sessions and arguments", async () => {
  const rule = fc.tuple(
    fc.constantFrom(`effect="deny"`, `effect="approve" hold="0s"`),
    fc.constantFrom(`tools "*"`, `tools "bank__pay"`, `tools "bank__*"; except "bank__balance"`),
    fc.constantFrom("", "", `hint "mutating"`, `who { type "agent" }`, `unless { user "me" }`),
    fc.constantFrom("", `when "args.amount > 100"`, `when "tool.endsWith('pay')"`, `when "'x' in pick(args, ['to'])"`),
  );
  const calls = ["me", "bot", "nobody"].flatMap((session) =>
    [
      ["balance", {}],
      ["close", {}],
      ...[{ amount: 1 }, { amount: 101, to: "x" }, { to: 1 }, { odd: 1 }].map((args) => ["pay", args]),
    ]
      .map(([name, args]) => ({ session, tool: `bank__${name}`, args }))
  );
  const sessions = `session "me" { roles "all" }\nsession "bot" type="agent" { roles "all" }\nsession "nobody"`;
  const seen = new Set();
  for (const rules of await fc.sample(fc.array(rule, { minLength: 2, maxLength: 3 }), { seed: 13, numRuns: 5 })) {
    await using world = new World();
    const text = rules.map(([effect, ...parts], index) => `rule "r${index}" ${effect} {\n${parts.join("\n")}\n}`).join(
      "\n",
    );
    bank(world, { sessions, rules: text });
    const tests = [];
    for (const [name, own] of Map.groupBy(calls, ({ session }) => session)) {
      const weir = await world.serve("--session", name);
      for (const { tool, args } of own) {
        const outcome = await weir.call(tool, { ...args, ...WHY }).then(
          (result) => !result.isError ? "allowed" : /approval is pending/.test(textOf(result)) ? "gated" : "refused",
          (error) => (assert.match(error.message, /unknown tool/), "hidden"),
        );
        seen.add(outcome);
        tests.push(test(`${tests.length}`, tool, `expect="${outcome}"`, args, name));
      }
    }
    world.write("weir.kdl", world.read("weir.kdl") + tests.join("\n"));
    const { stdout } = await world.weir("test");
    assert.match(stdout, /18 tests, 0 failed/, `${text}\n${stdout}`);
  }
  assert.equal(seen.size, 4);
});
