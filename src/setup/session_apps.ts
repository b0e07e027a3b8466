// The apps that a session gets, and the values that serving them reads.
import type { AppFiles, Setup } from "../config/setup.ts";
import type { Binding, Config, SessionConfig } from "../config/types.ts";
import { sourcesOf } from "../guardfile/providers.ts";
import type { Guardfile, ValueSource } from "../guardfile/types.ts";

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
