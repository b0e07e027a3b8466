import { matchesGlob } from "../base/glob.ts";
import type { Hint, Tool } from "../contract/tool.ts";
import type { Guardfile } from "../guardfile/types.ts";
import type { Kind } from "../policy/types.ts";
import { catchesUri } from "../policy/uri.ts";
import { objectOrEmpty } from "../wire/json.ts";

/** The labels that a guardfile gives a tool or a prompt by its name, or a resource by its URI. */
export function givenLabels(guardfile: Guardfile | undefined, kind: Kind, name: string): string[] {
  if (!guardfile?.labels.length) return [];
  const matches = (globs: readonly string[]): boolean =>
    kind === "resource"
      ? catchesUri(globs, name)
      : globs.some((glob) => matchesGlob(glob.normalize(), name.normalize()));
  return [...new Set(guardfile.labels.filter(({ globs }) => matches(globs)).map(({ label }) => label))];
}

/** With the specification's defaults: unless a tool says otherwise, it reaches an open world and may destroy. */
export function toolLabels(
  guardfile: Guardfile | undefined,
  name: string,
  contract: Tool,
  hint: Hint | undefined,
): string[] {
  const { openWorldHint, destructiveHint } = objectOrEmpty(contract.annotations);
  const labels = givenLabels(guardfile, "tool", name);
  if (openWorldHint !== false && !labels.includes("open-world")) labels.push("open-world");
  if (destructiveHint !== false && hint !== "read-only" && !labels.includes("destructive")) labels.push("destructive");
  return labels;
}
