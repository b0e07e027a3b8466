import { hashOf } from "../base/hash.ts";
import type { Guardfile, RateLimit } from "../guardfile/types.ts";
import type { Database } from "./sqlite/database.ts";

/** One upstream's tokens. Its methods run inside the caller's transaction. */
export class Bucket {
  readonly #id: string;

  constructor(private readonly db: Database, { name, endpoint }: Guardfile, readonly limit: RateLimit) {
    const target = endpoint.transport === "stdio" ? [endpoint.command, endpoint.args] : endpoint.url;
    // Copies of a guardfile share a bucket. One with a looser limit has its own, or it would refill the stricter one's.
    this.#id = hashOf(JSON.stringify([name, target, limit.count, limit.perMs]));
  }

  /** The milliseconds until there is a token, or 0. */
  peek(): number {
    return this.#waitFor(this.#tokens(Date.now()));
  }

  /** Like {@link peek}, and takes the token if there is one. */
  take(): number {
    const now = Date.now();
    const tokens = this.#tokens(now);
    if (tokens >= 1) this.db.sql("INSERT OR REPLACE INTO buckets VALUES (?, ?, ?)").run(this.#id, tokens - 1, now);
    return this.#waitFor(tokens);
  }

  #tokens(now: number): number {
    const { count, perMs } = this.limit;
    const row = this.db.sql("SELECT tokens, updated_at FROM buckets WHERE upstream = ?").get(this.#id) as
      | { tokens: number; updated_at: number }
      | undefined;
    return row ? Math.min(count, row.tokens + Math.max(0, now - row.updated_at) * count / perMs) : count;
  }

  #waitFor(tokens: number): number {
    return Math.max(0, Math.ceil((1 - tokens) * this.limit.perMs / this.limit.count));
  }
}

export function bucketOf(db: Database, guardfile: Guardfile): Bucket | undefined {
  return guardfile.rateLimit && new Bucket(db, guardfile, guardfile.rateLimit);
}
