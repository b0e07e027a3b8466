// What the API gives the Audit tab.

/** How a forwarded call ended. `seq` is that of its `result` row. */
export interface ShownOutcome {
  seq: number;
  decision: string;
  ms: number;
  bytes: number;
  reason: string | null;
  /** The call was allowed, and then stopped before it left. */
  wasNotSent: boolean;
}

export interface ShownRow {
  seq: number;
  at: string;
  event: string;
  decision: string;
  session: string | null;
  user: string | null;
  app: string | null;
  tool: string | null;
  rule: string | null;
  ref: string | null;
  reason: string | null;
  args: string | null;
  hash: string;
  /** Of an allowed call, or of a `result` row itself. */
  outcome?: ShownOutcome;
}

export interface AuditPage {
  rows: ShownRow[];
  more: boolean;
  /** How many rows of the whole log fit the filter. */
  total: number;
  /** By event. */
  decisions: Record<string, readonly string[]>;
}

export type ShownChain =
  & { location: string }
  & ({ ok: true; rows: number; head: { seq: number; hash: string } } | { ok: false; seq: number; problem: string });
