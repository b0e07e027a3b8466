// A server often offers the same data as tools and as resources, and a rule on the one does not guard the other.
import { quote } from "../../base/text.ts";
import type { Entry } from "../../catalog/entry.ts";
import type { Setup } from "../../config/setup.ts";
import { appliesTo, indexRules } from "../../policy/match.ts";
import type { Subject } from "../../policy/types.ts";
import { globsOverlap } from "../../policy/uri.ts";
import { type Finding, warning } from "./finding.ts";

/** A glob of `app`'s resources that `subject` may read, and that no rule touches. */
function unguardedResources({ config }: Setup, app: string, allowed: string[], subject: Subject): string | undefined {
  const bound = subject.roles.flatMap((role) => config.roles.get(role) ?? [])
    .flatMap((binding) => binding.kind === "resource" && binding.app === app ? binding.globs : []);
  const readable = allowed.flatMap((glob) => bound.filter((own) => globsOverlap(own, glob)).map((own) => [glob, own]));
  const guarded = config.rules.flatMap((rule) =>
    rule.effect !== "allow" && appliesTo(rule, subject) ? rule.resources : []
  );
  return readable.find((pair) => !guarded.some((guard) => pair.every((glob) => globsOverlap(guard, glob))))?.[0];
}

export function* resourceFindings(setup: Setup, tools: readonly Entry[]): Generator<Finding> {
  const { config: { rules, sessions }, apps } = setup;
  for (const { config: { name: app, enabled }, guardfile } of apps) {
    if (!enabled || !guardfile?.resources.length) continue;
    const own = tools.filter((entry) => entry.app === app && entry.source === "upstream");
    for (const rule of new Set(own.flatMap(indexRules(rules.filter(({ effect }) => effect !== "allow"))))) {
      for (const { name, subject } of sessions.values()) {
        const open = appliesTo(rule, subject) && unguardedResources(setup, app, guardfile.resources, subject);
        if (!open) continue;
        yield warning(
          `${rule.where}: rule ${quote(rule.name)} guards tools of ${app}, but the session ${
            quote(name)
          } can still read ` +
            `its resources; if they hold the same data, guard them too, as with resources ${quote(open)} in a rule`,
        );
        break;
      }
    }
  }
}
