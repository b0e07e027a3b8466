// Values that each person supplies for themselves: the provider `user`.
import { sourcesOf } from "./providers.ts";
import type { Endpoint, ValueSource } from "./types.ts";

/** The names of the values that a person has to supply for this endpoint. */
export function userValueNames(endpoint: Endpoint): string[] {
  return [...new Set(sourcesOf(endpoint).filter(({ provider }) => provider === "user").map(({ address }) => address))];
}

/** `endpoint` with another source in place of each `user "NAME"`. */
export function withUserValues(endpoint: Endpoint, sourceFor: (name: string) => ValueSource): Endpoint {
  if (userValueNames(endpoint).length === 0) return endpoint;
  const filled = (source: ValueSource): ValueSource => source.provider === "user" ? sourceFor(source.address) : source;
  if (endpoint.transport !== "stdio") {
    const headers = endpoint.headers.map(({ name, parts }) => ({
      name,
      parts: parts.map((part) => typeof part === "string" ? part : filled(part)),
    }));
    return { ...endpoint, headers };
  }
  const [env, replaced] = [endpoint.env, endpoint.arguments]
    .map((values) => values?.map(({ name, value }) => ({ name, value: filled(value) })));
  return { ...endpoint, env: env!, ...replaced && { arguments: replaced } };
}

/** The variable from which a command in a terminal takes `user "NAME"`. */
export function ownVariableFor(name: string): string {
  return `WEIR_USER_${name.toUpperCase().replace(/\W/g, "_")}`;
}

/** For commands that only list, such as `diff`: they reach the server as whoever runs them. A gateway never does. */
export function withOwnValues(endpoint: Endpoint): Endpoint {
  return withUserValues(endpoint, (name) => ({ provider: "env", address: ownVariableFor(name) }));
}
