import { pathToFileURL } from "node:url";
import type { AppOptions } from "../config/types.ts";
import type { ConnectPlan } from "../connection/plan.ts";
import type { Expected } from "../contract/drift.ts";
import type { Lock } from "../contract/lock.ts";
import { viewsNamedBy } from "../contract/view.ts";
import type { Guardfile } from "../guardfile/types.ts";
import { objectOrEmpty } from "../wire/json.ts";
import { recallEra } from "./era_memory.ts";
import { planLaunch } from "./launch.ts";
import { proxyFor } from "./proxy.ts";

/** What a supervisor is to run, and what it holds the upstream to. */
export interface UpstreamSpec {
  guardfile: Pick<Guardfile, "endpoint" | "forwardRoots"> & Partial<Pick<Guardfile, "forwardSampling">>;
  /** `name` is the app's. `roots` are folders for a local server with `forward-roots`, while no client gives any. */
  options: AppOptions & { name?: string; roots?: string[] };
  expected: Expected;
}

/** Changes whenever the upstream has to be reached or greeted in another way. */
export function reachOf({ guardfile: { endpoint, forwardRoots, forwardSampling } }: UpstreamSpec): string {
  return JSON.stringify([endpoint, forwardRoots, !!forwardSampling]);
}

export function locksViews({ entries }: Lock): boolean {
  return entries.values().some((tool) => objectOrEmpty(tool?._meta).ui || viewsNamedBy([tool]).length > 0);
}

export function connectPlanFor({ guardfile, options, expected: { lock } }: UpstreamSpec): ConnectPlan {
  const { endpoint, forwardRoots, forwardSampling } = guardfile;
  const isLocal = endpoint.transport === "stdio";
  const roots = isLocal ? options.roots ?? (endpoint.cwd ? [endpoint.cwd] : []) : [];
  return {
    endpoint,
    ...isLocal ? { launch: planLaunch(endpoint) } : { proxy: proxyFor(endpoint) },
    app: options.name,
    era: recallEra(endpoint),
    forwardRoots,
    defaultRoots: roots.map((folder) => pathToFileURL(folder).href),
    forwardSampling,
    // A server may list other tools to a client with views, so a lock that was made without them stays without.
    declaresViews: lock.entries.size === 0 || locksViews(lock),
    connectTimeoutMs: options.connectTimeoutMs,
  };
}
