import { messageOf } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Entry } from "../../catalog/entry.ts";
import { canonicalJson } from "../../contract/canonical.ts";
import { describeSource } from "../../guardfile/providers.ts";
import type { ValueSource } from "../../guardfile/types.ts";
import { inArgumentType } from "../../policy/pin_type.ts";
import { type JsonObject, member } from "../../wire/json.ts";

export const PINNED = "[pinned]";

export type Resolver = (source: ValueSource) => string;

/** `args` with the tool's pins filled in, or else why the call is refused. No refusal shows a pinned value. */
export function applyPins(
  { guardfile, tool, contract }: Entry,
  args: JsonObject,
  resolve: Resolver,
): JsonObject | string {
  for (const [name, source] of guardfile?.pins.get(tool) ?? []) {
    let text: string;
    try {
      text = resolve(source);
    } catch (error) {
      return `the pinned argument ${quote(name)} has no value: ${messageOf(error)}`;
    }
    const value = inArgumentType(text, contract!, name);
    if (value === undefined) {
      return `the pin of ${quote(name)}, ${describeSource(source)}, is not of that argument's type; correct it`;
    }
    const given = member(args, name);
    if (given !== undefined && canonicalJson(given) !== canonicalJson(value)) {
      return `the argument ${quote(name)} is pinned to another value; leave it out`;
    }
    args = { ...args, [name]: value };
  }
  return args;
}

/** Arguments as people and the audit log see them. */
export function masked(entry: Entry | undefined, args: JsonObject): JsonObject {
  const pins = entry?.guardfile?.pins.get(entry.tool);
  if (!pins) return args;
  return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, pins.has(name) ? PINNED : value]));
}
