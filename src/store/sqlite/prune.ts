// Shortening the audit log so that the rest still verifies, in steps that hold up no call and need little free space.
import { delay } from "../../base/async.ts";
import { WeirError } from "../../base/errors.ts";
import { MIB } from "../../base/limits.ts";
import { plural } from "../../base/text.ts";
import { appendAudit, FIELDS } from "../audit.ts";
import type { PrunePlan } from "../store.ts";
import { forgetArguments } from "./approvals.ts";
import { verifyChain } from "./audit_chain.ts";
import type { Database } from "./database.ts";
import { mayBeFull } from "./errors.ts";
import { keepReserve, releaseReserve } from "./reserve.ts";

const MAX_STEP_BYTES = 8 * MIB;
const PAGE_BYTES = 4096;
/** A row's size, roughly. Unlike `length`, `octet_length` does not read a long value. */
const ROW_BYTES = `100 + ${FIELDS.map((field) => `coalesce(octet_length(${field}), 0)`).join(" + ")}`;
/** Longer than a waiting writer pauses between its first attempts. */
const PAUSE_MS = 15;

export async function planPrune(db: Database, before: number): Promise<PrunePlan> {
  const state = await verifyChain(db).catch((error) => {
    if (!mayBeFull(error)) throw error;
    releaseReserve(db);
    return verifyChain(db);
  });
  if (!state.ok) throw new WeirError(`nothing was pruned, since that would conceal a broken chain: ${state.problem}`);
  const [limit, now] = [before, db.clock.now()].map((ms) => new Date(ms).toISOString());
  return await db.read(() => {
    // A row from the future was written by a wrong clock. It goes with the old rows after it, and does not shield them.
    const kept = db.sql("SELECT seq FROM audit WHERE at BETWEEN ? AND ? ORDER BY seq LIMIT 1").get(limit, now);
    const last = db.sql("SELECT seq FROM audit WHERE seq < ? AND at < ? ORDER BY seq DESC LIMIT 1")
      .get(Math.min(state.head.seq + 1, kept?.seq as number ?? Infinity), limit);
    const through = last?.seq as number ?? 0;
    const rows = db.sql("SELECT count(*) AS rows FROM audit WHERE seq <= ?").get(through)!.rows as number;
    return { before, rows, through };
  });
}

/** Removes about `bytes` of the oldest rows, and tells whether there were any. */
function removeOldest(db: Database, through: number, bytes: number): boolean {
  const next = db.sql(`SELECT seq, ${ROW_BYTES} AS size FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT 500`);
  let [seq, count] = [0, 0];
  for (let rows; bytes > 0 && (rows = next.all(seq, through)).length > 0;) {
    for (const row of rows as { seq: number; size: number }[]) {
      [seq, count, bytes] = [row.seq, count + 1, bytes - row.size];
      if (bytes <= 0) break;
    }
  }
  if (count === 0) return false;
  const { hash } = db.sql("SELECT hash FROM audit WHERE seq = ?").get(seq)!;
  const reason = `removed ${plural(count, "row")}, up to row ${seq}`;
  // The new row comes first, since it is chained to the last one, which may be about to go.
  appendAudit(db, [{ event: "prune", decision: "pruned", reason, args: JSON.stringify({ seq, hash }) }]);
  db.sql("DELETE FROM audit WHERE seq <= ?").run(seq);
  return true;
}

/** Shortens the file by up to `bytes`, and tells whether it could. */
function shrinkFile(db: Database, bytes: number): boolean {
  const freePages = (): number => db.sql("PRAGMA freelist_count").get()!.freelist_count as number;
  const before = freePages();
  db.sql(`PRAGMA incremental_vacuum(${Math.ceil(bytes / PAGE_BYTES)})`).all();
  return freePages() < before;
}

export async function prune(db: Database, { before, through }: PrunePlan): Promise<void> {
  // Pruning must not create the database.
  await db.read(() => {});
  if (db.bytes === 0) return;
  releaseReserve(db);
  // Space is given back before more is removed, so that each step on a full disk makes room for a larger one.
  const step = (bytes: number): boolean =>
    shrinkFile(db, bytes / 4) || removeOldest(db, through, bytes) || forgetArguments(db, before, bytes);
  for (let bytes = MAX_STEP_BYTES, more = true; more; await delay(PAUSE_MS)) {
    db.emptyWal();
    try {
      more = await db.write(() => step(bytes));
      bytes = Math.min(bytes * 2, MAX_STEP_BYTES);
    } catch (error) {
      if (!mayBeFull(error) || bytes <= PAGE_BYTES) throw error;
      bytes /= 4;
    }
  }
  db.emptyWal();
  keepReserve(db);
}
