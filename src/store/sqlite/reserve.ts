// Disk space that is set aside for `audit prune`, since SQLite needs some in order to remove rows.
import { statIfPresent } from "../../base/files.ts";
import { MIB } from "../../base/limits.ts";
import type { Database } from "./database.ts";

/** A little more than a full write-ahead log, which must be copied into the database before it can be emptied. */
const RESERVE_BYTES = 5 * MIB;
/** Enough beside a write-ahead log that is kept short. */
const SMALL_RESERVE_BYTES = MIB / 2;
/** Pruning a smaller log would not free enough to matter. */
const WORTHWHILE_FROM_BYTES = MIB / 2;

export function releaseReserve({ path }: Database): void {
  try {
    Deno.removeSync(`${path}-reserve`);
  } catch {
    // There is none.
  }
}

export function needsReserve(db: Database): boolean {
  return db.bytes >= WORTHWHILE_FROM_BYTES;
}

function setAside(db: Database, bytes: number): boolean {
  const path = `${db.path}-reserve`;
  try {
    if (statIfPresent(path)?.size !== bytes) Deno.writeFileSync(path, new Uint8Array(bytes), { mode: 0o600 });
    return true;
  } catch {
    releaseReserve(db);
    return false;
  }
}

export function keepReserve(db: Database): void {
  if (!needsReserve(db) || setAside(db, RESERVE_BYTES)) return;
  db.keepWalShort();
  setAside(db, SMALL_RESERVE_BYTES);
}
