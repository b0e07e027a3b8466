// Requests and approvals. Each function runs inside the caller's transaction.
import { randomHex } from "../../base/hash.ts";
import { parseJson } from "../../wire/json.ts";
import {
  type Approval,
  type ApprovalStatus,
  DECIDE_WITHIN_MS,
  DECISION_LASTS_MS,
  expectOpen,
  type GatedCall,
  KEEP_ENDED_MS,
  MAX_PENDING_PER_USER,
} from "../approvals.ts";
import { appendAudit, storable } from "../audit.ts";
import { keptArguments } from "../kept_arguments.ts";
import type { Admission, AdmitOptions, Ruling } from "../store.ts";
import { takeToken } from "./buckets.ts";
import type { Database } from "./database.ts";

const STATUS_COLUMNS = "ref, user, state, expires_at AS expiresAt";
const COLUMNS = `${STATUS_COLUMNS}, app, tool, args, justification, rule`;

function lookUp<T extends ApprovalStatus>(db: Database, ref: string, columns: string): T | undefined {
  const row = db.sql(`SELECT ${columns} FROM approvals WHERE ref = ?`).get(ref) as T | undefined;
  const lapses = row?.state === "pending" || row?.state === "approved";
  return lapses && row.expiresAt <= db.clock.now() ? { ...row, state: "expired" } : row;
}

export function findApproval(db: Database, ref: string): Approval | undefined {
  return lookUp(db, ref, COLUMNS);
}

export function approvalStatus(db: Database, ref: string): ApprovalStatus | undefined {
  return lookUp(db, ref, STATUS_COLUMNS);
}

export function approvalInForce(db: Database, key: string): Approval | undefined {
  const query = `SELECT ${COLUMNS} FROM approvals WHERE call_key = ? AND state != 'used' AND expires_at > ?`;
  return db.sql(query).get(key, db.clock.now()) as Approval | undefined;
}

export function pendingApprovals(db: Database): Approval[] {
  const query = `SELECT ${COLUMNS} FROM approvals WHERE state = 'pending' AND expires_at > ? ORDER BY rowid`;
  return db.sql(query).all(db.clock.now()) as unknown as Approval[];
}

export function isAtPendingLimit(db: Database, user: string): boolean {
  const query = "SELECT count(*) AS count FROM approvals WHERE user = ? AND state = 'pending' AND expires_at > ?";
  return db.sql(query).get(user, db.clock.now())!.count as number >= MAX_PENDING_PER_USER;
}

function open(db: Database, { key, session, user, app, tool, args, justification, rule }: GatedCall): Approval {
  const now = db.clock.now();
  db.sql("DELETE FROM approvals WHERE expires_at < ?").run(now - KEEP_ENDED_MS);
  const ref = randomHex(5);
  const reason = justification && storable(justification);
  db.sql("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', ?, ?, ?)")
    .run(ref, key, user, app, tool, reason, rule, now, now + DECIDE_WITHIN_MS, args);
  const kept = keptArguments(parseJson(args));
  appendAudit(db, [{
    event: "approval",
    decision: "requested",
    session,
    user,
    app,
    tool,
    rule,
    ref,
    reason,
    args: kept,
  }]);
  return findApproval(db, ref)!;
}

function move(
  db: Database,
  approval: Approval,
  state: "approved" | "denied" | "used",
  expiresAt: number,
  details: { session?: string; reason?: string },
): Approval {
  const { ref, user, app, tool, rule } = approval;
  db.sql("UPDATE approvals SET state = ?, expires_at = ? WHERE ref = ?").run(state, expiresAt, ref);
  appendAudit(db, [{ event: "approval", decision: state, user, app, tool, rule, ref, ...details }]);
  return { ...approval, state, expiresAt };
}

/** What was opened or decided while the clock ran ahead must not last that much longer. */
function capExpiries(db: Database): void {
  const now = db.clock.now();
  db.sql("UPDATE approvals SET expires_at = ?1 WHERE expires_at > ?1 AND state = 'pending'").run(
    now + DECIDE_WITHIN_MS,
  );
  db.sql("UPDATE approvals SET expires_at = ?1 WHERE expires_at > ?1 AND state != 'pending'").run(
    now + DECISION_LASTS_MS,
  );
}

export function admit(db: Database, call: GatedCall, { claim, bucket }: AdmitOptions): Admission {
  capExpiries(db);
  const waitMs = bucket && takeToken(db, bucket, 0);
  if (waitMs) return { kind: "throttled", waitMs };
  const approval = approvalInForce(db, call.key);
  if (approval?.state === "approved" && claim) {
    if (bucket) takeToken(db, bucket);
    return { kind: "granted", approval: move(db, approval, "used", approval.expiresAt, { session: call.session }) };
  }
  if (approval) return { kind: "found", approval };
  return isAtPendingLimit(db, call.user) ? { kind: "too-many-pending" } : { kind: "opened", approval: open(db, call) };
}

export function decide(db: Database, ref: string, { state, where }: Ruling): Approval {
  const approval = expectOpen(ref, findApproval(db, ref), state);
  return move(db, approval, state, db.clock.now() + DECISION_LASTS_MS, { reason: `decided in ${where}` });
}

/** Empties about `bytes` of the requests that were opened before `before` and are finished. Tells whether there were any. */
export function forgetArguments(db: Database, before: number, bytes: number): boolean {
  const finished = db.sql(`SELECT ref, 4096 + octet_length(args) AS size FROM approvals
    WHERE created_at < ? AND (state IN ('used', 'denied') OR expires_at <= ?)
      AND (octet_length(args) > 2 OR justification IS NOT NULL) LIMIT 500`).all(before, db.clock.now());
  for (const { ref, size } of finished) {
    // An expired request that the clock's correction brought back must not be approved unseen.
    db.sql(`UPDATE approvals SET args = '{}', justification = NULL,
      call_key = iif(state = 'denied', call_key, '') WHERE ref = ?`).run(ref);
    if ((bytes -= size as number) <= 0) break;
  }
  return finished.length > 0;
}
