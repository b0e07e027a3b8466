import type { SessionMark } from "./store.ts";

/** The call that set a mark. */
export type EarlierCall = Pick<SessionMark, "label" | "seq" | "tool" | "at">;

/** Such as `after web__fetch (untrusted, row 12)`. Undefined when there are none. */
export function earlierCallsText(calls: readonly EarlierCall[] = []): string | undefined {
  if (calls.length === 0) return undefined;
  return `after ${
    calls.map(({ tool, label, seq }) => `${tool} (${label}${seq > 0 ? `, row ${seq}` : ""})`).join(" and ")
  }`;
}
