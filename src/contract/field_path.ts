// The paths that `diff` prints and `volatile` takes, such as `inputSchema.properties["a b"].default`.
import { likelyWord } from "../base/suggest.ts";
import { isObject, type JsonObject, member, without } from "../wire/json.ts";

const STEP = /(?:^|(?<!^)\.)([\w$-]+)|\[("(?:[^"\\]|\\.)*")\]/gy;

const COMMON_FIELDS = ["presence", "description", "title", "inputSchema", "outputSchema", "annotations"];

export function pathTo(parent: string, key: string): string {
  return /^[\w$-]+$/.test(key) ? `${parent}${parent && "."}${key}` : `${parent}[${JSON.stringify(key)}]`;
}

/** The keys along a path. Undefined when it is no path. */
export function keysOf(path: string): string[] | undefined {
  const steps = [...path.matchAll(STEP)];
  if (path === "" || steps.map(([text]) => text).join("") !== path) return undefined;
  try {
    return steps.map(([, plain, quoted]) => plain ?? JSON.parse(quoted));
  } catch {
    return undefined;
  }
}

/** The common field that the start of a path may be a misspelling of. One in brackets is meant as it stands. */
export function likelyField(path: string): string | undefined {
  const [first] = /^[\w$-]+/.exec(path) ?? [];
  return first === undefined || COMMON_FIELDS.includes(first) ? undefined : likelyWord(first, COMMON_FIELDS);
}

function withoutField(object: JsonObject, [key, ...below]: string[]): JsonObject {
  if (below.length === 0) return without(object, key);
  const child = member(object, key);
  return isObject(child) ? { ...object, [key]: withoutField(child, below) } : object;
}

export function withoutPaths(definition: JsonObject, paths: readonly string[]): JsonObject {
  return paths.map(keysOf).reduce((rest, keys) => keys ? withoutField(rest, keys) : rest, definition);
}
