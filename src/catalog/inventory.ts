import { shellWord } from "../base/shell.ts";
import { compareText, quote } from "../base/text.ts";
import type { AppFiles, Setup } from "../config/setup.ts";
import { DRIFT_CAUSES, type DriftKind } from "../contract/drift.ts";
import { declaredArguments, withOptional } from "../contract/input_schema.ts";
import { definitionFault } from "../contract/listable.ts";
import { hintOf, type Tool } from "../contract/tool.ts";
import type { Guardfile } from "../guardfile/types.ts";
import type { Allowed, Entry, Fault, OwnTool } from "./entry.ts";
import { type Layout, MERGED } from "./layout.ts";
import { withheldStub } from "./native.ts";

/** An entry before it has its names. */
type Candidate = OwnTool & { fault?: undefined } | Allowed & { contract: Tool | undefined; fault: Fault | undefined };

/** Undefined for an upstream that has no guardfile. */
export function diffCommand(files: AppFiles, layout: Layout): string | undefined {
  return files.guardfile?.path && `weir diff ${shellWord(layout.diffTarget(files))}`;
}

export function driftReason(kind: DriftKind, files: AppFiles, layout: Layout): string {
  const command = diffCommand(files, layout);
  const next = command
    ? `review it with ${command}`
    : "restart weir to adopt it, or serve a guardfile, whose changes weir diff shows";
  return `${DRIFT_CAUSES[kind]}; ${next}`;
}

function faultOf(files: AppFiles, guardfile: Guardfile, tool: string, layout: Layout): Fault | undefined {
  if (files.state === "broken") return { kind: "out_of_service", reason: files.fault };
  if (!files.config.enabled) {
    return { kind: "out_of_service", reason: `its app is disabled; the user can run weir enable ${files.config.name}` };
  }
  const drifted = files.drift.get(tool);
  if (drifted) return { kind: "drifted", reason: driftReason(drifted, files, layout) };
  const contract = files.lock.entries.get(tool);
  if (contract === undefined) return { kind: "unlocked", reason: "its contract is not locked yet" };
  if (contract === null) return { kind: "absent", reason: "the upstream did not list it when it was locked" };
  const unusable = definitionFault(contract);
  if (unusable) return { kind: "invalid", reason: unusable };
  const pins = guardfile.pins.get(tool);
  if (!pins) return undefined;
  for (const argument of pins.keys()) {
    const { closed, byName } = declaredArguments(contract);
    if (closed && !byName.has(argument)) {
      return { kind: "invalid", reason: `its pin names ${quote(argument)}, an argument that it does not have` };
    }
  }
}

function candidatesOf(files: AppFiles, layout: Layout): Candidate[] {
  const { config: { name: app }, guardfile, lock } = files;
  if (!guardfile) return [];
  const found = guardfile.can.map((tool): Candidate => {
    const contract = lock.entries.get(tool) ?? undefined;
    return { source: "upstream", app, tool, guardfile, contract, fault: faultOf(files, guardfile, tool, layout) };
  });
  for (const [tool, withheld] of files.config.enabled ? guardfile.withhold : []) {
    found.push({ source: "withheld", app, tool, guardfile, withheld, contract: withheldStub(tool, withheld) });
  }
  return found;
}

function entryOf(candidate: Candidate, fullName: string, name: string): Entry {
  const { app, tool, guardfile, contract, fault } = candidate;
  const pins = guardfile?.pins.get(tool);
  const renamed = fault ? undefined : { ...contract, name };
  const definition = renamed && pins ? withOptional(renamed, [...pins.keys()]) : renamed;
  // A candidate without a fault has a contract, which the types cannot follow.
  return {
    name,
    fullName,
    native: app === null,
    hint: contract && hintOf(contract),
    definition,
    ...candidate,
  } as Entry;
}

/** Every tool that any session could be shown, in byte order of name. */
export function buildInventory(setup: Setup, layout: Layout = MERGED): Entry[] {
  const candidates = [...layout.apps(setup).flatMap((files) => candidatesOf(files, layout)), ...layout.ownTools(setup)];
  const { nativeApp } = setup.config.catalog;
  const named = candidates.map(({ app, tool }) => ({ tool, fullName: layout.fullName(app ?? nativeApp, tool) }));
  return layout.listedNames(named).map((name, index) => entryOf(candidates[index], named[index].fullName, name))
    .sort((a, b) => compareText(a.name, b.name));
}
