import { type Clock, SYSTEM_CLOCK } from "../../base/clock.ts";
import { AppendQueue } from "../append_queue.ts";
import type { Approval, ApprovalStatus, GatedCall, Ruling, StandingApproval, StandingScope } from "../approvals.ts";
import {
  appendAudit,
  type AuditEvent,
  type AuditFilter,
  type AuditRow,
  chainHead,
  type ChainPosition,
  type ChainState,
} from "../audit.ts";
import type { Bucket } from "../bucket.ts";
import type { Admission, AdmitOptions, AppendOptions, PrunePlan, Store } from "../store.ts";
import * as query from "./approval_query.ts";
import { admit, decide, markHeld } from "./approvals.ts";
import { holdsHash, verifyChain } from "./audit_chain.ts";
import { countRows, newestRows, resultRows, rowBatches } from "./audit_query.ts";
import { peekToken, takeToken } from "./buckets.ts";
import { Database } from "./database.ts";
import { planPrune, prune } from "./prune.ts";
import { keepReserve } from "./reserve.ts";

export interface SqliteOptions {
  /** Default: `weir.db` in the state folder. */
  path?: string;
  /** Default: the system's. */
  clock?: Clock;
}

/** The store of one person's processes on one machine. It opens its file on first use. */
export class SqliteStore implements Store {
  readonly #db: Database;
  readonly #queue: AppendQueue;
  #hasReserve = false;

  constructor({ path, clock = SYSTEM_CLOCK }: SqliteOptions = {}) {
    this.#db = new Database(path, clock);
    this.#queue = new AppendQueue((events) => this.#commit(events), clock);
  }

  get location(): string {
    return this.#db.path;
  }

  append(events: readonly AuditEvent[], options?: AppendOptions): Promise<number> {
    return this.#queue.add(events, options);
  }

  appendLater(event: () => AuditEvent): void {
    this.#queue.addLater(event);
  }

  head(): Promise<ChainPosition> {
    return this.#db.read(() => chainHead(this.#db));
  }

  newestRows(filter: AuditFilter, count: number): Promise<AuditRow[]> {
    return newestRows(this.#db, filter, count);
  }

  rowBatches(filter: AuditFilter, last?: number): AsyncIterable<AuditRow[]> {
    return rowBatches(this.#db, filter, last);
  }

  countRows(filter: AuditFilter): Promise<number> {
    return countRows(this.#db, filter);
  }

  resultRows(calls: readonly number[]): Promise<AuditRow[]> {
    return resultRows(this.#db, calls);
  }

  verify(): Promise<ChainState> {
    return verifyChain(this.#db);
  }

  holdsHash(hash: string): Promise<boolean> {
    return holdsHash(this.#db, hash);
  }

  planPrune(before: number): Promise<PrunePlan> {
    return planPrune(this.#db, before);
  }

  prune(plan: PrunePlan): Promise<void> {
    return prune(this.#db, plan);
  }

  takeToken(bucket: Bucket): Promise<number> {
    return this.#db.write(() => takeToken(this.#db, bucket));
  }

  peekToken(bucket: Bucket): Promise<number> {
    return this.#db.read(() => peekToken(this.#db, bucket));
  }

  admit(call: GatedCall, options: AdmitOptions): Promise<Admission> {
    return this.#db.write(() => admit(this.#db, call, options), { durable: true });
  }

  approvalInForce(key: string): Promise<Approval | undefined> {
    return this.#db.read(() => query.approvalInForce(this.#db, key));
  }

  findApproval(ref: string): Promise<Approval | undefined> {
    return this.#db.read(() => query.findApproval(this.#db, ref));
  }

  approvalStatus(ref: string): Promise<ApprovalStatus | undefined> {
    return this.#db.read(() => query.approvalStatus(this.#db, ref));
  }

  pendingApprovals(): Promise<Approval[]> {
    return this.#db.read(() => query.pendingApprovals(this.#db));
  }

  recentApprovals(since: number): Promise<ApprovalStatus[]> {
    return this.#db.read(() => query.recentApprovals(this.#db, since));
  }

  standingApprovals(call?: StandingScope): Promise<StandingApproval[]> {
    return this.#db.read(() => query.standingApprovals(this.#db, call));
  }

  markHeld(ref: string, forMs: number): Promise<void> {
    return this.#db.write(() => markHeld(this.#db, ref, forMs));
  }

  isAtPendingLimit(user: string): Promise<boolean> {
    return this.#db.read(() => query.isAtPendingLimit(this.#db, user));
  }

  decide(ref: string, ruling: Ruling): Promise<ApprovalStatus> {
    return this.#db.write(() => decide(this.#db, ref, ruling), { durable: true });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#queue.settled();
    this.#db[Symbol.dispose]();
  }

  async #commit(events: AuditEvent[]): Promise<number> {
    const seq = await this.#db.write(() => appendAudit(this.#db, events));
    this.#hasReserve ||= keepReserve(this.#db);
    return seq;
  }
}
