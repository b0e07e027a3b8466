// Writing what an import has found: guardfiles and locks, then the gateway file, then the records.
import { messageOf } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { plural, quote } from "../../base/text.ts";
import { offeredWhenLocked } from "../../contract/lock.ts";
import { matchesGlob } from "../../policy/glob.ts";
import type { Pulled } from "../../registry/pull.ts";
import type { Place } from "../clients/client_file.ts";
import type { GatewayDraft } from "./gateway_draft.ts";
import { saveGuardfile } from "./guardfile_writer.ts";
import type { ImportPlan, ImportStep, Job, PlacePlan } from "./plan.ts";
import type { PullResult } from "./pull.ts";
import {
  type ClientRecords,
  type ImportedServer,
  importOf,
  serversOf,
  UNRELAYED,
  writeClientRecords,
} from "../client_records.ts";
import type { Server } from "../clients/translate.ts";

export type ImportResult =
  & { place: Place; name: string }
  & (
    | { status: "imported"; app: string; tools: number; notes: string[] }
    | { status: "unchanged"; app: string }
    | { status: "direct"; reason: string }
    | { status: "withdrawn"; reason: string }
    | { status: "off" }
  );

/** An app as it stands after this import. */
interface App extends Pick<ImportedServer, "app" | "written" | "scope" | "unrelayed"> {
  can: string[];
  offered: string[];
  notes: string[];
}

function isSwitchedOn({ enabledTools, disabledTools }: Server, tool: string): boolean {
  return (enabledTools?.includes(tool) ?? true) && !disabledTools.some((glob) => matchesGlob(glob, tool));
}

async function writeApp(job: Job, pulled: Pulled, gateway: GatewayDraft): Promise<App> {
  const { app, file, servers, secrets: { endpoint, trimmed }, scope, replaces } = job;
  const notes = await saveGuardfile(pulled, endpoint, job);
  const longest = (key: "timeoutMs" | "connectTimeoutMs"): number => Math.max(...servers.map((each) => each[key] ?? 0));
  if (!replaces) {
    gateway.addApp(app, { timeoutMs: longest("timeoutMs"), connectTimeoutMs: longest("connectTimeoutMs") });
  }
  return {
    app,
    can: pulled.can,
    offered: pulled.listing.tools.map(({ name }) => name),
    written: hashOf(pulled.text),
    scope,
    unrelayed: UNRELAYED.filter((kind) => pulled.listing.capabilities[kind]),
    notes: [
      ...notes,
      ...trimmed.map((name) =>
        `${name} loses the white space at its ends; if it needs that, make it a literal in ${file}`
      ),
    ],
  };
}

class Importer {
  #apps = new Map<Job, App | string>();
  /** What this run has bound, by role and app. */
  #bound = new Map<string, string[]>();

  constructor(private readonly gateway: GatewayDraft, readonly records: ClientRecords) {}

  async write(job: Job, outcome: PullResult): Promise<void> {
    const app = "failure" in outcome
      ? outcome.failure
      : await writeApp(job, outcome.pulled, this.gateway).catch(messageOf);
    this.#apps.set(job, app);
  }

  #appOf(step: ImportStep & { kind: "pull" | "join" }): App | string {
    if (step.kind === "pull") return this.#apps.get(step.job)!;
    const { config: { name: app }, guardfile, lock } = step.files;
    const [earlier] = serversOf(this.records, this.gateway.config.path, app);
    return {
      app,
      can: guardfile.can,
      offered: [...offeredWhenLocked(lock)],
      notes: guardfile.forwardRoots
        ? []
        : [`it no longer gets the client's roots; if it needs them, add forward-roots to ${guardfile.path}`],
      written: earlier?.written,
      scope: earlier?.scope,
      unrelayed: earlier?.unrelayed ?? [],
    };
  }

  /** A tool that the client has switched off is left out of its role, since other clients may share the app. */
  #bind({ session, like }: PlacePlan, { app, can, offered }: App, server: Server): string[] {
    const { roles, sessions } = this.gateway.config;
    const key = `${session} ${app}`;
    const held = [session, ...(sessions.get(session)?.subject ?? like)?.roles ?? []];
    const present = held.flatMap((role) => roles.get(role) ?? []).filter((binding) => binding.app === app);
    if (present.length > 0) return present.flatMap(({ globs }) => globs);
    return this.#bound.getOrInsertComputed(key, () => {
      const isOn = (tool: string): boolean => isSwitchedOn(server, tool);
      const globs = [...offered, ...can].every(isOn) ? ["*"] : can.filter(isOn);
      this.gateway.bind(session, app, globs);
      return globs;
    });
  }

  #record({ place, session, like }: PlacePlan, server: ImportedServer): void {
    const { path: config, sessions } = this.gateway.config;
    let imported = importOf(this.records, config, place);
    const { client, file, at, project } = place;
    if (!imported) this.records.imports.push(imported = { config, client, file, at, project, session, servers: [] });
    imported.servers = [...imported.servers.filter(({ name }) => name !== server.name), server];
    if (!sessions.has(session)) this.gateway.addSession(session, like);
  }

  take(plan: PlacePlan, step: ImportStep): ImportResult {
    const about = { place: plan.place, name: step.name };
    if (step.kind === "off") return { ...about, status: "off" };
    if (step.kind === "withdrawn") return { ...about, status: "withdrawn", reason: step.reason };
    if (step.kind === "done") return { ...about, status: "unchanged", app: step.app };
    const found = step.kind === "direct" ? step.reason : this.#appOf(step);
    if (typeof found === "string") return { ...about, status: "direct", reason: found };
    const { name, server, fingerprint } = step as ImportStep & { kind: "pull" | "join" };
    const { app, can, offered, written, scope, unrelayed } = found;
    const globs = this.#bind(plan, found, server);
    const given = can.filter((tool) => globs.some((glob) => matchesGlob(glob, tool)));
    const stray = given.find((tool) => !isSwitchedOn(server, tool));
    if (stray) {
      const reason = `the client has switched ${quote(stray)} off, and the session ${plan.session} would get it; ` +
        `take it out of the bind for ${app} in ${this.gateway.config.path}`;
      return { ...about, status: "direct", reason };
    }
    this.#record(plan, { name, fingerprint, app, passed: server.passed, written, scope, unrelayed });
    const off = offered.filter((tool) => !isSwitchedOn(server, tool)).length;
    const lost = offered.filter((tool) => isSwitchedOn(server, tool) && !given.includes(tool)).length;
    const notes = [
      off > 0 && `${plural(off, "tool")} switched off, as in the client`,
      lost > 0 && `${plural(lost, "tool")} left out; weir tools ${app} shows which, and weir allow adds them`,
      server.asks && "the client's ask rules will not match its new tool names; rename them, or use weir import --gate",
      unrelayed.length > 0 && `weir does not relay its ${unrelayed.join(" and ")}`,
    ].filter((note) => typeof note === "string");
    return {
      ...about,
      status: "imported",
      app,
      tools: given.length,
      notes: [...notes, ...found.notes, ...server.notes],
    };
  }
}

/** `outcomes` are those of the plan's jobs, in order. */
export async function applyImport(
  { places, jobs }: ImportPlan,
  outcomes: PullResult[],
  gateway: GatewayDraft,
  records: ClientRecords,
): Promise<ImportResult[]> {
  const importer = new Importer(gateway, structuredClone(records));
  for (const [index, job] of jobs.entries()) await importer.write(job, outcomes[index]);
  const results = places.flatMap((plan) => plan.steps.map((step) => importer.take(plan, step)));
  await gateway.save();
  if (results.some(({ status }) => status === "imported")) writeClientRecords(importer.records);
  return results;
}
