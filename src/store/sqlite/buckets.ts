// Rate limits. Each function runs inside the caller's transaction.
import { type Bucket, type BucketLevel, tokensAt, waitForToken } from "../bucket.ts";
import type { Database } from "./database.ts";

function tokensOf(db: Database, { id, limit }: Bucket, now: number): number {
  const level = db.sql("SELECT tokens, updated_at AS at FROM buckets WHERE upstream = ?").get(id);
  return tokensAt(now, limit, level as BucketLevel | undefined);
}

export function peekToken(db: Database, bucket: Bucket): number {
  return waitForToken(tokensOf(db, bucket, db.clock.now()), bucket.limit);
}

export function takeToken(db: Database, bucket: Bucket): number {
  const now = db.clock.now();
  const tokens = tokensOf(db, bucket, now);
  if (tokens >= 1) db.sql("INSERT OR REPLACE INTO buckets VALUES (?, ?, ?)").run(bucket.id, tokens - 1, now);
  return waitForToken(tokens, bucket.limit);
}
