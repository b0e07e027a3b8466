// The entry by which a client starts weir.
import type { Setup } from "../../config/setup.ts";
import { DEFAULT_APP_OPTIONS, type SessionConfig } from "../../config/types.ts";
import { type JsonObject, objectOrEmpty } from "../../wire/json.ts";
import type { ClientId } from "../clients/clients.ts";
import type { Launcher } from "./launcher.ts";
import type { Imported } from "../client_records.ts";
import { appsOf, variablesOf } from "../session_apps.ts";
import { referenceTo } from "../clients/references.ts";

/** Codex gives up on a server after 10 s, and weir may wait 8 s for one that has no lock. */
const CODEX_STARTUP_SEC = 30;

export interface EntrySettings {
  launcher: Launcher;
  setup: Setup;
  session: SessionConfig;
  imported?: Imported;
  /** The entry as it is. What the user has added to it stays. */
  before: JsonObject;
}

export function weirEntry(client: ClientId, { launcher, setup, session, imported, before }: EntrySettings): JsonObject {
  const apps = appsOf(setup, session);
  const variables = [...new Set(apps.flatMap(variablesOf))];
  const passed = imported?.servers.flatMap((server) => server.passed) ?? [];
  const references = variables.map((name) => [
    name,
    passed.find((each) => each.name === name)?.text ?? referenceTo(name, client),
  ]);
  const env = {
    ...Object.fromEntries(references.filter(([, text]) => text !== undefined)),
    ...objectOrEmpty(before.env),
    ...launcher.env,
  };
  const launch = {
    command: launcher.command,
    args: [...launcher.args, "serve", "--config", setup.config.path, "--session", session.name],
  };
  const longestMs = Math.max(0, ...apps.map(({ config }) => config.timeoutMs));
  const isCodex = client === "codex";
  const defaults: JsonObject = {
    ...client !== "claude-desktop" && !isCodex && { type: "stdio" },
    ...launch,
    ...isCodex && { startup_timeout_sec: CODEX_STARTUP_SEC },
    ...isCodex && longestMs > DEFAULT_APP_OPTIONS.timeoutMs && { tool_timeout_sec: Math.ceil(longestMs / 1000) },
  };
  return {
    ...defaults,
    ...before,
    ...launch,
    ...isCodex && variables.length > 0 && { env_vars: [...new Set([before.env_vars ?? [], variables].flat())] },
    ...Object.keys(env).length > 0 && { env },
  };
}
