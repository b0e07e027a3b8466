import { AppendQueue } from "../append_queue.ts";
import type { Approval, ApprovalStatus, GatedCall, Ruling, StandingApproval, StandingScope } from "../approvals.ts";
import type { AuditEvent, AuditFilter, AuditRow, ChainPosition, ChainState } from "../audit.ts";
import { Batches } from "../batches.ts";
import type { Bucket } from "../bucket.ts";
import type {
  Admission,
  AdmitOptions,
  AppendOptions,
  Messages,
  PrunePlan,
  Records,
  SessionMark,
  Store,
  ToolUsage,
} from "../store.ts";
import * as query from "./approval_query.ts";
import { admit, decide, markHeld } from "./approvals.ts";
import { holdsHash, verifyChain } from "./audit_chain.ts";
import { countRows, newestRows, resultRows, rowBatches, usage } from "./audit_query.ts";
import { appendAudit, chainHead } from "./audit_rows.ts";
import { peekToken, takeEach } from "./buckets.ts";
import type { Driver } from "./driver.ts";
import { clearMarks, marks } from "./marks.ts";
import { SqlRecords } from "./records.ts";

/** The store's operations, each as one transaction of a driver's. */
export class SqlStore implements Store {
  readonly records: Records;
  readonly messages: Messages;
  readonly #driver: Driver;
  readonly #rows: AppendQueue;
  readonly #takers: Batches<Bucket, number[]>;

  constructor(driver: Driver) {
    this.#driver = this.messages = driver;
    this.records = new SqlRecords(driver);
    this.#rows = new AppendQueue(
      (events) => driver.write((tx) => appendAudit(tx, events)),
      (flush) => driver.soon(flush),
    );
    this.#takers = new Batches((takers) => driver.write((tx) => takeEach(tx, takers)));
  }

  get location(): string {
    return this.#driver.location;
  }

  append(events: readonly AuditEvent[], options?: AppendOptions): Promise<number> {
    return this.#rows.add(events, options);
  }

  appendLater(event: () => AuditEvent): void {
    this.#rows.addLater(event);
  }

  head(): Promise<ChainPosition> {
    return this.#driver.read((tx) => chainHead(tx));
  }

  newestRows(filter: AuditFilter, count: number): Promise<AuditRow[]> {
    return this.#driver.read((tx) => newestRows(tx, filter, count));
  }

  rowBatches(filter: AuditFilter, last?: number): AsyncIterable<AuditRow[]> {
    return rowBatches(this.#driver, filter, last);
  }

  countRows(filter: AuditFilter): Promise<number> {
    return this.#driver.read((tx) => countRows(tx, filter));
  }

  resultRows(calls: readonly number[]): Promise<AuditRow[]> {
    return this.#driver.read((tx) => resultRows(tx, calls));
  }

  usage(since: number): Promise<ToolUsage[]> {
    return this.#driver.read((tx) => usage(tx, since));
  }

  verify(): Promise<ChainState> {
    return verifyChain(this.#driver);
  }

  holdsHash(hash: string): Promise<boolean> {
    return this.#driver.read(() => holdsHash(hash));
  }

  planPrune(before: number): Promise<PrunePlan> {
    return this.#driver.planPrune(before);
  }

  prune(plan: PrunePlan): Promise<void> {
    return this.#driver.prune(plan);
  }

  marks(session?: string): Promise<SessionMark[]> {
    return this.#driver.read(() => marks(session));
  }

  clearMarks(session: string | undefined, by?: string): Promise<SessionMark[]> {
    return this.#driver.write((tx) => clearMarks(tx, session, by));
  }

  async takeToken(bucket: Bucket): Promise<number> {
    const { result, index } = await this.#takers.add([bucket]);
    return result[index];
  }

  peekToken(bucket: Bucket): Promise<number> {
    return this.#driver.read((tx) => peekToken(tx, bucket));
  }

  admit(call: GatedCall, options: AdmitOptions): Promise<Admission> {
    return this.#driver.write((tx) => admit(tx, call, options), { durable: true });
  }

  approvalInForce(key: string): Promise<Approval | undefined> {
    return this.#driver.read((tx) => query.approvalInForce(tx, key));
  }

  findApproval(ref: string): Promise<Approval | undefined> {
    return this.#driver.read((tx) => query.findApproval(tx, ref));
  }

  approvalStatus(ref: string): Promise<ApprovalStatus | undefined> {
    return this.#driver.read((tx) => query.approvalStatus(tx, ref));
  }

  pendingApprovals(): Promise<Approval[]> {
    return this.#driver.read((tx) => query.pendingApprovals(tx));
  }

  recentApprovals(since: number): Promise<ApprovalStatus[]> {
    return this.#driver.read((tx) => query.recentApprovals(tx, since));
  }

  standingApprovals(call?: StandingScope): Promise<StandingApproval[]> {
    return this.#driver.read((tx) => query.standingApprovals(tx, call));
  }

  markHeld(ref: string, forMs: number): Promise<void> {
    return this.#driver.write((tx) => markHeld(tx, ref, forMs), { standsAlone: true });
  }

  isAtPendingLimit(owner: string): Promise<boolean> {
    return this.#driver.read((tx) => query.isAtPendingLimit(tx, owner));
  }

  decide(ref: string, ruling: Ruling): Promise<ApprovalStatus> {
    return this.#driver.write((tx) => decide(tx, ref, ruling), { durable: true });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#rows.settled();
    await this.#driver[Symbol.asyncDispose]();
  }
}
