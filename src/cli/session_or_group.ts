// Whom a question about policy is asked for. A group cannot be served, so `serve` does not come here.
import { UsageError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import { quote } from "../base/text.ts";
import { sessionOfGroup } from "../config/identity.ts";
import type { Config, SessionConfig } from "../config/types.ts";
import { pickSession, SESSION_FLAG } from "./common.ts";

export const SESSION_OR_GROUP_FLAGS = {
  ...SESSION_FLAG,
  group: { value: "NAME", help: "in place of a session: someone who has signed in and is in this group alone" },
} as const;

export function pickSessionOrGroup(
  config: Config,
  { session, group }: { session?: string; group?: string },
): SessionConfig {
  const groups = [...config.identity?.groups.keys() ?? []];
  if (group === undefined) {
    if (config.sessions.size > 0 || groups.length === 0) return pickSession(config, session);
    throw new UsageError(`choose a group with --group: ${groups.join(", ")}`);
  }
  if (session !== undefined) throw new UsageError("give --session or --group, not both");
  const member = sessionOfGroup(config, group);
  if (!member) throw new UsageError(`unknown group ${quote(group)}; ${suggest(group, groups)}`);
  return member;
}
