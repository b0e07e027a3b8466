import { WeirError } from "../base/errors.ts";
import { randomHex } from "../base/hash.ts";
import { quote } from "../base/text.ts";
import { parseJson } from "../wire/json.ts";
import { appendAudit, storable } from "./audit.ts";
import type { Database } from "./sqlite/database.ts";
import { keptArguments } from "./kept_arguments.ts";
import type { Bucket } from "./rate.ts";

const HOUR_MS = 3_600_000;
export const DECIDE_WITHIN_MS = 24 * HOUR_MS;
/** How long a grant can be used, and a denial stands. */
export const DECISION_LASTS_MS = HOUR_MS;
export const MAX_PENDING_PER_USER = 20;
/** An ended request is kept this long, so that its reference can still say what became of it. */
export const KEEP_ENDED_MS = 7 * 24 * HOUR_MS;

/** One gated call. */
export interface GatedCall {
  /** The same for calls with the same user, app, endpoint, tool, contract and canonical arguments. */
  key: string;
  session: string;
  user: string;
  app: string | null;
  tool: string;
  /** JSON text of what will be forwarded, with pinned values masked. */
  args: string;
  justification: string | null;
  rule: string;
}

export type ApprovalState = "pending" | "approved" | "denied" | "used" | "expired";

export interface Approval extends Omit<GatedCall, "key" | "session"> {
  ref: string;
  state: ApprovalState;
  expiresAt: number;
}

export type ApprovalStatus = Pick<Approval, "ref" | "user" | "state" | "expiresAt">;

export type Admission =
  /** `used` means that this very caller claimed the grant. */
  | { approval: Approval; opened: boolean; waitMs?: undefined }
  /** With `waitMs` the bucket is empty, and without it the user has too many requests pending. */
  | { approval?: undefined; opened?: undefined; waitMs?: number };

export interface AdmitOptions {
  /** Spend the call's grant, if it has one. */
  claim: boolean;
  /** Must hold a token, which is taken only together with a grant. Default: no rate limit. */
  bucket?: Bucket;
}

const STATUS_COLUMNS = "ref, user, state, expires_at AS expiresAt";
const COLUMNS = `${STATUS_COLUMNS}, app, tool, args, justification, rule`;

/** Requests and grants, shared by all of the user's weir processes. Each change is audited in its own transaction. */
export class Approvals {
  constructor(private readonly db: Database, private readonly clock: () => number = Date.now) {}

  /** Finds or opens the request for `call`. */
  admit(call: GatedCall, { claim, bucket }: AdmitOptions): Promise<Admission> {
    return this.db.write((): Admission => {
      const waitMs = bucket?.peek();
      if (waitMs) return { waitMs };
      const standing = this.#standing(call.key);
      if (standing?.state === "approved" && claim) {
        bucket?.take();
        return { approval: this.#move(standing, "used", standing.expiresAt, { session: call.session }), opened: false };
      }
      return standing ? { approval: standing, opened: false } : this.#open(call);
    }, { durable: true });
  }

  /** The request, grant or denial that stands for a call now. */
  standing(key: string): Promise<Approval | undefined> {
    return this.db.read(() => this.#standing(key));
  }

  find(ref: string): Promise<Approval | undefined> {
    return this.db.read(() => this.#find(ref));
  }

  /** Like {@link find}, without the call, which may be large. */
  status(ref: string): Promise<ApprovalStatus | undefined> {
    return this.db.read(() => this.#find<ApprovalStatus>(ref, STATUS_COLUMNS));
  }

  isAtLimit(user: string): Promise<boolean> {
    return this.db.read(() => this.#isAtLimit(user));
  }

  /** Oldest first. */
  pending(): Promise<Approval[]> {
    const query = `SELECT ${COLUMNS} FROM approvals WHERE state = 'pending' AND expires_at > ? ORDER BY rowid`;
    return this.db.read(() => this.db.sql(query).all(this.clock()) as unknown as Approval[]);
  }

  /** Throws unless `ref` can be decided so. `where` tells the audit log where the person decided. */
  decide(ref: string, state: "approved" | "denied", where: string): Promise<Approval> {
    return this.db.write(() => {
      const approval = expectOpen(ref, this.#find(ref), state);
      return this.#move(approval, state, this.clock() + DECISION_LASTS_MS, { reason: `decided in ${where}` });
    }, { durable: true });
  }

  #find<T extends ApprovalStatus = Approval>(ref: string, columns = COLUMNS): T | undefined {
    const row = this.db.sql(`SELECT ${columns} FROM approvals WHERE ref = ?`).get(ref) as T | undefined;
    const lapses = row?.state === "pending" || row?.state === "approved";
    return lapses && row.expiresAt <= this.clock() ? { ...row, state: "expired" } : row;
  }

  #standing(key: string): Approval | undefined {
    const query = `SELECT ${COLUMNS} FROM approvals WHERE call_key = ? AND state != 'used' AND expires_at > ?`;
    return this.db.sql(query).get(key, this.clock()) as Approval | undefined;
  }

  #isAtLimit(user: string): boolean {
    const query = "SELECT count(*) AS count FROM approvals WHERE user = ? AND state = 'pending' AND expires_at > ?";
    return this.db.sql(query).get(user, this.clock())!.count as number >= MAX_PENDING_PER_USER;
  }

  #open({ key, session, user, app, tool, args, justification, rule }: GatedCall): Admission {
    if (this.#isAtLimit(user)) return {};
    const now = this.clock();
    this.db.sql("DELETE FROM approvals WHERE expires_at < ?").run(now - KEEP_ENDED_MS);
    const ref = randomHex(5);
    const why = justification && storable(justification);
    this.db.sql("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', ?, ?, ?)")
      .run(ref, key, user, app, tool, why, rule, now, now + DECIDE_WITHIN_MS, args);
    appendAudit(this.db, [{
      event: "approval",
      decision: "requested",
      session,
      user,
      app,
      tool,
      rule,
      ref,
      reason: why,
      args: keptArguments(parseJson(args)),
    }], now);
    return { approval: this.#find(ref)!, opened: true };
  }

  #move(
    approval: Approval,
    state: "approved" | "denied" | "used",
    expiresAt: number,
    details: { session?: string; reason?: string },
  ): Approval {
    const { ref, user, app, tool, rule } = approval;
    this.db.sql("UPDATE approvals SET state = ?, expires_at = ? WHERE ref = ?").run(state, expiresAt, ref);
    appendAudit(
      this.db,
      [{ event: "approval", decision: state, user, app, tool, rule, ref, ...details }],
      this.clock(),
    );
    return { ...approval, state, expiresAt };
  }
}

/** `approval` if it is pending, or is an unspent grant that is to be denied; otherwise throws, saying why not. */
export function expectOpen(ref: string, approval: Approval | undefined, next: "approved" | "denied"): Approval {
  if (!approval) throw new WeirError(`unknown reference ${quote(ref)}; list the pending ones with weir approvals`);
  if (approval.state === "pending" || (approval.state === "approved" && next === "denied")) return approval;
  if (approval.state === "expired") throw new WeirError(`request ${ref} has expired; the call must be made again`);
  throw new WeirError(`request ${ref} was already ${approval.state === "used" ? "approved and used" : approval.state}`);
}
