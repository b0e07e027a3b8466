// Decides what a sandboxed server sees of the file system.
import { WeirError } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files.ts";
import type { Sandbox } from "../../guardfile/types.ts";
import type { OwnFiles } from "./own_files.ts";
import { ancestorsOf, isWithin, realPathOf } from "./paths.ts";

/** It holds for all that is under `path`, down to the next rule. */
export interface PathRule {
  path: string;
  access: "read" | "write" | "hide";
}

export interface FileView {
  /** Real paths, outermost first. A hidden one need not exist. */
  rules: PathRule[];
  /** Paths that were given by way of a link, with their real ones. */
  links: Map<string, string>;
}

export function accessOf(rules: readonly PathRule[], path: string): PathRule["access"] {
  return rules.findLast((rule) => isWithin(path, rule.path))?.access ?? "hide";
}

function outermostFirst(rules: PathRule[]): PathRule[] {
  return rules.toSorted((a, b) => a.path.length - b.path.length);
}

/** `needed` is the system and the server's program, which it may read. */
export function fileViewOf({ read, write, hide }: Sandbox, needed: readonly string[], own: OwnFiles): FileView {
  const forbidden = own.always.map(realPathOf);
  const writable = write.map(realPathOf);
  // The server could have made such a link itself, to be given its target at the next start.
  const isPlanted = (path: string): boolean =>
    ancestorsOf(path).map(realPathOf).some((folder) =>
      writable.includes(folder) && !isWithin(realPathOf(path), folder)
    );
  const isUsable = (path: string): boolean =>
    statIfPresent(path) !== undefined && !forbidden.some((each) => isWithin(realPathOf(path), each));
  for (const path of [...read, ...write]) {
    if (isPlanted(path)) {
      throw new WeirError(`its sandbox names ${path}, a link in a folder that it may write to; name the link's target`);
    }
    const isCovered = writable.some((folder) => folder !== realPathOf(path) && isWithin(realPathOf(path), folder));
    if (write.includes(path) && !statIfPresent(path) && !isCovered) {
      throw new WeirError(`its sandbox may write to ${path}, which does not exist; create it`);
    }
  }
  const rulesFor = (paths: readonly string[], access: PathRule["access"]): PathRule[] =>
    paths.map((path) => ({ path: realPathOf(path), access }));
  // Of two rules for one path, the later holds.
  const named = outermostFirst([
    ...rulesFor(own.unlessNamed, "hide").filter(({ path }) => path !== "/"),
    ...rulesFor(read.filter(isUsable), "read"),
    ...rulesFor(write.filter(isUsable), "write"),
    ...rulesFor([...hide, ...forbidden], "hide"),
  ]);
  const hidden = hide.map(realPathOf);
  const program = needed.filter((path) => isUsable(path) && !isPlanted(path))
    .filter((path) => !hidden.some((each) => isWithin(realPathOf(path), each)));
  const unseen = rulesFor(program, "read").filter(({ path }) => accessOf(named, path) === "hide");
  const byPath = new Map([...named, ...unseen].map((rule) => [rule.path, rule]));
  const rules: PathRule[] = [];
  for (const rule of outermostFirst([...byPath.values()])) {
    if (accessOf(rules, rule.path) !== rule.access) rules.push(rule);
  }
  const given = [...program, ...read.filter(isUsable), ...write.filter(isUsable)];
  return {
    rules,
    links: new Map(given.map((path) => [path, realPathOf(path)] as const).filter(([path, real]) => path !== real)),
  };
}

/** Changes when a hidden path is created or replaced, as an editor's save does. On Linux it would then be in view. */
export function hiddenStamp({ rules }: FileView): string {
  return rules.filter(({ access }) => access === "hide").map(({ path }) => statIfPresent(path)?.ino).join();
}
