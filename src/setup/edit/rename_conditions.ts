// Whether a rule's `when` makes the same of an app's tools after a rename as before.
import { type ASTNode, serialize } from "@marcbachmann/cel-js";
import { programOf } from "../../policy/cel.ts";
import { childrenOf, isVariable, nodesIn } from "../../policy/syntax.ts";

/** The largest parts of a condition that read `tool` and nothing else. */
function testsOfTool(node: ASTNode): ASTNode[] {
  const reads = (name: string): boolean => nodesIn(node).some((each) => isVariable(each, name));
  if (!reads("tool")) return [];
  return reads("args") || reads("subject") ? childrenOf(node).flatMap(testsOfTool) : [node];
}

/** What each such part gives for `tool`. Undefined unless all give true or false, since nothing else can be compared. */
function answersFor(source: string, tool: string): string | undefined {
  try {
    const answers = testsOfTool(programOf(source).ast).map((part) =>
      programOf(serialize(part)).run({ args: {}, tool })
    );
    return answers.every((answer) => typeof answer === "boolean") ? answers.join() : undefined;
  } catch {
    return undefined;
  }
}

export function judgesAlike(
  before: { source: string; tool: string },
  after: { source: string; tool: string },
): boolean {
  const answers = answersFor(before.source, before.tool);
  return answers !== undefined && answers === answersFor(after.source, after.tool);
}
