import type { Tool } from "../contract/tool.ts";
import type { JsonObject } from "../wire/json.ts";
import type { Facts, Rule, SchemaCheckOptions } from "./types.ts";

export const DEFAULT_MAX_FOR_MS = 3_600_000;

export type Verdict =
  | { effect: "allow"; rule?: Rule }
  /** Without a rule: a native tool that nothing allows. */
  | { effect: "deny"; rule?: Rule }
  | { effect: "approve"; rule: Rule; holdMs: number; maxForMs: number };

/** Combines the rules that fired. Their order changes only which one is reported. */
export function verdictOf(fired: readonly Rule[], native: boolean): Verdict {
  const deny = fired.find((rule) => rule.effect === "deny");
  if (deny) return { effect: "deny", rule: deny };
  const allow = fired.find((rule) => rule.effect === "allow");
  if (native && !allow) return { effect: "deny" };
  const gates = fired.filter((rule) => rule.effect === "approve");
  if (gates.length === 0) return { effect: "allow", rule: allow };
  return {
    effect: "approve",
    rule: gates[0],
    holdMs: Math.max(...gates.map((rule) => rule.holdMs)),
    maxForMs: Math.min(...gates.map((rule) => rule.maxForMs)),
  };
}

/** The verdict before there are arguments, where a conditional rule hides nothing and requires nothing. */
export function listVerdict(matching: readonly Rule[], native: boolean): Verdict {
  return verdictOf(matching.filter((rule) => !rule.when || rule.effect === "allow"), native);
}

/** What one matching rule makes of a call. */
export interface RuleResult {
  rule: Rule;
  fires: boolean;
  /** Why its condition could not be evaluated. */
  failure?: string;
}

/** A condition that fails closes the gate, and never opens one. */
export function applyRules(rules: readonly Rule[], facts: Facts): Promise<RuleResult[]> {
  return Promise.all(rules.map(async (rule) => {
    const result = await rule.when?.evaluate(facts) ?? true;
    return typeof result === "boolean" ? { rule, fires: result } : { rule, fires: rule.effect !== "allow", ...result };
  }));
}

let schemaCheck: typeof import("./schema_check.ts") | undefined;

/** The refusal for `args` that break the tool's input schema, on which a condition or an approval would mean little. */
export async function checkSchema(
  tool: Tool,
  args: JsonObject,
  options: SchemaCheckOptions,
): Promise<string | undefined> {
  schemaCheck ??= await import("./schema_check.ts");
  return schemaCheck.schemaMisfit(tool, args, options);
}

export function describeVerdict({ effect, rule }: Verdict): string {
  if (!rule) return effect === "allow" ? "bound, and no rule objects" : "no rule allows this native tool";
  const verb = { allow: "allowed", deny: "denied", approve: "gated" }[effect];
  return `${verb} by rule "${rule.name}"${rule.reason ? `: ${rule.reason}` : ""}`;
}
