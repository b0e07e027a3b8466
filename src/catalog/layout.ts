import { dirname, resolve } from "node:path";
import { WEIR } from "../base/version.ts";
import { defaultGatewayFile } from "../config/location.ts";
import type { AppFiles, Setup } from "../config/setup.ts";
import type { ServerIdentity } from "../wire/eras.ts";
import type { OwnTool } from "./entry.ts";
import { aliasesFor, qualify } from "./names.ts";
import { NATIVE_TOOLS } from "./native.ts";

/** How a setup's apps are put before a client: all in one list, or one of them by itself. */
export interface Layout {
  apps(setup: Setup): AppFiles[];
  /** The tools that weir serves beside the apps'. */
  ownTools(setup: Setup): OwnTool[];
  /** The name that rules and the audit log know. */
  fullName(app: string, name: string): string;
  /** The names on the wire, for these in their order. */
  listedNames(named: { fullName: string; tool: string }[]): string[];
  /** What to give `weir diff` for this app. */
  diffTarget(files: AppFiles): string;
  /** How weir introduces itself. `seen` are the apps of which the session gets anything. */
  identity(setup: Setup, seen: AppFiles[]): ServerIdentity;
}

/** `weir diff` looks an app's name up in the default gateway file, while a guardfile's path works anywhere. */
function isBesideDefaultGateway(guardfile: string): boolean {
  try {
    return dirname(guardfile) === dirname(resolve(defaultGatewayFile()));
  } catch {
    // With no home folder there is no default.
    return false;
  }
}

/** Every app in one list, each name under its app's prefix. */
export const MERGED: Layout = {
  apps: ({ apps }) => apps,
  ownTools: () => NATIVE_TOOLS.map((contract) => ({ source: "native", app: null, tool: contract.name, contract })),
  fullName: qualify,
  listedNames(named): string[] {
    const aliases = aliasesFor(named.map(({ fullName }) => fullName));
    return named.map(({ fullName }) => aliases.get(fullName) ?? fullName);
  },
  diffTarget: ({ config }) => isBesideDefaultGateway(config.guardfile) ? config.name : config.guardfile,
  identity(_, seen): ServerIdentity {
    const lines = seen.flatMap(({ config, guardfile }) =>
      guardfile?.instructions ? [`${config.name}: ${guardfile.instructions}`] : []
    );
    return { info: WEIR, instructions: lines.join("\n") || undefined };
  },
};

/** One app under its own names. Rules and the audit log still know them with the prefix. */
export function singleApp(name: string): Layout {
  const apps = (setup: Setup): AppFiles[] => setup.apps.filter(({ config }) => config.name === name);
  return {
    ...MERGED,
    apps,
    ownTools: () => [],
    // With no prefix added, a name is no less legal than it is upstream.
    listedNames: (named) => named.map(({ tool }) => tool),
    identity(setup, seen): ServerIdentity {
      const { description, icons } = apps(setup)[0]?.guardfile ?? {};
      return {
        info: { ...WEIR, name, description, icons: icons?.length ? icons : undefined },
        instructions: seen[0]?.guardfile?.instructions,
      };
    },
  };
}
