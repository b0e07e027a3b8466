import { DatabaseSync, type StatementSync } from "node:sqlite";
import { delay } from "../../base/async.ts";
import { type Clock, SYSTEM_CLOCK } from "../../base/clock.ts";
import { messageOf, WeirError } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files.ts";
import { statePath } from "../../base/folders.ts";
import { openStateFile } from "../../base/state_files.ts";
import { MIGRATIONS } from "./schema.ts";

/** SQLite's own wait stalls every session, so it is short; the longer wait yields in between. */
const BUSY_SLICE_MS = 20;
const BUSY_WAIT_MS = 5000;

const BUSY = 5;
const DAMAGED = "is damaged; stop weir, and move it aside with its -wal and -shm files to start a new one";
const ADVICE: Record<number, string> = {
  [BUSY]: "is locked by another process; end that process and try again",
  8: "is read-only; make it writable",
  10: "cannot be written, and the disk may be full; free some space",
  11: DAMAGED,
  13: "cannot be written, because the disk is full; free some space",
  14: "cannot be opened; check that it is a file, and that you may write to it and its folder",
  26: DAMAGED,
};

function codeOf(error: unknown): number {
  return ((error as { errcode?: number }).errcode ?? 0) & 0xff;
}

/** Undefined when there is no such file. One that cannot be looked at is an error, and not an empty log. */
function identityOf(path: string): string | undefined {
  try {
    const { dev, ino } = Deno.statSync(path);
    return `${dev}:${ino}`;
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

export interface TransactionOptions {
  /** Survive a power cut as well as a kill, at the cost of a flush. Default: false. */
  durable?: boolean;
}

/** The state database, shared by all of the user's weir processes. It opens on first use and is never replaced. */
export class Database {
  #db: DatabaseSync | undefined;
  #identity: string | undefined;
  #statements = new Map<string, StatementSync>();

  constructor(private file?: string, readonly clock: Clock = SYSTEM_CLOCK) {}

  get path(): string {
    return this.file ??= statePath("weir.db");
  }

  /** A prepared statement, for use inside {@link read} or {@link write}. */
  sql(text: string): StatementSync {
    return this.#statements.getOrInsertComputed(text, () => this.#db!.prepare(text));
  }

  /** Runs `work` on one snapshot. A missing or empty file reads as an empty database, and is left as it is. */
  read<T>(work: () => T): Promise<T> {
    return this.#retrying(() => {
      const isEmpty = !this.#db && statIfPresent(this.path)?.size === 0;
      const isStandIn = isEmpty || !this.#connect();
      if (isStandIn) this.#open(":memory:");
      try {
        return this.#transaction("BEGIN", work);
      } finally {
        if (isStandIn) this[Symbol.dispose]();
      }
    });
  }

  /** Runs `work` as the only writer, all or nothing. It may be run again after a rollback. */
  write<T>(work: () => T, { durable = false }: TransactionOptions = {}): Promise<T> {
    return this.#retrying(() => {
      while (!this.#connect()) openStateFile(this.path).close();
      if (durable) this.#execute("PRAGMA synchronous = FULL");
      try {
        return this.#transaction("BEGIN IMMEDIATE", work);
      } finally {
        if (durable) this.#execute("PRAGMA synchronous = NORMAL");
      }
    });
  }

  [Symbol.dispose](): void {
    this.#db?.close();
    this.#db = undefined;
    this.#statements.clear();
  }

  async #retrying<T>(attempt: () => T): Promise<T> {
    for (const deadline = Date.now() + BUSY_WAIT_MS;; await delay(BUSY_SLICE_MS * Math.random())) {
      try {
        return attempt();
      } catch (error) {
        if (error instanceof WeirError) throw error;
        if (codeOf(error) === BUSY && Date.now() < deadline) continue;
        const advice = ADVICE[codeOf(error)] ?? `cannot be used: ${messageOf(error)}`;
        throw new WeirError(`the state database ${this.path} ${advice}`, { cause: error });
      }
    }
  }

  #transaction<T>(begin: string, work: () => T): T {
    this.sql(begin).run();
    try {
      // A newer weir may migrate the file while this one runs.
      this.#version();
      const result = work();
      this.sql("COMMIT").run();
      return result;
    } catch (error) {
      if (this.#db!.isTransaction) this.#execute("ROLLBACK");
      throw error;
    }
  }

  /** Runs statements that each end their line. Deno's `exec` drops the error code, by which a busy file is told. */
  #execute(script: string): void {
    for (const statement of script.trim().split(";\n")) this.#db!.prepare(statement).all();
  }

  #version(): number {
    const version = this.sql("PRAGMA user_version").get()!.user_version as number;
    if (version <= MIGRATIONS.length) return version;
    throw new WeirError(`the state database ${this.path} is of version ${version}, newer than this weir; upgrade weir`);
  }

  /** Tells whether there is a file. Rows must not go on into one that was removed or moved aside since it was opened. */
  #connect(): boolean {
    const identity = identityOf(this.path);
    if (identity !== this.#identity) this[Symbol.dispose]();
    this.#identity = identity;
    if (identity && !this.#db) this.#open(this.path);
    return identity !== undefined;
  }

  #open(location: string): void {
    this.#db = new DatabaseSync(location);
    try {
      this.#execute(`PRAGMA busy_timeout = ${BUSY_SLICE_MS}`);
      const outdated = this.#version() < MIGRATIONS.length;
      // Lets a prune give the space back. It takes effect only on a file that is still empty.
      if (outdated) this.#execute("PRAGMA auto_vacuum = INCREMENTAL");
      this.#execute("PRAGMA journal_mode = WAL");
      this.#execute("PRAGMA synchronous = NORMAL");
      if (!outdated) return;
      this.#transaction("BEGIN IMMEDIATE", () => {
        for (const migration of MIGRATIONS.slice(this.#version())) this.#execute(migration);
        this.#execute(`PRAGMA user_version = ${MIGRATIONS.length}`);
      });
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }
}
