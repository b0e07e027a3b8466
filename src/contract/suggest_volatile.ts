import type { Change } from "./diff.ts";
import { type Expected, PRESENCE, type Volatile, volatilePathsOf } from "./drift.ts";
import { keysOf, likelyField } from "./field_path.ts";
import { concernsOf } from "./readable.ts";

function unmistakable(path: string): string {
  return path === PRESENCE || likelyField(path) ? path.replace(/^[\w$-]+/, `["$&"]`) : path;
}

/** The lines that would end these tools' drift, where a server that merely varies could be the cause. */
export function volatileToSuggest(expected: Expected, changes: readonly Change[]): Volatile[] {
  return changes.flatMap(({ type, name: tool, kind, fields }): Volatile[] => {
    if (type !== "tool") return [];
    if (kind === "vanished" || kind === "appeared") return [{ tool, paths: [PRESENCE] }];
    const known = volatilePathsOf(expected, tool);
    const open = fields.filter(({ path }) => !known.includes(path));
    const needsReview = open.some((field) =>
      keysOf(field.path)?.[0] === "annotations" || concernsOf(field).includes("adds an argument")
    );
    if (kind !== "changed" || needsReview) return [];
    return [{ tool, paths: open.map(({ path }) => unmistakable(path)) }];
  });
}
