import { type JsonObject, objectOrEmpty } from "../wire/json.ts";

/** A tool definition as its upstream gave it. Nothing but the name can be relied on. */
export interface Tool extends JsonObject {
  name: string;
}

export const HINTS = ["read-only", "mutating", "silent"] as const;
export type Hint = typeof HINTS[number];

/** Stands in a definition that weir would not keep, and says why. */
export const UNUSABLE = "weir/unusable";

/** `readOnlyHint` as three facts: true, false, and absent or not a boolean. */
export function hintOf(tool: Tool): Hint {
  const { readOnlyHint } = objectOrEmpty(tool.annotations);
  return readOnlyHint === true ? "read-only" : readOnlyHint === false ? "mutating" : "silent";
}
