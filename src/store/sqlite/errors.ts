import { messageOf, WeirError } from "../../base/errors.ts";

const BUSY = 5;
const IO_ERROR = 10;
const FULL = 13;
const DAMAGED = "is damaged; stop weir, and move it aside with its -wal and -shm files to start a new one";
const ADVICE: Record<number, string> = {
  [BUSY]: "is locked by another process; end that process and try again",
  8: "is read-only; make it writable",
  [IO_ERROR]: "cannot be written, and the disk may be full; free some space",
  11: DAMAGED,
  [FULL]: "cannot be written, because the disk is full; free some space",
  14: "cannot be opened; check that it is a file, and that you may write to it and its folder",
  26: DAMAGED,
};

function codeOf(error: unknown): number {
  const original = error instanceof WeirError ? error.cause : error;
  return ((original as { errcode?: number } | undefined)?.errcode ?? 0) & 0xff;
}

export function isBusy(error: unknown): boolean {
  return codeOf(error) === BUSY;
}

export function mayBeFull(error: unknown): boolean {
  return [FULL, IO_ERROR].includes(codeOf(error));
}

/** An error of SQLite's as one that tells a person what to do. */
export function explained(error: unknown, path: string): WeirError {
  if (error instanceof WeirError) return error;
  const advice = ADVICE[codeOf(error)] ?? `cannot be used: ${messageOf(error)}`;
  return new WeirError(`the state database ${path} ${advice}`, { cause: error });
}
