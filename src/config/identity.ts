import { AGENCIES, type Subject, SUBJECT_TYPES } from "../policy/types.ts";
import type { Config, IdentityConfig, ListOptions, SessionConfig } from "./types.ts";

/**
 * What a signed-in `user` is, given the groups that their token names. Roles add up. Where groups differ in `type` or
 * `agency`, the one that is furthest from a person at the keyboard counts, since rules are stricter with those.
 */
export function memberOf(
  { groups }: IdentityConfig,
  user: string,
  claimed: readonly string[],
): { subject: Subject } & ListOptions {
  const own = [...groups].filter(([name]) => claimed.includes(name)).map(([, group]) => group);
  return {
    subject: {
      user,
      roles: [...new Set(own.flatMap(({ roles }) => roles))].sort(),
      type: SUBJECT_TYPES.findLast((type) => own.some((group) => group.type === type)) ?? "human",
      agency: AGENCIES.findLast((agency) => own.some((group) => group.agency === agency)) ?? "interactive",
      attestation: "verified",
    },
    list: own.some(({ list }) => list === "search") ? "search" : "full",
    always: [...new Set(own.flatMap(({ always = [] }) => always))],
  };
}

/** Someone who is in this group and no other, as a session to ask questions about. It cannot be served. */
export function sessionOfGroup({ identity }: Config, group: string, user?: string): SessionConfig | undefined {
  const name = `a member of ${group}`;
  return identity?.groups.has(group) ? { name, ...memberOf(identity, user ?? name, [group]) } : undefined;
}
