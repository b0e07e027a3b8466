// A server often offers the same data as tools and as resources, and a rule on the one does not guard the other.
import { quote } from "../../base/text.ts";
import type { Entry } from "../../catalog/entry.ts";
import { memberOf } from "../../config/identity.ts";
import type { Setup } from "../../config/setup.ts";
import { appliesTo, indexRules } from "../../policy/match.ts";
import type { Rule, Subject } from "../../policy/types.ts";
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

/** A rule that is only about changing or sending things has no counterpart among resources. */
function guardsReading({ effect, hints, labels }: Rule): boolean {
  const isAboutWriting = labels?.every((label) => label === "destructive" || label === "outbound");
  return effect !== "allow" && !isAboutWriting && (hints?.includes("read-only") ?? true);
}

export function* resourceFindings(setup: Setup, tools: readonly Entry[]): Generator<Finding> {
  const { config: { rules, sessions, identity }, apps } = setup;
  const readers = [
    ...sessions.values().map(({ name, subject }) => ({ who: `the session ${quote(name)}`, subject })),
    ...identity?.groups.keys().map((name) => ({
      who: `the group ${quote(name)}`,
      ...memberOf(identity, "", [name]),
    })) ?? [],
  ];
  for (const { config: { name: app, enabled }, guardfile } of apps) {
    if (!enabled || !guardfile?.resources.length) continue;
    const own = tools.filter((entry) => entry.app === app && entry.source === "upstream");
    for (const rule of new Set(own.flatMap(indexRules(rules.filter(guardsReading))))) {
      for (const { who, subject } of readers) {
        const open = appliesTo(rule, subject) && unguardedResources(setup, app, guardfile.resources, subject);
        if (!open) continue;
        yield warning(
          `${rule.where}: rule ${quote(rule.name)} guards tools of ${app}, but ${who} can still read ` +
            `its resources; if they hold the same data, guard them too, as with resources ${quote(open)} in a rule`,
        );
        break;
      }
    }
  }
}
