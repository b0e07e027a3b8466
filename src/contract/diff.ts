import { isObject, member, parseJson } from "../wire/json.ts";
import { canonicalContract } from "./canonical.ts";
import { conflicting, DRIFT_CAUSES, type DriftKind, type Expected, findDrift } from "./drift.ts";
import { unlocked } from "./lock.ts";
import type { Tool } from "./tool.ts";

/** One field that differs. A side that lacks the field is undefined. */
export interface FieldChange {
  path: string;
  locked?: unknown;
  live?: unknown;
}

export interface ToolChange {
  tool: string;
  /** `unlocked` is an allowed tool with no entry yet, which is not drift. */
  kind: DriftKind | "unlocked";
  fields: FieldChange[];
}

export interface Comparison {
  changes: ToolChange[];
  /** Tools that the upstream has gained and the guardfile does not allow. */
  newTools: string[];
}

export function causeOf({ kind, fields }: ToolChange): string {
  if (kind !== "unlocked") return DRIFT_CAUSES[kind];
  // A listed tool has at least its name for a field.
  return fields.length > 0 ? "not locked yet" : "not locked yet, and the upstream has no such tool; check its can line";
}

function fieldChanges(locked: unknown, live: unknown, path: string): FieldChange[] {
  if (!isObject(locked) || !isObject(live)) {
    return JSON.stringify(locked) === JSON.stringify(live) ? [] : [{ path, locked, live }];
  }
  return [...new Set([...Object.keys(locked), ...Object.keys(live)])].flatMap((key) => {
    const step = /^[\w$-]+$/.test(key) ? `${path && "."}${key}` : `[${JSON.stringify(key)}]`;
    return fieldChanges(member(locked, key), member(live, key), path + step);
  });
}

/** Compares canonical forms, so that whatever is not drift is not shown. */
export function diffContracts(locked: Tool | null | undefined, live: Tool | undefined): FieldChange[] {
  const canonical = (tool: Tool | null | undefined): unknown => tool ? parseJson(canonicalContract(tool)) : {};
  return fieldChanges(canonical(locked), canonical(live), "");
}

export function compare(expected: Expected, live: readonly Tool[]): Comparison {
  const { allowed, lock } = expected;
  const byName = Map.groupBy(live, (tool) => tool.name);
  const kinds: [string, ToolChange["kind"]][] = [...findDrift(expected, live)];
  for (const tool of unlocked(lock, allowed)) {
    kinds.push([tool, conflicting(byName.get(tool) ?? []) ? "duplicated" : "unlocked"]);
  }
  const known = new Set([...allowed, ...lock.others, ...lock.entries.keys()]);
  return {
    changes: kinds.map(([tool, kind]) => ({
      tool,
      kind,
      fields: (byName.get(tool) ?? []).flatMap((definition) => diffContracts(lock.entries.get(tool), definition)),
    })),
    newTools: [...byName.keys()].filter((name) => !known.has(name)).sort(),
  };
}
