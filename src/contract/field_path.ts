// The paths that `diff` prints and `volatile` takes, such as `inputSchema.properties["a b"].default`.
import { isObject, type JsonObject, member, without } from "../wire/json.ts";

const STEP = /(?:^|(?<!^)\.)([\w$-]+)|\[("(?:[^"\\]|\\.)*")\]/gy;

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

function withoutField(object: JsonObject, [key, ...below]: string[]): JsonObject {
  if (below.length === 0) return without(object, key);
  const child = member(object, key);
  return isObject(child) ? { ...object, [key]: withoutField(child, below) } : object;
}

export function withoutPaths(definition: JsonObject, paths: readonly string[]): JsonObject {
  return paths.map(keysOf).reduce((rest, keys) => keys ? withoutField(rest, keys) : rest, definition);
}
