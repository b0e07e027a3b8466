// The protocol's rules for `x-mcp-header`. A client must leave out a tool that breaks one.
import { isObject, type JsonObject, objectOrEmpty } from "../wire/json.ts";
import { HEADER_NAME } from "../wire/mirror_headers.ts";
import { DATA_KEYWORDS, SCHEMA_MAPS } from "./canonical.ts";

const KEY = "x-mcp-header";

interface Marked {
  schema: JsonObject;
  /** Whether only `properties` lead to it from the root. */
  isProperty: boolean;
}

function collect(schema: unknown, isProperty: boolean, found: Marked[]): void {
  if (Array.isArray(schema)) return schema.forEach((each) => collect(each, false, found));
  if (!isObject(schema)) return;
  for (const key in schema) {
    const value = schema[key];
    if (key === KEY) found.push({ schema, isProperty });
    else if (typeof value !== "object" || DATA_KEYWORDS.includes(key)) continue;
    else if (!SCHEMA_MAPS.includes(key)) collect(value, false, found);
    else {for (const each of Object.values(objectOrEmpty(value))) {
        collect(each, isProperty && key === "properties", found);
      }}
  }
}

/** Which rule an input schema breaks, if any. */
export function headerFault(input: JsonObject): string | undefined {
  const found: Marked[] = [];
  collect(input, true, found);
  const names = new Set<string>();
  for (const { schema, isProperty } of found) {
    const name = schema[KEY];
    if (!isProperty || schema === input) return `an ${KEY} in its input schema is not on a plain property`;
    if (typeof name !== "string" || !HEADER_NAME.test(name)) return `an ${KEY} in its input schema is no header name`;
    if (!["string", "integer", "boolean"].includes(schema.type as string)) {
      return `an ${KEY} in its input schema is not on a string, an integer or a boolean`;
    }
    if (names.has(name.toLowerCase())) return `its input schema has the same ${KEY} twice`;
    names.add(name.toLowerCase());
  }
}
