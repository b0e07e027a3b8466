// Reading the audit log.
import { type AuditFilter, type AuditRow, FIELDS } from "../audit.ts";
import type { Database } from "./database.ts";
import { CALL_OF_RESULT, IS_RESULT } from "./schema.ts";

export const BATCH_ROWS = 500;
export const SELECT_ROWS = `SELECT seq, at, ${FIELDS}, hash FROM audit`;

const EXACT = ["event", "decision", "session", "user", "app", "rule", "ref"] as const;

function conditionOf(filter: AuditFilter): { where: string; values: (string | number)[] } {
  const iso = (ms?: number): string | undefined => ms === undefined ? undefined : new Date(ms).toISOString();
  const tests = [
    ...EXACT.map((field) => [`${field} = ?`, filter[field]]),
    ["tool GLOB ?", filter.tool?.replace(/[?[]/g, "[$&]")],
    ["instr(lower(tool), lower(?))", filter.toolContains],
    ["event != ?", filter.exceptEvent],
    ["at >= ?", iso(filter.since)],
    ["at < ?", iso(filter.before)],
    ["seq > ?", filter.after],
    ["seq < ?", filter.below],
  ].filter(([, value]) => value !== undefined);
  return { where: tests.map(([test]) => test).join(" AND ") || "1", values: tests.map(([, value]) => value!) };
}

/** The newest `count` matching rows, newest first. */
export function newestRows(db: Database, filter: AuditFilter, count: number): Promise<AuditRow[]> {
  const { where, values } = conditionOf(filter);
  const query = `${SELECT_ROWS} WHERE ${where} ORDER BY seq DESC LIMIT ?`;
  return db.read(() => db.sql(query).all(...values, count) as unknown as AuditRow[]);
}

/**
 * The matching rows, or only the `last` so many, oldest first. No transaction stays open between two batches, so a slow
 * reader holds nobody up. Rows written after the first batch are left out.
 */
export async function* rowBatches(db: Database, filter: AuditFilter, last?: number): AsyncGenerator<AuditRow[]> {
  const { where, values } = conditionOf(filter);
  const newest = `SELECT seq FROM audit WHERE ${where} ORDER BY seq DESC LIMIT ?`;
  const span = await db.read(() =>
    last === undefined
      ? db.sql("SELECT (SELECT min(seq) FROM audit) AS first, (SELECT max(seq) FROM audit) AS last").get()!
      : db.sql(`SELECT min(seq) AS first, max(seq) AS last FROM (${newest})`).get(...values, last)!
  );
  const query = `${SELECT_ROWS} WHERE seq BETWEEN ? AND ? AND ${where} ORDER BY seq LIMIT ${BATCH_ROWS}`;
  for (let from = span.first;;) {
    const rows = await db.read(() => db.sql(query).all(from, span.last, ...values) as unknown as AuditRow[]);
    if (rows.length === 0) return;
    yield rows;
    from = rows.at(-1)!.seq + 1;
  }
}

export function countRows(db: Database, filter: AuditFilter): Promise<number> {
  const { where, values } = conditionOf(filter);
  return db.read(() => db.sql(`SELECT count(*) AS count FROM audit WHERE ${where}`).get(...values)!.count as number);
}

export function resultRows(db: Database, calls: readonly number[]): Promise<AuditRow[]> {
  const query = `${SELECT_ROWS} WHERE ${IS_RESULT} AND ${CALL_OF_RESULT} IN (SELECT value FROM json_each(?))`;
  return db.read(() => db.sql(query).all(JSON.stringify(calls)) as unknown as AuditRow[]);
}
