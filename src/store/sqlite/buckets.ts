// Rate limits. Each function runs inside the caller's transaction.
import { type Bucket, type BucketLevel, tokensAt, waitForToken } from "../bucket.ts";
import type { Database } from "./database.ts";

function levelOf(db: Database, { id }: Bucket): BucketLevel | undefined {
  return db.sql("SELECT tokens, updated_at AS at FROM buckets WHERE upstream = ?").get(id) as BucketLevel | undefined;
}

export function peekToken(db: Database, bucket: Bucket): number {
  return waitForToken(tokensAt(db.clock.now(), bucket.limit, levelOf(db, bucket)), bucket.limit);
}

/** With a `count` of 0 it takes nothing, but still brings a level from the future back to the present. */
export function takeToken(db: Database, bucket: Bucket, count: 0 | 1 = 1): number {
  const now = db.clock.now();
  const level = levelOf(db, bucket);
  const tokens = tokensAt(now, bucket.limit, level);
  const taken = tokens >= 1 ? count : 0;
  if (taken || (level && level.at > now)) {
    db.sql("INSERT OR REPLACE INTO buckets VALUES (?, ?, ?)").run(bucket.id, tokens - taken, now);
  }
  return waitForToken(tokens, bucket.limit);
}
