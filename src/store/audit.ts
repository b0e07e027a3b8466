import { hashOf } from "../base/hash.ts";
import { cutToBytes } from "../base/text.ts";
import { DRIFT_KINDS } from "../contract/drift.ts";
import type { Database } from "./sqlite/database.ts";

export const MAX_KEPT_BYTES = 8 * 1024;
/** What the first row is chained to. */
export const GENESIS = "0".repeat(64);

const CALL_REFUSALS = [
  "unknown",
  "unbound",
  "hidden",
  "drifted",
  "unavailable",
  "invalid",
  "denied",
  "withheld",
] as const;
/** Why a call was refused, as far as the files alone decide that. */
export type RefusalKind = typeof CALL_REFUSALS[number];

/** Each kind of event, with the decisions that it can record. */
export const DECISIONS = {
  call: ["allowed", ...CALL_REFUSALS, "unjustified", "throttled", "pending"],
  approval: ["requested", "approved", "denied", "used", "revoked"],
  result: ["ok", "error", "failed", "cancelled"],
  auth: ["refused"],
  drift: [...DRIFT_KINDS, "reverted"],
  accept: [...DRIFT_KINDS, "unlocked"],
  prune: ["pruned"],
} as const;

export interface AuditEvent {
  event: keyof typeof DECISIONS;
  decision: typeof DECISIONS[keyof typeof DECISIONS][number];
  session?: string | null;
  user?: string | null;
  app?: string | null;
  /** A tool's full name, or the name that was asked for when there is no such tool. */
  tool?: string | null;
  rule?: string | null;
  /** An approval's reference. */
  ref?: string | null;
  reason?: string | null;
  /** JSON text with pinned values masked, within {@link MAX_KEPT_BYTES}. */
  args?: string | null;
}

export interface AuditRow extends Required<AuditEvent> {
  seq: number;
  at: string;
  hash: string;
}

/** A tool for a person to read. One that is served under its own name does not tell its app. */
export function toolWithApp({ app, tool }: { app: string | null; tool: string }): string {
  return app === null || tool.startsWith(`${app}__`) ? tool : `${tool} (${app})`;
}

/** A place in the chain. */
export interface ChainPosition {
  seq: number;
  hash: string;
}

export type ChainState =
  | { ok: true; rows: number; head: ChainPosition }
  /** `problem` is a phrase that names the row `seq`. */
  | { ok: false; seq: number; problem: string };

/** All that are given must hold. */
export interface AuditFilter {
  event?: string;
  exceptEvent?: string;
  decision?: string;
  session?: string;
  user?: string;
  app?: string;
  /** A glob, in which `*` is the only wildcard. */
  tool?: string;
  /** Part of a tool's name, in either case. */
  toolContains?: string;
  rule?: string;
  ref?: string;
  /** Milliseconds since the epoch, inclusive. */
  since?: number;
  /** Milliseconds since the epoch, exclusive. */
  before?: number;
  /** Only rows with a higher `seq`. */
  after?: number;
  /** Only rows with a lower `seq`. */
  below?: number;
}

export const FIELDS = ["event", "decision", "session", "user", "app", "tool", "rule", "ref", "reason", "args"] as const;
const INSERT = `INSERT INTO audit (seq, at, ${FIELDS}, hash) VALUES (?, ?, ${FIELDS.map(() => "?")}, ?)`;

function chain(previous: string, values: unknown[]): string {
  return hashOf(previous + JSON.stringify(values));
}

/** The hash that `row` must have if it follows a row whose hash is `previous`. */
export function expectedHash(previous: string, row: AuditRow): string {
  return chain(previous, [row.seq, row.at, ...FIELDS.map((field) => row[field])]);
}

/** Text as SQLite will give it back, so that the hash still fits then. */
export function storable(text: string): string {
  return text.toWellFormed().replaceAll("\0", "\ufffd");
}

/** The number of the last row that was ever written, and the hash of the last one that is there. */
export function chainHead(db: Database): ChainPosition {
  return db.sql(`SELECT
    coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'audit'), 0) AS seq,
    coalesce((SELECT hash FROM audit ORDER BY seq DESC LIMIT 1), '${GENESIS}') AS hash`)
    .get() as unknown as ChainPosition;
}

/** Appends rows inside the caller's write transaction, and gives the `seq` of the first. */
export function appendAudit(db: Database, events: readonly AuditEvent[], now = db.clock.now()): number {
  let { seq, hash } = chainHead(db);
  const at = new Date(now).toISOString();
  for (const event of events) {
    const texts = FIELDS.map((field) => event[field] ? storable(cutToBytes(event[field], MAX_KEPT_BYTES)) : null);
    const values = [++seq, at, ...texts];
    hash = chain(hash, values);
    db.sql(INSERT).run(...values, hash);
  }
  return seq - events.length + 1;
}
