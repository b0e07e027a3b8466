// What the Catalog tab draws. Every verdict in it is the gateway's own.
import { resolve } from "node:path";
import { shellWord } from "../base/shell.ts";
import { compareText } from "../base/text.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Entry } from "../catalog/entry.ts";
import { justificationField, qualify } from "../catalog/names.ts";
import { statusOf, statusOfGlob } from "../catalog/report.ts";
import type { ResourceSource } from "../catalog/resource_sources.ts";
import type { Tier1 } from "../catalog/tier1.ts";
import type { View } from "../catalog/view.ts";
import { defaultGatewayFile } from "../config/location.ts";
import type { AppFiles } from "../config/setup.ts";
import { offeredWhenLocked } from "../contract/lock.ts";
import { indexRules, type RuleFinder } from "../policy/match.ts";
import type { Rule } from "../policy/types.ts";
import { globsOverlap } from "../policy/uri.ts";
import type { AppLanes, CatalogData, Lane, LeftOut, SharedTier } from "./routes.ts";
import type { Snapshot } from "./watched_setup.ts";

/** A tool's status is compared across this many sessions of one Tier 1 at most. */
const MAX_PEERS = 8;

interface Session {
  /** The name in ASCII, which comes back from the page unchanged. */
  id: string;
  name: string;
  view: View;
}

function describeTier(tier1: Tier1, sessions: Session[]): SharedTier {
  return {
    roles: sessions[0].view.subject.roles,
    size: [...tier1.bound.values()].filter(({ fault }) => !fault).length,
    sessions: sessions.map(({ id, name, view }) => ({ id, name, subject: view.subject, listed: view.list().length })),
  };
}

/** The tools that the upstream had at the last lock, and that the guardfile does not name. */
function leftOutOf({ config: { name: app }, guardfile, lock }: AppFiles, gatewayFile: string): LeftOut[] {
  const named = new Set([...guardfile?.can ?? [], ...guardfile?.withhold.keys() ?? []]);
  const flags = resolve(gatewayFile) === resolve(defaultGatewayFile()) ? [] : ["--config", resolve(gatewayFile)];
  return [...offeredWhenLocked(lock).difference(named)].sort().map((tool) => {
    const words = ["weir", "allow", ...flags, app, ...tool.startsWith("-") ? ["--"] : [], tool];
    return { fullName: qualify(app, tool), tool, command: words.map(shellWord).join(" ") };
  });
}

function bindingLine(node: string, app: string | null, name: string): string {
  return `${node} ${JSON.stringify(app)} ${JSON.stringify(name)}`;
}

function rulesNaming(rules: readonly Rule[]): Lane["rules"] {
  return rules.map(({ name, where }) => ({ name, where }));
}

function entryLane(entry: Entry, view: View, peers: Session[], findRules: RuleFinder): Lane {
  const { name, fullName, app, tool, hint, contract, fault, guardfile } = entry;
  const kind = entry.kind === "prompt" ? "prompt" : "tool";
  const selection = view.selection(kind);
  const isBound = selection.tier1.bound.has(name);
  return {
    ...{ kind, name, fullName, tool },
    hint: kind === "tool" ? hint : undefined,
    hintIsOwn: guardfile?.hints.has(tool),
    description: typeof contract?.description === "string" ? contract.description : undefined,
    withheld: entry.source === "withheld",
    reach: !isBound || fault ? 1 : selection.resolve(name) ? 3 : 2,
    addedArgument: kind === "tool" && view.overlay.swaps.has(name)
      ? justificationField(view.options.nativeApp)
      : undefined,
    rules: rulesNaming(findRules(entry)),
    binding: isBound ? undefined : bindingLine(kind === "tool" ? "bind" : "prompts", app, tool),
    peers: peers.map((peer) => statusOf(peer.view, entry).status),
    ...statusOf(view, entry),
  };
}

function globLane(source: ResourceSource, glob: string, view: View, peers: Session[], rules: readonly Rule[]): Lane {
  const { status, reason } = statusOfGlob(view, source, glob);
  return {
    ...{ kind: "resource", name: glob, fullName: glob, tool: glob, status, reason, withheld: false },
    reach: status === "no_binding" || status === "unavailable" ? 1 : status === "hidden_policy" ? 2 : 3,
    rules: rulesNaming(rules.filter(({ resources }) => resources.some((other) => globsOverlap(glob, other)))),
    binding: status === "no_binding" ? bindingLine("resources", source.app, glob) : undefined,
    peers: peers.map((peer) => statusOfGlob(peer.view, source, glob).status),
  };
}

function appLanes(catalog: Catalog, onDisk: AppFiles[], view: View, peers: Session[]): AppLanes[] {
  const { setup, inventory, prompts, resourceSources } = catalog;
  const { rules } = setup.config;
  const findRules = indexRules(rules);
  const laneOf = (entry: Entry): Lane => entryLane(entry, view, peers, findRules);
  const byApp = Map.groupBy(inventory, ({ app }) => app);
  const othersOf = (name: string): Lane[] => [
    ...prompts.filter(({ app }) => app === name).map(laneOf),
    ...resourceSources.filter(({ app }) => app === name).flatMap((source) => {
      return source.guardfile.resources.map((glob) => globLane(source, glob, view, peers, rules));
    }),
  ];
  const apps = setup.apps.map((files, index): AppLanes => {
    const { name, enabled } = files.config;
    const leftOut = leftOutOf(files, setup.config.path);
    const lanes = (byApp.get(name) ?? []).map(laneOf);
    return {
      name,
      native: false,
      fault: onDisk[index].fault,
      paused: !enabled,
      unexposed: leftOut.length,
      leftOut,
      lanes,
      others: othersOf(name),
    };
  });
  const lanes = (byApp.get(null) ?? []).map(laneOf);
  const native = {
    name: view.options.nativeApp,
    native: true,
    paused: false,
    unexposed: 0,
    leftOut: [],
    lanes,
    others: [],
  };
  return [...apps.sort((a, b) => compareText(a.name, b.name)), native];
}

/** Null while there is no session to draw. One that is gone gives way to the first. */
export function catalogData(snapshot: Snapshot, sessionId?: string, preview?: boolean): CatalogData | null {
  const config = snapshot.setup?.config;
  if (!config?.sessions.size) return null;
  const policyFilter = { shown: preview ?? config.catalog.policyFilter, inFile: config.catalog.policyFilter };
  const catalog = snapshot.catalog(policyFilter.shown);
  const sessions = [...config.sessions.values()].map(({ name, subject }): Session => {
    return { id: encodeURIComponent(name), name, view: catalog.viewOf(subject) };
  });
  const { id, name, view } = sessions.find(({ id }) => id === sessionId) ?? sessions[0];
  // Grouped by the very object that the gateway shares.
  const tiers = Map.groupBy(sessions, ({ view }) => view.tier1);
  const peers = tiers.get(view.tier1)!.filter((peer) => peer.id !== id).slice(0, MAX_PEERS);
  return {
    policyFilter,
    tiers: [...tiers].map(([tier1, sharing]) => describeTier(tier1, sharing)),
    session: { id, name },
    peers: peers.map(({ name }) => name),
    apps: appLanes(catalog, snapshot.setup!.apps, view, peers),
  };
}
