// Edits of a guardfile's text. Comments and layout stay.
import { getLocation } from "@bgotink/kdl";
import { parseKdl } from "../kdl/document.ts";
import { appendChildren, appendNodes } from "../kdl/edit.ts";
import { extraLines, type Extras, kdlString, volatileLine } from "./emit.ts";
import type { Volatile } from "../contract/drift.ts";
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
  const { document } = parseKdl(text, file, { storeLocations: true });
  const command = document.findNodeByName("mcp-upstream")!.findNodeByName("command")!;
  const { start, end } = getLocation(command.getArgumentEntries()[place + 1].value)!;
  return text.slice(0, start.offset) + kdlString(word) + text.slice(end.offset);
}
