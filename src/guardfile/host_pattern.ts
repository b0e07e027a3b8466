// Comparing the `HOST` or `HOST:PORT` patterns of a sandbox, which may be globs.
import { matchesGlob } from "../base/glob.ts";

function nameAndPort(pattern: string): [name: string, port?: string] {
  return pattern.split(/:(?=\d+$)/) as [string, string?];
}

/** Whether all that `other` names is within `pattern`. */
export function coversHost(pattern: string, other: string): boolean {
  const [[name, port], [otherName, otherPort]] = [pattern, other].map(nameAndPort);
  return matchesGlob(name, otherName) && (port === undefined || port === otherPort);
}

export function shareAHost(a: string, b: string): boolean {
  const [[aName, aPort], [bName, bPort]] = [a, b].map(nameAndPort);
  return (matchesGlob(aName, bName) || matchesGlob(bName, aName)) && (!aPort || !bPort || aPort === bPort);
}
