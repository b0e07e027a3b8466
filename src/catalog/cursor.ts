import type { JsonObject } from "../wire/json.ts";
import type { ListName, Tier2 } from "./tier2.ts";

export interface Page {
  items: JsonObject[];
  /** `items` as JSON. */
  text: string;
  nextCursor?: string;
}

export function encodeCursor(digest: string, offset: number): string {
  return new TextEncoder().encode(`1\0${digest}\0${offset}`).toBase64({ alphabet: "base64url", omitPadding: true });
}

/** The offset in a cursor that was made for `digest`; undefined for any other value. */
export function decodeCursor(cursor: unknown, digest: string): number | undefined {
  if (typeof cursor !== "string" || cursor.length > 200) return undefined;
  try {
    const text = new TextDecoder().decode(Uint8Array.fromBase64(cursor, { alphabet: "base64url" }));
    const offset = Number(text.split("\0")[2]);
    return Number.isSafeInteger(offset) && offset > 0 && encodeCursor(digest, offset) === cursor ? offset : undefined;
  } catch {
    return undefined;
  }
}

/** One page of a subject's list. Undefined when the cursor is stale, foreign or malformed. */
export async function pageOf(tier2: Tier2, cursor: unknown, list: ListName = "tools"): Promise<Page | undefined> {
  const paged = tier2.paged(list);
  const { items, pageSize } = paged;
  const start = cursor === undefined || cursor === null ? 0 : decodeCursor(cursor, await tier2.digest(list));
  if (start === undefined || (start > 0 && start >= items.length)) return undefined;
  const end = start + pageSize;
  return {
    items: items.slice(start, end),
    text: paged.pageText(start),
    nextCursor: end < items.length ? encodeCursor(await tier2.digest(list), end) : undefined,
  };
}
