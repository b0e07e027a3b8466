// A gateway of the release may still be running when this build opens the state database that they share.
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { outputOf, pendingIn, refOf } from "../support/gated.ts";
import { textOf, World } from "../support/world.ts";
import { fixtureText, layOut, pay, PAYMENTS, sha256 } from "./layout.ts";

/** Each statement that the release ran, with the values of its first run and the columns that it gave. */
const STATEMENTS = fixtureText("sql.jsonl").trim().split("\n").map((line) => JSON.parse(line));
const recorded = (part: string) => STATEMENTS.find(({ sql }) => sql.includes(part));
const HOUR_MS = 3_600_000;

function connect(world: World) {
  const db = new DatabaseSync(world.path("state", "weir.db"), { timeout: 10_000 });
  world.defer(() => db.close());
  // Longer than the release's own wait, which it repeats.
  db.exec("PRAGMA busy_timeout = 10000");
  return db;
}

/** Makes this build write to each table. Gives the gateway, and the reference of the request that it opened. */
async function writeToAll(world: World) {
  const weir = await world.serve("--session", "ada");
  await weir.call("meter__tick");
  return { weir, ref: refOf(await pay(weir, "used")) };
}

function assertEachStatementWorks(db: DatabaseSync) {
  assert.equal(db.prepare("PRAGMA user_version").get()!.user_version, 1, "the release refuses a higher version");
  for (const { sql, values, columns } of STATEMENTS) {
    const statement = db.prepare(sql);
    assert.deepEqual(statement.columns().map(({ name }) => name), columns, sql);
    if (/^(BEGIN|COMMIT|PRAGMA busy)/.test(sql)) continue;
    if (!/^(INSERT|UPDATE|DELETE)/.test(sql)) {
      statement.all(...values);
      continue;
    }
    // The recorded key is taken by now.
    const fresh = sql.startsWith("INSERT INTO audit") ? 1_000_000 : "fresh";
    db.exec("BEGIN IMMEDIATE");
    if (sql.startsWith("INSERT")) assert.equal(statement.run(fresh, ...values.slice(1)).changes, 1, sql);
    else statement.run(...values);
    db.exec("ROLLBACK");
  }
}

Deno.test("each statement of the release works on a database that this build has made", async () => {
  await using world = new World();
  await layOut(world);
  Deno.removeSync(world.path("state", "weir.db"));
  await writeToAll(world);
  assertEachStatementWorks(connect(world));
});

Deno.test("the release keeps working on its database while this build uses it", async (t) => {
  await using world = new World();
  const { bank, meter } = await layOut(world);
  // Like a running gateway, it has connected and prepared its statements before this build starts.
  const db = connect(world);
  const prepared = new Map(STATEMENTS.map((each) => [each, db.prepare(each.sql)]));
  const old = (part: string) => prepared.get(recorded(part))!;
  const [bucket] = recorded("INTO buckets").values;
  old("INTO buckets").run(bucket, 1, Date.now());
  const { weir, ref } = await writeToAll(world);

  await t.step("the version is still 1, and each statement works", () => assertEachStatementWorks(db));
  await t.step("both count in one bucket", async () => {
    assert.equal(meter.calls().length, 1);
    assert.ok(old("FROM buckets").get(bucket)!.tokens as number < 1);
    assert.match(textOf(await weir.call("meter__tick")), /rate limit/);
  });
  await t.step("it finds this build's request by its own key, and its approval counts", async () => {
    const [key] = recorded("WHERE call_key").values;
    const found = old("WHERE call_key").get(key, Date.now())!;
    assert.deepEqual([found.ref, found.state, JSON.parse(found.args as string)], [ref, "pending", PAYMENTS.used]);
    old("UPDATE approvals").run("approved", Date.now() + HOUR_MS, ref);
    await pay(weir, "used");
    assert.deepEqual(bank.calls().map((call) => call.arguments), [PAYMENTS.used]);
    assert.equal(old("WHERE call_key").get(key, Date.now()), undefined);
  });
  await t.step("a request that it opens is listed by this build", async () => {
    const [, key, user, app, tool, why, rule, , , args] = recorded("INTO approvals").values;
    old("INTO approvals").run("0123456789", key, user, app, tool, why, rule, Date.now(), Date.now() + HOUR_MS, args);
    assert.deepEqual((await pendingIn(world)).find(({ ref }) => ref === "0123456789").args, PAYMENTS.used);
  });
  await t.step("both add to one audit chain, which each can verify", async () => {
    const link = (previous: unknown, values: unknown[]) => sha256(previous + JSON.stringify(values));
    const head = old("sqlite_sequence").get()!;
    const values = [head.seq as number + 1, ...recorded("INTO audit").values.slice(1, -1)];
    old("INTO audit").run(...values, link(head.hash, values));
    await weir.call("bank__balance");
    await outputOf(world, "audit", "verify", "--head", link(head.hash, values));

    // The release prunes only a chain that it can verify, with its own columns and its own hash.
    let previous = old("event = 'prune'").get()!.hash;
    const rows = old("WHERE seq >= ?").all(0);
    assert.ok(rows.at(-1)!.seq as number > values[0]);
    for (const { hash, ...row } of rows) {
      assert.equal(hash, link(previous, Object.values(row)), `row ${row.seq}`);
      previous = hash;
    }
  });
});
