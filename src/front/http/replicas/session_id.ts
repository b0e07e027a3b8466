// Among replicas, a session's id says what its `initialize` settled, so that any of them can serve it even while the
// database is away. It is no credential: whoever makes one up gets a session that they could have opened anyway.
import { hashOf, randomHex } from "../../../base/hash.ts";
import { LEGACY_VERSIONS } from "../../../wire/eras.ts";
import { isObject, type JsonObject, objectOrEmpty } from "../../../wire/json.ts";
import type { Agreement } from "../../peer.ts";

/** All that weir reads of a client's capabilities. Only add at the end, since ids outlive a release. */
const CAPABILITIES = ["roots", "elicitation", "elicitation.form", "elicitation.url", "sampling", "sampling.tools"];

function has(capabilities: JsonObject, path: string): boolean {
  return isObject(path.split(".").reduce<unknown>((value, key) => objectOrEmpty(value)[key], capabilities));
}

/** Ties an id to its principal and its path, so that for anyone else it is unknown. */
function sealed(content: string, owner: string, path: string): string {
  return `${content}.${hashOf(JSON.stringify([content, owner, path])).slice(0, 32)}`;
}

export function newSessionId({ version, offers, capabilities }: Agreement, owner: string, path: string): string {
  const flags = [
    offers.prompts,
    offers.resources,
    offers.views,
    ...CAPABILITIES.map((each) => has(capabilities, each)),
  ];
  return sealed(`${randomHex(16)}.${version}.${flags.map(Number).join("")}`, owner, path);
}

/** Undefined unless `id` was made for this principal at this path. */
export function agreementIn(id: string, owner: string, path: string): Agreement | undefined {
  const [, content, version, digits] = /^([\da-f]{32}\.([\d-]{10})\.([01]{9,64}))\./.exec(id) ?? [];
  if (!LEGACY_VERSIONS.includes(version) || id !== sealed(content, owner, path)) return undefined;
  const [prompts, resources, views, ...declared] = [...digits].map((digit) => digit === "1");
  const capabilities: JsonObject = {};
  for (const each of CAPABILITIES.filter((_, index) => declared[index])) {
    each.split(".").reduce((parent, key) => (parent[key] ??= {}) as JsonObject, capabilities);
  }
  return { version, offers: { prompts, resources, views }, capabilities };
}
