// Servers that a client no longer runs, though its session of weir's still would.
import type { Config, SessionConfig } from "../config/types.ts";
import type { Place } from "./clients/client_file.ts";
import { type ClientRecords, importOf, installOf, samePlace } from "./client_records.ts";
import { listServers } from "./clients/servers.ts";
import { bindingsOf } from "./session_apps.ts";

export interface Withdrawn {
  name: string;
  /** Otherwise its entry is deleted, which someone may also do to have it behind weir alone. */
  isOff: boolean;
  /** With the next step, after a semicolon. */
  reason: string;
}

export function withdrawnFrom(
  place: Place,
  session: SessionConfig | undefined,
  config: Config,
  records: ClientRecords,
): Withdrawn[] {
  const servers = importOf(records, config.path, place)?.servers;
  if (!servers || !session) return [];
  const removed = installOf(records, place.file)?.removed.filter((each) => samePlace(each, place)) ?? [];
  const isWanted = new Map([
    ...removed.map(({ name }) => [name, true] as const),
    ...listServers(place).map(({ name, state }) => [name, state !== "off"] as const),
  ]);
  return servers.flatMap(({ name, app }) => {
    const binds = bindingsOf(config, session, app).map(({ where }) => where).join(" and ");
    if (!binds || servers.some((each) => each.app === app && isWanted.get(each.name))) return [];
    const isOff = isWanted.has(name);
    const reason = isOff
      ? `switched off since it was imported, but weir still serves it; remove the bind at ${binds}, or switch it on`
      : `deleted since it was imported, but weir still serves it; to end that, remove the bind at ${binds}`;
    return [{ name, isOff, reason }];
  });
}
