// The arithmetic of a token bucket.
import { hashOf } from "../base/hash.ts";
import type { Guardfile, RateLimit } from "../guardfile/types.ts";

export interface Bucket {
  id: string;
  limit: RateLimit;
}

/** What a bucket held at one moment. */
export interface BucketLevel {
  tokens: number;
  at: number;
}

/** The bucket of an upstream that has a rate limit. `owner` counts only if that is `per="user"`. */
export function bucketOf({ name, endpoint, rateLimit: limit }: Guardfile, owner = ""): Bucket | undefined {
  if (!limit) return undefined;
  const target = endpoint.transport === "stdio" ? [endpoint.command, endpoint.args] : endpoint.url;
  // Copies of a guardfile share a bucket. One with a looser limit has its own, or it would refill the stricter one's.
  return {
    id: hashOf(JSON.stringify([name, target, limit.count, limit.perMs, ...limit.perUser ? [owner] : []])),
    limit,
  };
}

/** A level from the future was stored before the clock was set back. That jump refills as a jump forward would. */
export function tokensAt(now: number, { count, perMs }: RateLimit, level: BucketLevel | undefined): number {
  return level ? Math.min(count, level.tokens + Math.abs(now - level.at) * count / perMs) : count;
}

/** The milliseconds until `tokens` have grown to one. */
export function waitForToken(tokens: number, { count, perMs }: RateLimit): number {
  return Math.max(0, Math.ceil((1 - tokens) * perMs / count));
}
