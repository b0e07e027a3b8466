// Checks of a JSON value's shape, for what is read at every start and in every worker, where zod is too slow to load.
import { isObject, type JsonObject } from "./json.ts";

export type ValueTest = (value: unknown) => boolean;

export const isText: ValueTest = (value) => typeof value === "string";
export const isFlag: ValueTest = (value) => typeof value === "boolean";

export function listOf(test: ValueTest): ValueTest {
  return (value) => Array.isArray(value) && value.every(test);
}

export function oneOf(...words: unknown[]): ValueTest {
  return (value) => words.includes(value);
}

/** The first field that fails its test, or is `required` and missing. Unknown fields pass. */
export function wrongField(
  object: JsonObject,
  fields: Record<string, ValueTest>,
  required: readonly string[] = [],
): string | undefined {
  for (const name in object) if (Object.hasOwn(fields, name) && !fields[name](object[name])) return name;
  return required.find((name) => !Object.hasOwn(object, name));
}

export function objectWith(fields: Record<string, ValueTest>, required?: readonly string[]): ValueTest {
  return (value) => isObject(value) && !wrongField(value, fields, required);
}
