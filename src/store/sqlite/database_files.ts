// Noticing that a database's files were removed or replaced while it was open. SQLite would write on into them.

export interface FileState {
  identity: string;
  size: number;
  modified: number | undefined;
}

/** A member is undefined when there is no such file. */
export type DatabaseFiles = Record<"main" | "wal" | "shm", FileState | undefined>;

/** A file that cannot be looked at is an error, and not an empty log. */
export function fileState(path: string): FileState | undefined {
  try {
    const { dev, ino, size, mtime } = Deno.statSync(path);
    return { identity: `${dev}:${ino}`, size, modified: mtime?.getTime() };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** `path` must not be a link, since SQLite keeps the other two files beside a link's target. */
export function databaseFiles(path: string): DatabaseFiles {
  return { main: fileState(path), wal: fileState(`${path}-wal`), shm: fileState(`${path}-shm`) };
}

export type FileChange =
  | "none"
  | "database-gone"
  /** Only open connections still have the latest commits, and nobody has written without them. */
  | "wal-gone"
  /** The files on disk have moved on, so what the open connection has must not be written to them. */
  | "out-of-step";

export function changeBetween(before: DatabaseFiles, now: DatabaseFiles): FileChange {
  const isSame = (file: keyof DatabaseFiles): boolean => before[file]?.identity === now[file]?.identity;
  if (!isSame("main")) return "database-gone";
  if (isSame("wal")) return isSame("shm") ? "none" : "out-of-step";
  const isUntouched = isSame("shm") || before.main?.modified === now.main?.modified;
  return isUntouched && !now.wal?.size ? "wal-gone" : "out-of-step";
}
