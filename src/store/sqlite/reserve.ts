// Disk space that is set aside for `audit prune`, since SQLite needs some in order to remove rows.
import { statIfPresent } from "../../base/files.ts";
import { MIB } from "../../base/limits.ts";
import type { Database } from "./database.ts";

/** A little more than a full write-ahead log, which must be copied into the database before it can be emptied. */
const RESERVE_BYTES = 5 * MIB;
/** Pruning a smaller log would not free enough to matter. */
const WORTHWHILE_FROM_BYTES = 2 * MIB;

export function releaseReserve({ path }: Database): void {
  try {
    Deno.removeSync(`${path}-reserve`);
  } catch {
    // There is none.
  }
}

/** Tells whether the log is long enough to need a reserve. */
export function keepReserve(db: Database): boolean {
  if (db.bytes < WORTHWHILE_FROM_BYTES) return false;
  const path = `${db.path}-reserve`;
  try {
    if (statIfPresent(path)?.size !== RESERVE_BYTES) {
      Deno.writeFileSync(path, new Uint8Array(RESERVE_BYTES), { mode: 0o600 });
    }
  } catch {
    // What little space is left is better spent on rows.
    releaseReserve(db);
  }
  return true;
}
