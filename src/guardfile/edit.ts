// Edits of a guardfile's text. Comments and layout stay.
import type { Volatile } from "../contract/drift.ts";
import { appendChildren, appendNodes, KdlEdit } from "../kdl/edit.ts";
import { kdlString } from "../kdl/string.ts";
import { extraLines, type Extras, volatileLine } from "./emit.ts";
import type { Guardfile } from "./types.ts";

export interface Additions extends Extras {
  tools?: readonly string[];
  volatile?: readonly Volatile[];
}

/** `text`, which reads as `guardfile`, with the lines for those additions that it lacks. */
export function withAdditions(text: string, file: string, guardfile: Guardfile, additions: Additions): string {
  const { tools = [], volatile = [] } = additions;
  const linesOf = (can: readonly string[], extras: Extras): Set<string> =>
    new Set([...can.map((tool) => `can ${kdlString(tool)}`), ...extraLines(extras)]);
  const fresh = linesOf(tools, additions).difference(linesOf(guardfile.can, guardfile));
  return appendNodes(appendChildren(text, file, ["mcp-upstream"], [...fresh]), volatile.map(volatileLine));
}

/** `text` with the argument at `place` after the program of its `command` set to `word`. */
export function withCommandArgument(text: string, file: string, place: number, word: string): string {
  const edit = new KdlEdit(text, file);
  const command = edit.nodes.find((node) => node.getName() === "mcp-upstream")!.findNodeByName("command")!;
  edit.setValue(command.getArgumentEntries()[place + 1], word);
  return edit.text;
}
