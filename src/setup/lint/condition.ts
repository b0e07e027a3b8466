// A rule's `when`, held against the arguments of what the rule matches.
import { likelyWord, suggest } from "../../base/suggest.ts";
import { quote } from "../../base/text.ts";
import type { Condition } from "../../policy/types.ts";
import { error, type Finding, warning } from "./finding.ts";

/** A tool, a prompt or a glob of resources that a rule matches. */
export interface Matched {
  fullName: string;
  /** Null for what no upstream answers. */
  app: string | null;
  /** The names of its arguments. Undefined until it is locked. */
  takes?: ReadonlySet<string>;
}

export function* conditionFindings(when: Condition, matched: Matched[], about: string): Generator<Finding> {
  const declared = new Set(matched.flatMap(({ takes = [] }) => [...takes]));
  const unknown = matched.find(({ takes }) => !takes);
  // One list for `pick` often serves several servers, so it is enough that one of its names is known.
  for (const names of [...when.reads.map((name) => [name]), ...when.picks]) {
    if (names.length === 0 || names.some((name) => declared.has(name))) continue;
    const reads = `${about} reads the argument ${names.map(quote).join(" or ")}`;
    yield unknown
      ? warning(
        `${reads}, which cannot be checked until ${quote(unknown.fullName)} is locked; run weir accept ${unknown.app}`,
      )
      : error(`${reads}, which no tool that it matches declares; ${suggest(names[0], declared)}`);
  }
  for (const name of when.picks.filter((names) => names.some((name) => declared.has(name))).flat()) {
    const likely = declared.has(name)
      ? undefined
      : likelyWord(name, [...declared.difference(new Set(when.picks.flat()))]);
    if (likely) {
      yield warning(
        `${about} picks ${quote(name)}, which no tool that it matches declares; did you mean ${quote(likely)}?`,
      );
    }
  }
  for (const name of when.needs.filter((name) => declared.has(name))) {
    const lacking = matched.find(({ app, takes }) => app !== null && takes && !takes.has(name));
    if (!lacking) continue;
    yield warning(
      `${about} reads the argument ${quote(name)}, which ${quote(lacking.fullName)} does not take, ` +
        "so its condition can fail there; narrow its tools, or test for it with has()",
    );
  }
}
