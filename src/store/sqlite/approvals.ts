// Opening, deciding and spending approvals. Each function runs inside the caller's transaction.
import { formatDuration } from "../../base/duration.ts";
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
  type Ruling,
} from "../approvals.ts";
import { appendAudit, type AuditEvent, storable } from "../audit.ts";
import { keptArguments } from "../kept_arguments.ts";
import type { Admission, AdmitOptions } from "../store.ts";
import {
  approvalInForce,
  approvalStatus,
  findApproval,
  isAtPendingLimit,
  standingApprovals,
} from "./approval_query.ts";
import { takeToken } from "./buckets.ts";
import type { Database } from "./database.ts";

function record(
  db: Database,
  { ref, user, app, tool, rule }: ApprovalStatus,
  step: Pick<AuditEvent, "decision" | "session" | "reason" | "args">,
): void {
  appendAudit(db, [{ event: "approval", user, app, tool, rule, ref, ...step }]);
}

function setState(db: Database, ref: string, state: "approved" | "denied" | "used", expiresAt: number): void {
  db.sql("UPDATE approvals SET state = ?, expires_at = ? WHERE ref = ?").run(state, expiresAt, ref);
}

/** The cap follows the rules as the latest call met them. */
function saveDetails(db: Database, ref: string, { scope, session, message, maxForMs }: GatedCall): void {
  db.sql(`INSERT INTO approval_details (ref, scope, session, message, max_for_ms) VALUES (?1, ?2, ?3, ?4, ?5)
    ON CONFLICT DO UPDATE SET scope = ?2, session = coalesce(session, ?3), message = ?4, max_for_ms = ?5`)
    .run(ref, scope, session, message && storable(message), maxForMs);
}

function deleteEnded(db: Database, before: number): void {
  db.sql(`DELETE FROM approvals WHERE expires_at < ?1
    AND ref NOT IN (SELECT ref FROM standing_approvals WHERE until >= ?1)`).run(before);
}

function open(db: Database, call: GatedCall): Approval {
  const { key, session, user, app, tool, args, justification, rule } = call;
  const now = db.clock.now();
  deleteEnded(db, now - KEEP_ENDED_MS);
  const ref = randomHex(5);
  const reason = justification && storable(justification);
  db.sql("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', ?, ?, ?)")
    .run(ref, key, user, app, tool, reason, rule, now, now + DECIDE_WITHIN_MS, args);
  saveDetails(db, ref, call);
  const approval = findApproval(db, ref)!;
  record(db, approval, { decision: "requested", session, reason, args: keptArguments(parseJson(args)) });
  return approval;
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
  db.sql("UPDATE standing_approvals SET since = ?1, until = until - since + ?1 WHERE since > ?1").run(now);
}

function spend(db: Database, approval: ApprovalStatus, { session }: GatedCall, reason?: string): void {
  setState(db, approval.ref, "used", Math.min(approval.expiresAt, db.clock.now() + DECISION_LASTS_MS));
  record(db, approval, { decision: "used", session, reason });
}

export function admit(db: Database, call: GatedCall, { claim, bucket, covering = [] }: AdmitOptions): Admission {
  capExpiries(db);
  const waitMs = bucket && takeToken(db, bucket, 0);
  if (waitMs) return { kind: "throttled", waitMs };
  const own = approvalInForce(db, call.key);
  if (own?.state === "denied" || (own && !claim)) return { kind: "found", approval: own };
  if (own?.state === "approved") {
    if (bucket) takeToken(db, bucket);
    spend(db, own, call);
    return { kind: "granted", approval: approvalStatus(db, own.ref)! };
  }
  const standing = claim && standingApprovals(db, call)
    .find(({ ref }) => covering.includes(ref));
  if (standing) {
    if (bucket) takeToken(db, bucket);
    if (own) spend(db, own, call, `covered by the standing approval ${standing.ref}`);
    db.sql("UPDATE standing_approvals SET uses = uses + 1 WHERE ref = ?").run(standing.ref);
    record(db, standing, { decision: "used", session: call.session, reason: "a standing approval" });
    return { kind: "granted", approval: approvalStatus(db, standing.ref)! };
  }
  if (!own) {
    return isAtPendingLimit(db, call.user)
      ? { kind: "too-many-pending" }
      : { kind: "opened", approval: open(db, call) };
  }
  if (own.session === null || own.maxForMs !== call.maxForMs) saveDetails(db, own.ref, call);
  return { kind: "found", approval: findApproval(db, own.ref)! };
}

export function markHeld(db: Database, ref: string, forMs: number): void {
  db.sql("UPDATE approval_details SET held_until = ? WHERE ref = ?").run(db.clock.now() + forMs, ref);
}

export function decide(db: Database, ref: string, ruling: Ruling): ApprovalStatus {
  const approval = expectOpen(ref, approvalStatus(db, ref), ruling);
  const now = db.clock.now();
  const { where, by = null } = ruling;
  const terms = ruling.state === "approved" ? ruling.standing : undefined;
  const reason = ruling.state === "denied" ? ruling.reason : undefined;
  const revokes = approval.standing?.state === "active";
  if (revokes) {
    db.sql("UPDATE standing_approvals SET revoked = 1 WHERE ref = ?").run(ref);
    // Nobody has refused the call that asked, so it asks again.
    if (approval.state === "approved") setState(db, ref, "approved", now);
  } else setState(db, ref, ruling.state, now + Math.min(DECISION_LASTS_MS, terms?.forMs ?? Infinity));
  if (terms) {
    db.sql(`INSERT INTO standing_approvals (ref, scope, condition, since, until)
      SELECT ref, scope, ?, ?, ? FROM approval_details WHERE ref = ?`).run(terms.when, now, now + terms.forMs, ref);
  }
  db.sql("INSERT INTO approval_details (ref, decision) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET decision = ?2")
    .run(ref, JSON.stringify({ at: now, where, by, reason: reason ?? null }));
  const details = { by, reason, for: terms && formatDuration(terms.forMs), when: terms?.when ?? undefined };
  const decision = revokes ? "revoked" : ruling.state;
  record(db, approval, { decision, reason: `decided in ${where}`, args: keptArguments(details) });
  return approvalStatus(db, ref)!;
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
