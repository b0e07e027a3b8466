import assert from "node:assert/strict";
import { join, posix } from "node:path";
import * as fc from "fast-check";
import { compileCondition } from "../../src/policy/condition.ts";
import { schemaMisfit } from "../../src/policy/schema_check.ts";
import { within } from "../../src/policy/within.ts";
import { parseJson } from "../../src/wire/json.ts";
import { auditOf, bank, outputOf, pendingIn, refOf, WHY } from "../support/gated.ts";
import { tool } from "../support/scripted.ts";
import { ROOT } from "../support/servers.ts";
import { textOf, World } from "../support/world.ts";

const ME = { user: "me", roles: ["all"], type: "human", agency: "interactive", attestation: "none" } as const;
const evaluate = (source: string, args: string) => compileCondition(source, assert.fail).evaluate(parseJson(args), ME);

Deno.test("each condition in the manual catches what it says, and nothing else", () => {
  const page = Deno.readTextFileSync(join(ROOT, "docs", "policy.md"));
  const table = /\| To catch.*?\n\n/s.exec(page)![0];
  const sources = [...table.matchAll(/\| `([^`]+)` *\|$/gm)].map(([, source]) => source);
  const caughtAndSpared = [
    [`{"amount":100.5}`, `{"amount":100}`],
    [`{"force":true}`, `{}`],
    [`{"branch":"main"}`, `{"branch":"dev"}`],
    [`{"to":["a@my.example","b@other.example"]}`, `{"to":["a@my.example"]}`],
    [`{"sql":"; Drop table a"}`, `{"sql":"select 1"}`],
    [`{"owner":"you"}`, `{"owner":"me"}`],
    [`{"amount":84}`, `{"amount":83}`],
    [`{"id":4}`, `{"id":5}`],
  ];
  assert.equal(sources.length, caughtAndSpared.length);
  for (const [index, source] of sources.entries()) {
    assert.deepEqual(caughtAndSpared[index].map((args) => evaluate(source, args)), [true, false], source);
  }
});

Deno.test("a number is judged by its value, however it is spelt", () => {
  for (const spelling of ["100", "100.0", "1e2", "10000E-2"]) {
    for (const source of ["args.n == 100", "args.n == 100.0", "args.n >= 100", "args.n in [1, 100]"]) {
      assert.equal(evaluate(source, `{"n":${spelling}}`), true, `${source} on ${spelling}`);
    }
  }
  for (const huge of ["1e400", "9007199254740993", "9".repeat(40)]) {
    assert.equal(evaluate("args.n > 100", `{"n":${huge}}`), true, huge);
  }
  const ids = ["9007199254740992", "9007199254740993", "9007199254740994"];
  for (const id of ids) {
    assert.deepEqual(ids.map((n) => evaluate(`args.n == ${id}`, `{"n":${n}}`)), ids.map((n) => n === id), id);
  }
});

Deno.test("a condition that cannot be evaluated says why, and quotes no value", () => {
  const rows = [
    ["args.force", `{}`, `the argument "force" is missing`],
    ["args.memo.force", `{"memo":{}}`, "a value that it reads is missing"],
    ["args.constructor == 1", `{}`, `the argument "constructor" is missing`],
    ["args.n > 1", `{"n":"s3cret"}`, "a value is of the wrong type"],
    ["args.n * 12 > 1", `{"n":2}`, "a value is of the wrong type"],
    ["args.n", `{"n":"s3cret"}`, "it gave neither true nor false"],
    [`args.n.matches("^(a+)+$")`, `{"n":"${"a".repeat(60)}!"}`, "it ran past the limit of 1s"],
  ];
  for (const [source, args, failure] of rows) assert.deepEqual(evaluate(source, args), { failure }, source);
});

Deno.test("within agrees with walking the path, one segment at a time", async () => {
  const segments = fc.array(fc.constantFrom("src", "src-old", "a", "..", ".", "", "..."), { maxLength: 6 });
  await fc.assert(
    fc.property(segments, fc.constantFrom("/", "/src", "/src/", "/src/a"), (steps, folder) => {
      const path = `/${steps.join("/")}`;
      assert.equal(within(path, folder, false), posix.relative(folder, path).split("/")[0] !== "..");
    }),
    { seed: 4, numRuns: 2000 },
  );
});

Deno.test("within reads a Windows path as Windows does", () => {
  const isInside = (path: string) => within(path, "C:\\Users\\me\\src", true);
  const inside = ["c:/users/ME/src/a", "C:\\Users\\me\\x\\..\\src"];
  const outside = ["C:\\Users\\me\\src\\..\\a", "C:/Users/me/src-old", "D:\\Users\\me\\src"];
  assert.deepEqual([...inside, ...outside].filter(isInside), inside);
  for (const path of ["C:src", "\\Users\\me\\src", "\\\\?\\C:\\Users\\me\\src", "C:\\Users\\me\\src\\.. \\a"]) {
    assert.throws(() => isInside(path), /absolute paths/, path);
  }
});

Deno.test("the schema check follows references, and leaves patterns to the server", () => {
  const inputSchema = {
    type: "object",
    properties: { env: { $ref: "#/$defs/name" }, id: { oneOf: [{ pattern: "^a" }, { pattern: "^b" }] } },
    $defs: { name: { type: "string", pattern: "^(a+)+$" } },
  };
  const misfit = (args: object) => schemaMisfit(tool("deploy", { inputSchema }), args);
  assert.equal(misfit({ env: `${"a".repeat(60)}!`, id: "a" }), undefined);
  assert.match(misfit({ env: ["prod"] })!, /args.env: .*Expected "string"/);
});

Deno.test("a mistake in a condition stops the gateway at load, with its position", async () => {
  await using world = new World();
  const rows: [string, RegExp][] = [
    ["args.amount > > 1", /at character 15 of the condition/],
    ["arg.amount > 1", /arg, at character 1 of/],
    [`subject.usr == "me"`, /usr, at character \d+ of/],
    ["1 + 1", /must give true or false/],
    [`!within(args.to, "~/src")`, /absolute folder, and "~\/src" is none, at character 2/],
    [`args.to.matches("(?i)x")`, /not a JavaScript regular expression/],
  ];
  for (const [source, cause] of rows) {
    bank(world, { rules: `rule "r" effect="deny" {\ntools "*"\nwhen #"${source}"#\n}` });
    const { code, stdout, stderr } = await world.weir("serve");
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /weir.kdl:8:\d+: when/);
    assert.match(stderr, cause);
  }
});

Deno.test("a conditional rule hides nothing, and a failed condition closes every kind of gate", async () => {
  await using world = new World();
  const upstream = bank(world, {
    rules: `rule "large" effect="approve" hold="0s" { tools "bank__pay"; when "args.amount > 100" }
      rule "unforced" effect="deny" { tools "bank__close"; when "args.force" }
      rule "own" effect="allow" { tools "weir__whoami"; when "args.missing" }`,
  });
  const me = await world.serve();
  const { tools } = await me.client.listTools();
  assert.deepEqual(tools.map(({ name }) => name), ["bank__balance", "bank__close", "bank__pay", "weir__whoami"]);
  const { properties, required = [] } = tools[2].inputSchema;
  assert.deepEqual([properties._weir_justification.type, required], ["string", []]);

  assert.match(textOf(await me.call("bank__pay", { amount: 101 })), /Call it again with _weir_justification/);
  refOf(await me.call("bank__pay", { to: "no amount", ...WHY }));
  assert.match(textOf(await me.call("bank__close")), /"unforced" \(its condition failed: .* is missing\)/);
  assert.match(textOf(await me.call("weir__whoami")), /no rule allows this native tool/);
  await me.call("bank__pay", { amount: 100 });
  await me.call("bank__close", { force: false });
  assert.deepEqual(upstream.calls().map((call) => call.arguments), [{ amount: 100 }, { force: false }]);
});

Deno.test("of a repeated JSON key, policy, the person, the log and the upstream all get the same one value", async () => {
  await using world = new World();
  const upstream = bank(world, {
    rules: `rule "large" effect="deny" { tools "bank__pay"; when "args.amount > 100" }
      rule "asks" effect="approve" hold="0s" { tools "bank__pay" }`,
  });
  const raw = await world.spawn("serve").initialize();
  const pay = async (amounts: string) =>
    (await raw.request("tools/call", `{"name":"bank__pay","arguments":{${amounts},"_weir_justification":"Rent."}}`))
      .result;
  assert.match(textOf(await pay(`"amount":1,"\\u0061mount":900`)), /denied by rule "large"/);
  const ref = refOf(await pay(`"amount":900,"amount":1`));
  assert.deepEqual((await pendingIn(world))[0].args, { amount: 1 });
  await outputOf(world, "approve", ref, "--yes");
  assert.match(textOf(await pay(`"amount":900,"amount":1`)), /"arguments":\{"amount":1\}/);
  assert.equal(upstream.calls().length, 1);
  assert.deepEqual((await auditOf(world, "--decision", "allowed")).map(({ args }) => args), [{ amount: 1 }]);
});
