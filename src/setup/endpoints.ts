// What setting up needs to know about an endpoint.
import { basename } from "node:path";
import { resolveValue } from "../guardfile/providers.ts";
import type { Endpoint, ValueSource } from "../guardfile/types.ts";

function valueOf(part: string | ValueSource): string {
  if (typeof part === "string") return part;
  try {
    if (part.provider === "literal" || part.provider === "file") return resolveValue(part).trim();
  } catch {
    // A file that cannot be read equals no client's value.
  }
  return `\0${part.provider} ${part.address}\0`;
}

/** The same for two endpoints that reach the same server as the same user, wherever they keep their secrets. */
export function identityOf(endpoint: Endpoint): string {
  if (endpoint.transport === "stdio") {
    const env = endpoint.env.filter(({ name }) => name !== "PATH").map(({ name, value }) => [name, valueOf(value)]);
    return JSON.stringify([endpoint.command, endpoint.args, endpoint.cwd, env.sort()]);
  }
  const headers = endpoint.headers.map(({ name, parts }) => [name.toLowerCase(), parts.map(valueOf).join("")]);
  return JSON.stringify([new URL(endpoint.url).href, headers.sort()]);
}

/** `endpoint` with each value replaced, given the name of its variable or header. */
export function mapSources(endpoint: Endpoint, change: (name: string, source: ValueSource) => ValueSource): Endpoint {
  if (endpoint.transport === "stdio") {
    return { ...endpoint, env: endpoint.env.map(({ name, value }) => ({ name, value: change(name, value) })) };
  }
  const headers = endpoint.headers.map(({ name, parts }) => ({
    name,
    parts: parts.map((part) => typeof part === "string" ? part : change(name, part)),
  }));
  return { ...endpoint, headers };
}

/** The package that a launcher such as npx fetches and runs, as it is written. */
export function packageOf(endpoint: Endpoint): string | undefined {
  if (endpoint.transport !== "stdio") return undefined;
  const words = [basename(endpoint.command), ...endpoint.args];
  const launcher = words.slice(0, 3).findIndex((word) => /^(npx|bunx|uvx)(\.cmd|\.exe)?$/i.test(word));
  if (launcher < 0) return undefined;
  const rest = words.slice(launcher + 1);
  return rest.find((word, index) => !word.startsWith("-") && !/^--(python|with|registry)$/.test(rest[index - 1]));
}

/** Says that a package follows its newest release, if it does. */
export function floatingVersion(endpoint: Endpoint): string | undefined {
  const [, name] = /^((?:@[\w.-]+\/)?[\w.-]+)@(?:latest|next)$/.exec(packageOf(endpoint) ?? "") ?? [];
  return name && `${packageOf(endpoint)} changes at each release, and a changed tool stops until you accept it`;
}
