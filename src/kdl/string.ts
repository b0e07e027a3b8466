import { visible } from "../base/text.ts";

/** A quoted string that reads alike in KDL 1 and 2. */
export function kdlString(text: string): string {
  return `"${visible(text.toWellFormed().replace(/["\\]/g, "\\$&"))}"`;
}
