// What is wrong with files that parse. No I/O, and no secret is resolved.
import { likelyWord, suggest } from "../../base/suggest.ts";
import { quote } from "../../base/text.ts";
import type { Entry } from "../../catalog/entry.ts";
import { buildInventory } from "../../catalog/inventory.ts";
import { qualify } from "../../catalog/names.ts";
import { declaredArguments } from "../../contract/input_schema.ts";
import { definitionFault } from "../../contract/listable.ts";
import { GlobIndex, matchesGlob } from "../../policy/glob.ts";
import { appliesTo, canGovern, fitsHint } from "../../policy/match.ts";
import { inArgumentType } from "../../policy/pin_type.ts";
import { AGENCIES, ATTESTATIONS, type Rule, type Subject, SUBJECT_TYPES } from "../../policy/types.ts";
import type { Setup } from "../../config/setup.ts";

export interface Finding {
  /** Only an error fails the check. */
  level: "error" | "warning";
  /** Starts with the file, and the line where there is one. */
  message: string;
}

const error = (message: string): Finding => ({ level: "error", message });
const warning = (message: string): Finding => ({ level: "warning", message });

function nearMiss(word: string, known: string[]): string {
  const likely = likelyWord(word, known);
  return likely ? `did you mean ${quote(likely)}?` : "correct it or remove it";
}

/** Tries the subjects that fit `who` with the fewest roles, since a further role can only meet `unless`. */
function appliesToAnyone(rule: Rule): boolean {
  const users = rule.who?.user ?? [""];
  const roleSets = rule.who?.role?.map((role) => [role]) ?? [[]];
  const kinds = SUBJECT_TYPES.flatMap((type) =>
    AGENCIES.flatMap((agency) => ATTESTATIONS.map((attestation) => ({ type, agency, attestation })))
  );
  const fits = (subject: Subject): boolean => appliesTo(rule, subject);
  return users.some((user) => roleSets.some((roles) => kinds.some((kind) => fits({ user, roles, ...kind }))));
}

function* conditionFindings({ when }: Rule, matched: Entry[], about: string): Generator<Finding> {
  const declared = new Set(
    matched.flatMap(({ contract }) => contract ? [...declaredArguments(contract).byName.keys()] : []),
  );
  const unknown = matched.find(({ contract }) => !contract);
  for (const name of when?.reads.filter((name) => !declared.has(name)) ?? []) {
    const reads = `${about} reads the argument ${quote(name)}`;
    yield unknown
      ? warning(
        `${reads}, which cannot be checked until ${quote(unknown.fullName)} is locked; run weir accept ${unknown.app}`,
      )
      : error(`${reads}, which no tool that it matches declares; ${suggest(name, declared)}`);
  }
  for (const name of when?.needs.filter((name) => declared.has(name)) ?? []) {
    const lacking = matched.find(({ source, contract }) =>
      source === "upstream" && contract && !declaredArguments(contract).byName.has(name)
    );
    if (!lacking) continue;
    yield warning(
      `${about} reads the argument ${quote(name)}, which ${quote(lacking.fullName)} does not take, ` +
        "so its condition can fail there; narrow its tools, or test for it with has()",
    );
  }
}

/** The tools that each glob of the rules matches. */
function toolsByGlob(rules: Rule[], inventory: readonly Entry[]): Map<string, Entry[]> {
  const found = new Map<string, Entry[]>(rules.flatMap(({ tools }) => tools).map((glob) => [glob, []]));
  const index = new GlobIndex<Entry[]>();
  for (const [glob, entries] of found) index.add(glob, entries);
  for (const entry of inventory) for (const entries of index.find(entry.fullName)) entries.push(entry);
  return found;
}

function* ruleFindings({ config, apps }: Setup, inventory: readonly Entry[]): Generator<Finding> {
  const byGlob = toolsByGlob(config.rules, inventory);
  const names = inventory.map(({ fullName }) => fullName);
  const users = [...config.sessions.values()].map(({ subject }) => subject.user);
  const unread = apps.filter(({ guardfile }) => !guardfile).map((app) => qualify(app.config.name, ""));
  // A guardfile that does not load has its own finding, and what it would allow is unknown.
  const mayBeUnread = (glob: string): boolean => {
    const [start] = glob.split("*");
    return unread.some((prefix) => start.startsWith(prefix) || (start !== glob && prefix.startsWith(start)));
  };

  for (const rule of config.rules) {
    const about = `${rule.where}: rule ${quote(rule.name)}`;
    if (!appliesToAnyone(rule)) {
      yield error(`${about} can never match: its unless exempts everyone it applies to; narrow it`);
    }
    if (rule.when?.neverHolds) {
      yield error(`${about} can never match: its when is always false; correct it or remove it`);
    }
    for (const user of rule.who?.user?.filter((user) => !users.includes(user)) ?? []) {
      yield warning(`${about} names the user ${quote(user)}, whom no session has; ${nearMiss(user, users)}`);
    }
    const named = rule.tools.flatMap((glob) => byGlob.get(glob)!);
    const matched = named.filter((entry) => fitsHint(rule, entry));
    if (rule.effect === "allow" && !matched.some(({ native }) => native)) {
      const natives = quote(qualify(config.catalog.nativeApp, "*"));
      yield error(
        `${about} matches no native tool; allow is only for ${natives}, and a role's bind allows an app's tools`,
      );
    } else if (rule.tools.some(mayBeUnread)) {
      continue;
    } else if (named.length === 0) {
      yield error(`${about} matches nothing that the guardfiles allow; ${nearMiss(rule.tools[0], names)}`);
    } else if (matched.length === 0) {
      yield error(
        `${about} matches nothing: no tool that it names has the hint ${
          rule.hints!.join(" or ")
        }; correct it or remove it`,
      );
    } else if (!matched.some((entry) => canGovern(rule, entry))) {
      yield error(`${about} matches only the tools that ask for an approval, which are never gated; remove it`);
    } else {
      for (const glob of rule.tools.filter((glob) => byGlob.get(glob)!.length === 0)) {
        yield warning(`${about} names ${quote(glob)}, which no guardfile allows; ${nearMiss(glob, names)}`);
      }
      yield* conditionFindings(rule, matched, about);
    }
  }
}

function* bindingFindings({ config }: Setup, inventory: readonly Entry[]): Generator<Finding> {
  const byApp = Map.groupBy(inventory, ({ app }) => app);
  for (const { app, globs, where } of [...config.roles.values()].flat()) {
    const tools = byApp.get(app)?.map(({ tool }) => tool);
    if (!tools) continue;
    for (const glob of globs.filter((glob) => !tools.some((tool) => matchesGlob(glob, tool)))) {
      yield warning(`${where}: bind ${quote(glob)} matches no tool that ${app} allows; ${nearMiss(glob, tools)}`);
    }
  }
}

/** Why no call of a locked tool can get past its pins, if so. Only a literal's type is known before a call. */
export function pinFault({ guardfile, tool, contract, fault }: Entry): string | undefined {
  if (!contract || definitionFault(contract)) return undefined;
  if (fault?.kind === "invalid") return fault.reason;
  for (const [name, { provider, address }] of guardfile?.pins.get(tool) ?? []) {
    if (provider === "literal" && inArgumentType(address, contract, name) === undefined) {
      return `its pin of ${quote(name)} is not of that argument's type`;
    }
  }
}

/** A pin that cannot work is the file's fault, and an error. A bad or missing definition is the upstream's. */
export function* toolFindings(inventory: readonly Entry[]): Generator<Finding> {
  for (const entry of inventory) {
    if (entry.source !== "upstream") continue;
    const { guardfile, tool, fault } = entry;
    const hasPins = guardfile.pins.has(tool);
    if (!hasPins && !fault) continue;
    const about = `${guardfile.path ?? guardfile.name}: ${quote(tool)}`;
    const unfit = hasPins && pinFault(entry);
    if (unfit) {
      yield error(`${about} is not served: ${unfit}`);
    } else if (fault?.kind === "invalid" || fault?.kind === "absent") {
      yield warning(`${about} is not served: ${fault.reason}`);
    } else if (hasPins && fault?.kind === "unlocked") {
      yield warning(
        `${about} has a pin, which cannot be checked until it is locked; run weir accept ${guardfile.path}`,
      );
    }
  }
}

function* stubFindings({ apps }: Setup): Generator<Finding> {
  for (const { path, can, withhold } of apps.flatMap(({ guardfile }) => guardfile ?? [])) {
    for (const [tool, { alternative }] of withhold) {
      if (alternative === undefined || can.includes(alternative)) continue;
      const offer = `withhold ${quote(tool)} offers ${quote(alternative)}`;
      yield warning(`${path}: ${offer}, which no can allows; ${nearMiss(alternative, can)}`);
    }
  }
}

export function lintSetup(setup: Setup, inventory: readonly Entry[] = buildInventory(setup)): Finding[] {
  const findings = [
    ...setup.apps.flatMap(({ fault }) => fault ? [error(fault)] : []),
    ...toolFindings(inventory),
    ...stubFindings(setup),
    ...bindingFindings(setup, inventory),
    ...ruleFindings(setup, inventory),
  ];
  // Two apps may share a guardfile.
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}
