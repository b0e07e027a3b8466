// Looking into parsed settings, whatever their shape.
import { type JsonObject, member, objectOrEmpty } from "../../wire/json.ts";

export function valueAt(value: unknown, at: string[]): unknown {
  return at.reduce<unknown>((object, key) => member(objectOrEmpty(object), key), value);
}

export function objectAt(value: unknown, ...at: string[]): JsonObject {
  return objectOrEmpty(valueAt(value, at));
}

export function namesAt(value: unknown, ...at: string[]): string[] {
  const list = valueAt(value, at);
  return Array.isArray(list) ? list.map(String) : [];
}
