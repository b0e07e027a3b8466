import { type Clock, SYSTEM_CLOCK } from "../../base/clock.ts";
import { AppendQueue } from "../append_queue.ts";
import type { Approval, ApprovalStatus, GatedCall } from "../approvals.ts";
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
import type { Admission, AdmitOptions, AppendOptions, PrunePlan, Ruling, Store } from "../store.ts";
import * as approvals from "./approvals.ts";
import { holdsHash, verifyChain } from "./audit_chain.ts";
import { countRows, newestRows, rowBatches } from "./audit_query.ts";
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
  readonly #queue = new AppendQueue((events) => this.#commit(events));
  #hasReserve = false;

  constructor({ path, clock = SYSTEM_CLOCK }: SqliteOptions = {}) {
    this.#db = new Database(path, clock);
  }

  get location(): string {
    return this.#db.path;
  }

  append(events: readonly AuditEvent[], options?: AppendOptions): Promise<number> {
    return this.#queue.add(events, options);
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
    return this.#db.write(() => approvals.admit(this.#db, call, options), { durable: true });
  }

  approvalInForce(key: string): Promise<Approval | undefined> {
    return this.#db.read(() => approvals.approvalInForce(this.#db, key));
  }

  findApproval(ref: string): Promise<Approval | undefined> {
    return this.#db.read(() => approvals.findApproval(this.#db, ref));
  }

  approvalStatus(ref: string): Promise<ApprovalStatus | undefined> {
    return this.#db.read(() => approvals.approvalStatus(this.#db, ref));
  }

  pendingApprovals(): Promise<Approval[]> {
    return this.#db.read(() => approvals.pendingApprovals(this.#db));
  }

  isAtPendingLimit(user: string): Promise<boolean> {
    return this.#db.read(() => approvals.isAtPendingLimit(this.#db, user));
  }

  decide(ref: string, ruling: Ruling): Promise<Approval> {
    return this.#db.write(() => approvals.decide(this.#db, ref, ruling), { durable: true });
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
