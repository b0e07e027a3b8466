// Checking the audit log's hash chain.
import { delay } from "../../base/async.ts";
import { type AuditRow, chainHead, type ChainPosition, type ChainState, expectedHash, GENESIS } from "../audit.ts";
import { BATCH_ROWS, SELECT_ROWS } from "./audit_query.ts";
import type { Database } from "./database.ts";

/** What the oldest row follows: the last row that was pruned, as the newest `prune` row records it. */
function anchorOf(db: Database): ChainPosition {
  const recorded = db.sql(`SELECT args ->> 'seq' AS seq, args ->> 'hash' AS hash FROM audit
    WHERE event = 'prune' AND json_valid(args) ORDER BY audit.seq DESC LIMIT 1`).get();
  return Number.isSafeInteger(recorded?.seq) ? recorded as unknown as ChainPosition : { seq: 0, hash: GENESIS };
}

function missing(from: number, to: number): ChainState {
  return {
    ok: false,
    seq: from,
    problem: from === to ? `row ${from} is missing` : `rows ${from} to ${to} are missing`,
  };
}

function breakAt(previous: ChainPosition, row: AuditRow): ChainState | undefined {
  const { seq } = row;
  if (seq > previous.seq + 1) return missing(previous.seq + 1, seq - 1);
  if (seq <= previous.seq) return { ok: false, seq, problem: `row ${seq} lies before the start of the chain` };
  if (row.hash !== expectedHash(previous.hash, row)) {
    return { ok: false, seq, problem: `row ${seq} was edited or moved` };
  }
}

/** Names the first broken row, or else gives the head. Other processes may write and prune meanwhile. */
export async function verifyChain(db: Database): Promise<ChainState> {
  let reached: ChainPosition | undefined;
  let start = 0;

  function checkBatch(): ChainState | undefined {
    const oldest = db.sql("SELECT min(seq) AS seq FROM audit").get()!.seq as number | null;
    const from = reached && reached.seq >= (oldest ?? Infinity) ? reached.seq + 1 : oldest;
    if (from === oldest) start = (reached = anchorOf(db)).seq;
    const rows = db.sql(`${SELECT_ROWS} WHERE seq >= ? ORDER BY seq LIMIT ${BATCH_ROWS}`).all(from);
    for (const row of rows as unknown as AuditRow[]) {
      const broken = breakAt(reached!, row);
      if (broken) return broken;
      reached = row;
    }
    if (rows.length === BATCH_ROWS) return undefined;
    const { seq, hash } = reached!;
    const written = chainHead(db).seq;
    return written > seq ? missing(seq + 1, written) : { ok: true, rows: seq - start, head: { seq, hash } };
  }

  for (;; await delay(0)) {
    const state = await db.read(checkBatch);
    if (state) return state;
  }
}

/** Whether `hash` was once the head. The chain has no key, so only a hash kept elsewhere shows that it was rewritten. */
export function holdsHash(db: Database, hash: string): Promise<boolean> {
  return db.read(() => anchorOf(db).hash === hash || Boolean(db.sql("SELECT 1 FROM audit WHERE hash = ?").get(hash)));
}
