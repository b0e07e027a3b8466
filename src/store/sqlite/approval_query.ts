// Reading requests and approvals. Each function runs inside the caller's transaction.
import {
  type Approval,
  type ApprovalStatus,
  MAX_PENDING_PER_USER,
  type Standing,
  type StandingApproval,
  type StandingScope,
} from "../approvals.ts";
import type { Database } from "./database.ts";

const STATUS_COLUMNS = `ref, user, app, tool, rule, state, created_at AS requestedAt, expires_at AS expiresAt,
  session, message, coalesce(max_for_ms, 0) AS maxForMs, held_until AS heldUntil, decision,
  since, until, condition, uses, revoked`;
const COLUMNS = `${STATUS_COLUMNS}, args, justification`;
/** An older release denies a request without knowing of its standing approval. */
const IS_STANDING = "until > ? AND NOT revoked AND state != 'denied'";

type Row = Omit<ApprovalStatus, "decision" | "standing"> & Omit<Standing, "state" | "when" | "since"> & {
  decision: string | null;
  since: number | null;
  condition: string | null;
  revoked: number;
};

function statusOf(
  { decision, since, until, condition: when, uses, revoked, ...row }: Row,
  now: number,
): ApprovalStatus {
  const hasLapsed = (row.state === "pending" || row.state === "approved") && row.expiresAt <= now;
  const state = revoked || row.state === "denied" ? "revoked" : until > now ? "active" : "expired";
  return {
    ...row,
    state: hasLapsed ? "expired" : row.state,
    heldUntil: row.heldUntil !== null && row.heldUntil > now ? row.heldUntil : null,
    decision: decision === null ? null : JSON.parse(decision),
    standing: since === null ? null : { state, since, until, when, uses },
  };
}

function select<T extends ApprovalStatus>(
  db: Database,
  columns: string,
  where: string,
  ...values: (string | number)[]
): T[] {
  const rows = db.sql(`SELECT ${columns} FROM approvals
    LEFT JOIN approval_details USING (ref) LEFT JOIN standing_approvals USING (ref)
    WHERE ${where} ORDER BY approvals.rowid`).all(...values);
  return rows.map((row) => statusOf(row as unknown as Row, db.clock.now()) as T);
}

export function findApproval(db: Database, ref: string): Approval | undefined {
  return select<Approval>(db, COLUMNS, "ref = ?", ref)[0];
}

export function approvalStatus(db: Database, ref: string): ApprovalStatus | undefined {
  return select(db, STATUS_COLUMNS, "ref = ?", ref)[0];
}

export function approvalInForce(db: Database, key: string): Approval | undefined {
  return select<Approval>(db, COLUMNS, "call_key = ? AND state != 'used' AND expires_at > ?", key, db.clock.now())[0];
}

export function pendingApprovals(db: Database): Approval[] {
  return select(db, COLUMNS, "state = 'pending' AND expires_at > ?", db.clock.now());
}

export function recentApprovals(db: Database, since: number): ApprovalStatus[] {
  const hasLapsed = "state IN ('pending', 'approved') AND expires_at >= ?1";
  // An older release leaves no details, but what it decided lasts for an hour.
  const wasDecided = "coalesce(json_extract(decision, '$.at'), expires_at) >= ?1";
  return select(db, STATUS_COLUMNS, `${hasLapsed} OR ${wasDecided} OR (until >= ?1 AND NOT revoked)`, since);
}

export function standingApprovals(db: Database, call?: StandingScope): StandingApproval[] {
  const now = db.clock.now();
  if (!call) return select(db, STATUS_COLUMNS, IS_STANDING, now);
  const covers = "standing_approvals.scope = ? AND max(0, ? - since) < ?";
  return select(db, STATUS_COLUMNS, `${IS_STANDING} AND ${covers}`, now, call.scope, now, call.maxForMs);
}

export function isAtPendingLimit(db: Database, user: string): boolean {
  const query = "SELECT count(*) AS count FROM approvals WHERE user = ? AND state = 'pending' AND expires_at > ?";
  return db.sql(query).get(user, db.clock.now())!.count as number >= MAX_PENDING_PER_USER;
}
