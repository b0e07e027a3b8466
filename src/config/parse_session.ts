import { readSourceNode } from "../guardfile/parse_source.ts";
import type { OpenNode } from "../kdl/reader.ts";
import { AGENCIES, ATTESTATIONS, SUBJECT_TYPES } from "../policy/types.ts";
import type { ListOptions, SessionConfig } from "./types.ts";

export const SESSION = {
  usage: `session "name" { roles "role" }`,
  props: ["user", "type", "agency", "attestation", "list"],
  once: ["roles", "token", "always"],
};

/** Sorted, each once. */
export function readRoles({ children }: OpenNode, roles: string[]): string[] {
  const held = children.one("roles")?.open({ usage: `roles "a" "b"`, args: [0, Infinity] }).args ?? [];
  return [...new Set(held.map((role) => role.oneOf(roles, "role")))].sort();
}

export function readListing({ props, children }: OpenNode): ListOptions {
  const list = props.get("list")?.oneOf(["full", "search"]);
  const always = children.one("always");
  if (list !== "search") always?.fail(`always is only for list="search"; add that, or remove this line`);
  return { list, always: always?.list(`always "app__tool" "app__*"`).map((glob) => glob.word()) };
}

export function readSession(name: string, node: OpenNode, roles: string[], folder: string): SessionConfig {
  const { props, children } = node;
  const token = children.one("token");
  return {
    name,
    subject: {
      user: props.get("user")?.word() ?? name,
      roles: readRoles(node, roles),
      type: props.get("type")?.oneOf(SUBJECT_TYPES) ?? "human",
      agency: props.get("agency")?.oneOf(AGENCIES) ?? "interactive",
      attestation: props.get("attestation")?.oneOf(ATTESTATIONS) ?? "none",
    },
    token: token && readSourceNode(token, { folder }),
    ...readListing(node),
  };
}
