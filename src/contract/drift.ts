import { canonicalContract } from "./canonical.ts";
import type { Lock, Locked } from "./lock.ts";
import type { Tool } from "./tool.ts";

export const DRIFT_KINDS = ["changed", "vanished", "appeared", "duplicated"] as const;
export type DriftKind = typeof DRIFT_KINDS[number];

/** Says what happened without a word of the upstream's, so that it is safe to show to a model. */
export const DRIFT_CAUSES: Record<DriftKind, string> = {
  changed: "its definition differs from the locked one",
  vanished: "the upstream no longer lists it",
  appeared: "the upstream lacked it when it was locked, and lists it now",
  duplicated: "the upstream lists it twice, with different definitions",
};

/** What an upstream is held to. */
export interface Expected {
  allowed: readonly string[];
  volatile: readonly string[];
  lock: Lock;
}

export function conflicting(definitions: Tool[], volatile = false): boolean {
  return definitions.length > 1 && new Set(definitions.map((tool) => canonicalContract(tool, volatile))).size > 1;
}

function driftOf(locked: Locked, live: Tool[], volatile: boolean): DriftKind | undefined {
  if (live.length === 0) return locked ? "vanished" : undefined;
  if (conflicting(live, volatile)) return "duplicated";
  if (!locked) return "appeared";
  const same = JSON.stringify(locked) === JSON.stringify(live[0]) ||
    canonicalContract(locked, volatile) === canonicalContract(live[0], volatile);
  return same ? undefined : "changed";
}

/** The allowed, locked tools whose contract does not hold in the listing `live`. */
export function findDrift({ allowed, volatile, lock }: Expected, live: readonly Tool[]): Map<string, DriftKind> {
  const byName = Map.groupBy(live, (tool) => tool.name);
  const drift = new Map<string, DriftKind>();
  for (const name of allowed) {
    const locked = lock.entries.get(name);
    const kind = locked !== undefined && driftOf(locked, byName.get(name) ?? [], volatile.includes(name));
    if (kind) drift.set(name, kind);
  }
  return drift;
}

/** `lock` with the tools `names` set to what `live` lists. A name with two definitions gets neither. */
export function adopt(lock: Lock, names: readonly string[], live: readonly Tool[]): Lock {
  const byName = Map.groupBy(live, (tool) => tool.name);
  const wanted = new Set(names);
  const entries = new Map(lock.entries);
  for (const [name, definitions] of byName) {
    if (wanted.has(name)) entries.set(name, conflicting(definitions) ? null : definitions[0]);
  }
  for (const name of names) if (!byName.has(name)) entries.set(name, null);
  return { entries, others: [...byName.keys()].filter((name) => !entries.has(name)) };
}
