import { delay } from "../src/base/async.ts";
import { type DriftKind, type Expected, findDrift } from "../src/contract/drift.ts";
import { EMPTY_LOCK } from "../src/contract/lock.ts";
import type { Listing, Tool } from "../src/contract/tool.ts";
import { UpstreamError } from "../src/connection/link.ts";

/** An upstream that announces changes without end is listed no more often than this. */
const ANNOUNCED_CHECK_MS = 250;

export interface Check {
  startedAt: number;
  expected: Expected;
  listing: Listing;
  drift: Map<string, DriftKind>;
}

export interface ContractCheckerOptions {
  list(): Promise<Listing>;
  report(check: Check): void;
}

export class DriftError extends UpstreamError {
  constructor(readonly kind: DriftKind) {
    super("its contract has drifted", { unseen: true });
  }
}

/** Holds an upstream to its lock: no call passes unless a recent listing shows that its contract stands. */
export class ContractChecker {
  #expected: Expected = { allowed: [], volatile: [], lock: EMPTY_LOCK };
  #allowed = new Set<string>();
  #recheckMs = 0;
  /** A check that started before this moment says nothing about the present. */
  #staleBefore = 0;
  #last: Check | undefined;
  #running: Promise<unknown> | undefined;
  #watching = false;

  constructor(private readonly duties: ContractCheckerOptions) {}

  expect(expected: Expected, recheckMs: number): void {
    this.#expected = expected;
    this.#allowed = new Set(expected.allowed);
    this.#recheckMs = recheckMs;
    this.#last = undefined;
    this.changed();
  }

  /** The upstream may be different now. Calls wait for a new check, and one is made even if none comes. */
  changed(): void {
    this.#staleBefore = performance.now();
    if (!this.#watching && this.#expected.allowed.length > 0) this.#watch();
  }

  /** A check against the current lock that started at `since` or later. Concurrent callers share one. */
  async check(since: number): Promise<Check> {
    while (!this.#last || this.#last.startedAt < since) await (this.#running ??= this.#run());
    return this.#last;
  }

  /** Resolves once a check is recent enough for a call that comes now. Undefined if the last one is. */
  refresh(): Promise<unknown> | undefined {
    const since = Math.max(performance.now() - this.#recheckMs, this.#staleBefore);
    if (this.#last && this.#last.startedAt >= since) return undefined;
    return this.check(since).then(() => this.check(this.#staleBefore));
  }

  /** The locked contract of a tool that the last check passed. Undefined if the lock has changed since. */
  contractOf(tool: string): Tool | undefined {
    const check = this.#last;
    if (!check) return undefined;
    const drift = check.drift.get(tool);
    if (drift) throw new DriftError(drift);
    const contract = this.#allowed.has(tool) &&
      this.#expected.lock.entries.get(tool);
    if (!contract) throw new UpstreamError("the tool is not allowed, or not locked", { unseen: true });
    return contract;
  }

  async #run(): Promise<void> {
    const [startedAt, expected] = [performance.now(), this.#expected];
    try {
      const listing = await this.duties.list();
      if (expected !== this.#expected) return;
      this.#last = { startedAt, expected, listing, drift: findDrift(expected, listing.tools) };
      this.duties.report(this.#last);
    } finally {
      this.#running = undefined;
    }
  }

  async #watch(): Promise<void> {
    this.#watching = true;
    for (let seen = -1; seen < this.#staleBefore; await delay(ANNOUNCED_CHECK_MS)) {
      // A check that fails leaves the last one stale, so the next call tries again and reports it.
      await this.check(seen = this.#staleBefore).catch(() => {});
    }
    this.#watching = false;
  }
}
