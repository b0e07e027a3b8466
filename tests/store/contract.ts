// What every implementation of Store must do.
import assert from "node:assert/strict";
import type { Store } from "../../src/store/store.ts";
import { FakeClock } from "../support/fake_clock.ts";
import { World } from "../support/world.ts";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

export const call = (tool = "bank__pay", more = {}) => ({ event: "call", decision: "allowed", tool, ...more } as const);
export const gated = (key: string, more = {}) => {
  const args = `{"to":"landlord"}`;
  return {
    key,
    scope: "pay",
    owner: "me",
    because: [],
    approvers: [],
    message: null,
    maxForMs: HOUR,
    user: "me",
    session: "s",
    app: "bank",
    tool: "bank__pay",
    args,
    justification: "Rent.",
    rule: "r",
    ...more,
  };
};
export const APPROVED = { state: "approved", where: "a test" } as const;
export const DENIED = { state: "denied", where: "a test" } as const;

/** `connect` gives another store on the same data each time that it is called with the same world. */
export function storeContract(name: string, connect: (world: World, clock: FakeClock) => Store | Promise<Store>) {
  function test(title: string, body: (given) => Promise<void>) {
    Deno.test(`${name}: ${title}`, async () => {
      await using world = new World();
      const clock = new FakeClock();
      await using store = await connect(world, clock);
      await using other = await connect(world, clock);
      const admit = (key: string, options = {}) => store.admit(gated(key), { claim: true, ...options });
      const open = async (key: string) => (await admit(key)).approval.ref;
      const rows = async (filter = {}, last?: number) => (await Array.fromAsync(store.rowBatches(filter, last))).flat();
      await body({ store, other, clock, admit, open, rows, connect: () => connect(world, clock) });
    });
  }

  test("concurrent appends each learn their own row, in one chain", async ({ store, other, rows }) => {
    const names = Array.from({ length: 40 }, (_, index) => `t${index}`);
    const seqs = await Promise.all(
      names.map((name, index) =>
        (index % 3 ? store : other).append([call(name), call("second")], { expectsMore: index > 9 })
      ),
    );
    const all = await rows();
    assert.deepEqual(seqs.map((seq) => [all[seq - 1].tool, all[seq].tool]), names.map((name) => [name, "second"]));
    assert.deepEqual(await other.verify(), { ok: true, rows: 80, head: { seq: 80, hash: all[79].hash } });
    assert.deepEqual({ ...await store.head() }, { seq: 80, hash: all[79].hash });
    assert.deepEqual([await store.holdsHash(all[3].hash), await store.holdsHash("f".repeat(64))], [true, false]);
  });

  test("disposal waits for the rows already appended", async ({ connect, rows }) => {
    {
      await using brief = await connect();
      brief.append([call()], { expectsMore: true });
    }
    assert.equal((await rows()).length, 1);
  });

  test("rows are filtered, counted and paged", async ({ store, clock, rows }) => {
    const start = clock.now();
    for (const tool of ["a__x", "a__y", "b__x", "a__%", "a__x"]) {
      await store.append([call(tool, { user: tool[0] })]);
      clock.epoch += HOUR;
    }
    const seqs = (found) => found.map(({ seq }) => seq);
    assert.deepEqual(seqs(await rows({ tool: "*__x" })), [1, 3, 5]);
    assert.deepEqual(seqs(await rows({ tool: "a__%" })), [4]);
    assert.deepEqual(seqs(await rows({ user: "a" }, 2)), [4, 5]);
    assert.deepEqual(seqs(await rows({ since: start + HOUR, before: start + 3 * HOUR })), [2, 3]);
    assert.deepEqual(seqs(await rows({ after: 3 })), [4, 5]);
    assert.deepEqual(seqs(await store.newestRows({ user: "a", below: 5 }, 2)), [4, 2]);
    assert.equal(await store.countRows({ user: "a" }), 4);
  });

  test("prune removes old rows and the arguments of finished requests", async ({ store, clock, open, admit, rows }) => {
    const refs = [await open("used"), await open("denied"), await open("pending"), await open("approved")];
    for (const index of [0, 1, 3]) await store.decide(refs[index], index === 1 ? DENIED : APPROVED);
    await admit("used");
    clock.epoch += 1000;
    await store.append([call("kept")]);
    const plan = await store.planPrune(clock.now());
    assert.equal(plan.rows, 8);
    await store.prune(plan);
    assert.deepEqual((await rows()).map(({ event }) => event), ["call", "prune"]);
    assert.equal((await store.verify()).rows, 2);
    const left = await Promise.all(refs.map((ref) => store.findApproval(ref)));
    assert.deepEqual(left.map(({ state, args, justification }) => [state, args, justification]), [
      ["used", "{}", null],
      ["denied", "{}", null],
      ["pending", `{"to":"landlord"}`, "Rent."],
      ["approved", `{"to":"landlord"}`, "Rent."],
    ]);
    assert.equal((await admit("denied")).approval.state, "denied");
  });

  test("a row that a wrong clock dated next year does not stop pruning", async ({ store, clock, rows }) => {
    for (const [tool, jump] of [["old", 365 * DAY], ["ahead", -365 * DAY], ["old", 9 * DAY], ["new", 0]]) {
      await store.append([call(tool)]);
      clock.epoch += jump;
    }
    await store.prune(await store.planPrune(clock.now() - DAY));
    assert.deepEqual((await rows({ event: "call" })).map(({ tool }) => tool), ["new"]);
  });

  test("a bucket is shared, refills evenly, and is not spent by a look", async ({ store, other, clock }) => {
    const bucket = { id: "b", limit: { count: 2, perMs: 1000 } };
    assert.equal(await store.peekToken(bucket), 0);
    const waits = await Promise.all([store, other, store, other].map((each) => each.takeToken(bucket)));
    assert.deepEqual(waits.sort(), [0, 0, 500, 500]);
    assert.equal(await store.takeToken({ ...bucket, id: "another" }), 0);
    clock.epoch += 250;
    assert.equal(await store.peekToken(bucket), 250);
    clock.epoch += HOUR;
    assert.deepEqual([await store.takeToken(bucket), await store.takeToken(bucket), await store.takeToken(bucket)], [
      0,
      0,
      500,
    ]);
  });

  test("a bucket recovers once the clock is set back, and its wait is true", async ({ store, clock, admit }) => {
    const [quick, slow, gate] = [1000, DAY, DAY].map((perMs, id) => ({ id: String(id), limit: { count: 1, perMs } }));
    for (const bucket of [quick, slow, gate]) await store.takeToken(bucket);
    clock.epoch -= 6 * HOUR;
    assert.deepEqual([await store.takeToken(quick), await store.takeToken(quick)], [0, 1000]);
    const waits = async () => [await store.takeToken(slow), (await admit("a", { bucket: gate })).waitMs];
    assert.deepEqual(await waits(), [18 * HOUR, 18 * HOUR]);
    clock.epoch += 18 * HOUR;
    assert.deepEqual(await waits(), [0, undefined]);
  });

  test("one approval lets one of many identical calls through", async ({ store, other, admit, rows }) => {
    const race = async () => {
      const admissions = await Promise.all(
        [store, other, store, other].map((each) => each.admit(gated("a"), { claim: true })),
      );
      return admissions.map(({ kind }) => kind).sort();
    };
    assert.deepEqual(await race(), ["found", "found", "found", "opened"]);
    const { ref } = await store.approvalInForce("a");
    await other.decide(ref, APPROVED);
    assert.equal((await admit("a", { claim: false })).approval.state, "approved");
    assert.deepEqual(await race(), ["found", "found", "granted", "opened"]);
    assert.deepEqual((await rows({ ref })).map(({ decision }) => decision), ["requested", "approved", "used"]);
    await assert.rejects(store.decide(ref, DENIED), /already approved and used/);
    await assert.rejects(store.decide("nothing", DENIED), /unknown reference/);
  });

  test("a token is taken only with an approval, and an approval only with a token", async ({ store, clock, admit }) => {
    const bucket = { id: "b", limit: { count: 1, perMs: 1000 } };
    for (const key of "ab") await store.decide((await admit(key, { bucket })).approval.ref, APPROVED);
    assert.equal((await admit("a", { bucket })).kind, "granted");
    for (const key of "bc") assert.deepEqual(await admit(key, { bucket }), { kind: "throttled", waitMs: 1000 });
    assert.deepEqual(await store.pendingApprovals(), []);
    clock.epoch += 1000;
    assert.equal((await admit("b", { bucket })).kind, "granted");
  });

  test("each user may have twenty requests pending", async ({ store, admit, open }) => {
    const refs = [];
    while (!await store.isAtPendingLimit("me")) refs.push(await open(`k${refs.length}`));
    assert.equal(refs.length, 20);
    assert.deepEqual((await store.pendingApprovals()).map(({ ref }) => ref), refs);
    assert.deepEqual([(await admit("more")).kind, (await admit("k0")).kind], ["too-many-pending", "found"]);
    assert.equal((await store.admit(gated("hers", { user: "her", owner: "her" }), { claim: true })).kind, "opened");
    await store.decide(refs[0], DENIED);
    assert.equal((await admit("more")).kind, "opened");
  });

  test("a request lasts a day, and an approval or a denial an hour", async ({ store, clock, admit, open }) => {
    const [ignored, early, late, denied] = [await open("a"), await open("b"), await open("c"), await open("d")];
    clock.epoch += DAY - 1;
    assert.equal((await store.pendingApprovals()).length, 4);
    for (const ref of [early, late, denied]) await store.decide(ref, ref === denied ? DENIED : APPROVED);
    clock.epoch += 1;
    assert.deepEqual(await store.pendingApprovals(), []);
    await assert.rejects(store.decide(ignored, APPROVED), /has expired/);
    clock.epoch += HOUR - 2;
    assert.deepEqual([(await admit("b")).approval.state, (await admit("d")).approval.state], ["used", "denied"]);
    clock.epoch += 1;
    assert.equal((await store.approvalStatus(late)).state, "expired");
    for (const key of "abcd") assert.equal((await admit(key)).kind, "opened");
  });

  test("what was decided while the clock ran ahead lasts no longer for that", async ({ store, clock, admit, open }) => {
    await store.decide(await open("a"), APPROVED);
    await store.decide(await open("b"), DENIED);
    await open("c");
    clock.epoch -= 30 * DAY;
    assert.equal((await admit("c")).approval.expiresAt, clock.now() + DAY);
    clock.epoch += HOUR;
    assert.deepEqual([(await admit("a")).kind, (await admit("b")).kind], ["opened", "opened"]);
  });
}
