// The gates of a call that need no state. Real calls, `weir explain` and `approval_request` all pass through here.
import { hashOf } from "../base/hash.ts";
import { MAX_NESTING } from "../base/limits.ts";
import { quote } from "../base/text.ts";
import type { Entry } from "../catalog/entry.ts";
import { justificationField } from "../catalog/names.ts";
import type { View } from "../catalog/view.ts";
import { canonicalJson, contractHash } from "../contract/canonical.ts";
import { declaredArguments } from "../contract/input_schema.ts";
import type { Rule } from "../policy/types.ts";
import {
  applyRule,
  describeVerdict,
  listVerdict,
  type RuleResult,
  type Verdict,
  verdictOf,
} from "../policy/verdict.ts";
import type { RefusalKind } from "../store/audit.ts";
import { type JsonObject, member, nestsDeeperThan, without } from "../wire/json.ts";
import { applyPins, type Resolver } from "./stages/pins.ts";

const DEFAULT_CONFIRM_HOLD_MS = 45_000;

/** In the order in which a call meets them. */
export const GATES = ["name", "contract", "arguments", "pins", "policy"] as const;
export type Gate = typeof GATES[number];

/** What makes a call wait for a person. */
export interface Hold {
  /** The rule's name, or `confirm`. */
  rule: string;
  where: string;
  message?: string;
  holdMs: number;
  needsJustification: boolean;
}

export interface Refused {
  passed: false;
  gate: Gate;
  /** For the audit log. */
  decision: RefusalKind;
  /** The true cause. */
  reason: string;
  /** Whether the client must be answered as if there were no such tool. */
  concealed: boolean;
  entry?: Entry;
  rule?: Rule;
  findings?: readonly RuleResult[];
}

export interface Passed {
  passed: true;
  entry: Entry;
  /** The one value that policy saw, that a person approves, and that is forwarded. */
  args: JsonObject;
  justification: string | null;
  verdict: Verdict;
  findings: readonly RuleResult[];
  hold?: Hold;
}

export type Decision = Refused | Passed;

function conceal(decision: RefusalKind, reason: string, entry?: Entry, rule?: Rule): Refused {
  return { passed: false, gate: "name", decision, reason, concealed: true, entry, rule };
}

function unresolved(view: View, name: string, find: (name: string) => Entry | undefined): Refused {
  const hidden = view.tier1.bound.get(name);
  if (hidden) {
    const verdict = listVerdict(view.findRules(hidden), hidden.native);
    return conceal("hidden", describeVerdict(verdict), hidden, verdict.rule);
  }
  const unbound = find(name);
  return unbound
    ? conceal("unbound", "no role of the session binds it", unbound)
    : conceal("unknown", "no guardfile allows a tool of this name");
}

function undeclared({ contract }: Entry, args: JsonObject): string | undefined {
  const { closed, byName } = declaredArguments(contract!);
  const extra = closed ? Object.keys(args).find((name) => !byName.has(name)) : undefined;
  if (extra === undefined) return undefined;
  const accepted = byName.size > 0
    ? `the accepted names are ${[...byName.keys()].map(quote).join(", ")}`
    : "it takes none";
  return `it has no argument ${quote(extra)}; ${accepted}`;
}

function holdOf({ guardfile, tool }: Entry, verdict: Verdict): Hold | undefined {
  const confirm = guardfile?.confirm.get(tool);
  if (verdict.effect !== "approve") {
    return confirm && { rule: "confirm", ...confirm, holdMs: DEFAULT_CONFIRM_HOLD_MS, needsJustification: false };
  }
  const { rule: { name, where, reason }, holdMs } = verdict;
  return { rule: name, where, message: confirm?.message ?? reason, holdMs, needsJustification: true };
}

export interface Surroundings {
  /** Any tool by wire name, whoever may see it. */
  find(name: string): Entry | undefined;
  resolve: Resolver;
}

export function decide(view: View, name: string, given: JsonObject, { find, resolve }: Surroundings): Decision {
  const entry = view.resolve(name);
  return entry ? decideResolved(view, entry, given, resolve) : unresolved(view, name, find);
}

/** The gates after the name. */
export function decideResolved(view: View, entry: Entry, given: JsonObject, resolve: Resolver): Decision {
  const refuse = (gate: Gate, decision: RefusalKind, reason: string, rule?: Rule): Refused => {
    return { passed: false, gate, decision, reason, concealed: false, entry, rule };
  };

  const { fault } = entry;
  if (fault?.kind === "absent" || fault?.kind === "invalid") return conceal("unavailable", fault.reason, entry);
  if (fault) return refuse("contract", fault.kind === "drifted" ? "drifted" : "unavailable", fault.reason);

  if (nestsDeeperThan(given, MAX_NESTING)) {
    return refuse("arguments", "invalid", `its arguments are nested past the limit of ${MAX_NESTING} levels`);
  }
  const field = justificationField(view.options.nativeApp);
  const stated = member(given, field);
  const own = without(given, field);
  const stray = undeclared(entry, own);
  if (stray) return refuse("arguments", "invalid", stray);

  const args = applyPins(entry, own, resolve);
  if (typeof args === "string") return refuse("pins", "invalid", args);

  const rules = view.findRules(entry);
  // No correction of the arguments would get past this, so the model must not be asked for one.
  const outright = listVerdict(rules, entry.native);
  if (outright.effect === "deny") return refuse("policy", "denied", describeVerdict(outright), outright.rule);
  const condition = rules.find((rule) => rule.when)?.when;
  const misfit = condition?.misfit(entry.contract!, args, [...entry.guardfile?.pins.get(entry.tool)?.keys() ?? []]);
  if (misfit) return refuse("policy", "invalid", misfit);
  const findings = rules.map((rule) => applyRule(rule, args, view.subject));
  const verdict = verdictOf(findings.filter(({ fires }) => fires).map(({ rule }) => rule), entry.native);
  if (verdict.effect === "deny") {
    const failure = findings.find(({ rule }) => rule === verdict.rule)?.failure;
    const reason = describeVerdict(verdict) + (failure ? ` (its condition failed: ${failure})` : "");
    return { ...refuse("policy", "denied", reason, verdict.rule), findings };
  }
  if (entry.source === "withheld") {
    return refuse("policy", "withheld", entry.guardfile!.withhold.get(entry.tool)!.reason);
  }

  const justification = typeof stated === "string" && stated.trim() || null;
  return { passed: true, entry, args, justification, verdict, findings, hold: holdOf(entry, verdict) };
}

export function lacksJustification({ hold, justification }: Passed): boolean {
  return Boolean(hold?.needsJustification) && !justification;
}

/**
 * What an approval is bound to: the user, app, tool, contract and canonical arguments. The whole endpoint counts too,
 * since a test server and the real one may differ in one variable or header. It holds sources, and no resolved secret.
 */
export function callKey({ subject }: View, { entry: { app, tool, contract, guardfile }, args }: Passed): string {
  return hashOf(canonicalJson([subject.user, app, guardfile?.endpoint, tool, contractHash(contract!), args]));
}
