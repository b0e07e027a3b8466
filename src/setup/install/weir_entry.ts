// The entry by which a client starts weir.
import type { AppFiles, Setup } from "../../config/setup.ts";
import { type Binding, type Config, DEFAULT_APP_OPTIONS, type SessionConfig } from "../../config/types.ts";
import { sourcesOf } from "../../guardfile/providers.ts";
import type { Guardfile, ValueSource } from "../../guardfile/types.ts";
import { type JsonObject, objectOrEmpty } from "../../wire/json.ts";
import type { ClientId } from "../clients/clients.ts";
import type { Launcher } from "./launcher.ts";
import type { Imported } from "../client_records.ts";
import { referenceTo } from "../clients/references.ts";

/** Codex gives up on a server after 10 s, and weir may wait 8 s for one that has no lock. */
const CODEX_STARTUP_SEC = 30;

/** The apps that a session's roles bind. */
export function appsOf({ config, apps }: Setup, { subject }: SessionConfig): AppFiles[] {
  const bound = subject.roles.flatMap((role) => config.roles.get(role)!).map(({ app }) => app);
  return apps.filter((app) => bound.includes(app.config.name));
}

export function bindingsOf({ roles }: Config, { subject }: SessionConfig, app: string): Binding[] {
  return subject.roles.flatMap((role) => roles.get(role)!).filter((binding) => binding.app === app);
}

/** Every value that serving a guardfile may read. */
export function allSourcesOf({ endpoint, pins }: Guardfile): ValueSource[] {
  const clients = endpoint.transport === "stdio" ? [] : endpoint.oauth2Clients;
  const pinned = pins.values().flatMap((byArgument) => byArgument.values());
  return [...sourcesOf(endpoint), ...clients.map(({ clientSecret }) => clientSecret), ...pinned];
}

/** The variables that weir must be given to serve an app. Every client gives PATH and HOME. */
export function variablesOf({ guardfile }: AppFiles): string[] {
  return (guardfile ? allSourcesOf(guardfile) : []).filter(({ provider }) => provider === "env")
    .map(({ address }) => address).filter((name) => name !== "PATH" && name !== "HOME");
}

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
