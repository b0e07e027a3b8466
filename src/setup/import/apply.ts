// Writing what an import has found: guardfiles and locks, then the gateway file, then the records.
import { isDeepStrictEqual } from "node:util";
import { formatDuration } from "../../base/duration.ts";
import { messageOf } from "../../base/errors.ts";
import { readTextIfPresent } from "../../base/files.ts";
import { matchesGlob } from "../../base/glob.ts";
import { hashOf } from "../../base/hash.ts";
import { plural, quote } from "../../base/text.ts";
import type { LoadedApp } from "../../config/setup.ts";
import { type Binding, DEFAULT_APP_OPTIONS } from "../../config/types.ts";
import { labelOf } from "../../contract/kinds.ts";
import { type Lock, offeredWhenLocked } from "../../contract/lock.ts";
import type { Guardfile } from "../../guardfile/types.ts";
import type { Kind } from "../../policy/types.ts";
import type { Pulled } from "../../registry/pull.ts";
import { type ClientRecords, type ImportedServer, importOf, serversOf, writeClientRecords } from "../client_records.ts";
import type { Place } from "../clients/client_file.ts";
import { isSwitchedOn, type Server } from "../clients/servers.ts";
import { sandboxOf } from "../endpoints.ts";
import { unlistable } from "../session_apps.ts";
import type { Extension, ExtensionResult } from "./extension.ts";
import type { GatewayDraft } from "./gateway_draft.ts";
import { saveGuardfile } from "./guardfile_writer.ts";
import type { ImportPlan, ImportStep, Job, PlacePlan } from "./plan.ts";
import type { PullResult } from "./pull.ts";

export type ImportResult =
  & { place: Place; name: string }
  & (
    | { status: "imported"; app: string; tools: number; also: string[]; notes: string[] }
    | { status: "unchanged"; app: string }
    | { status: "failed"; app: string; reason: string }
    | { status: "direct"; reason: string }
    | { status: "withdrawn"; reason: string }
    | { status: "off" }
  );

/** An app as it stands after this import. */
interface App {
  guardfile: Guardfile;
  lock: Lock;
  record: Pick<ImportedServer, "app" | "written" | "scope" | "unrelayed" | "complete" | "pinned">;
  notes: string[];
  /** The tools that the server lists only to a client that offers sampling. */
  needSampling?: string[];
}

type StepOf<K extends ImportStep["kind"]> = Extract<ImportStep, { kind: K }>;

/** What an app serves beside tools, in words. */
function extrasOf({ prompts, resources, forwardInstructions }: Guardfile): string[] {
  return [
    ...prompts.length > 0 ? [plural(prompts.length, "prompt")] : [],
    ...resources.length > 0 ? ["resources"] : [],
    ...forwardInstructions ? ["instructions"] : [],
  ];
}

async function writeApp(job: Job, pulled: Pulled, gateway: GatewayDraft): Promise<App> {
  const { app, file, servers, secrets: { endpoint, trimmed }, scope, replaces, pin } = job;
  const { guardfile, lock, listing } = pulled;
  const notes = await saveGuardfile(pulled, pin ? guardfile.endpoint : endpoint, job);
  const longest = (key: "timeoutMs" | "connectTimeoutMs"): number =>
    Math.max(...servers.map((each) => each[key] ?? DEFAULT_APP_OPTIONS[key]));
  if (!replaces) {
    gateway.addApp(app, { timeoutMs: longest("timeoutMs"), connectTimeoutMs: longest("connectTimeoutMs") });
  }
  const unlisted = (["prompts", "resources"] as const).filter((kind) => listing.capabilities[kind] && !listing[kind]);
  return {
    guardfile,
    lock,
    record: {
      app,
      written: hashOf(pulled.text),
      scope,
      unrelayed: unlisted,
      complete: unlisted.length === 0,
      pinned: pin,
    },
    notes: [
      ...notes,
      ...(listing.keptOut ?? []).map((item) =>
        `${
          labelOf(item)
        } is kept out of the lock and is not served, since its name or schema holds one of the server's keys`
      ),
      ...trimmed.map((name) =>
        `${name} loses the white space at its ends; if it needs that, make it a literal in ${file}`
      ),
    ],
  };
}

class Importer {
  #apps = new Map<Job | Extension, App | string>();
  /** What this run has bound, by role, kind and app. */
  #bound = new Map<string, string[]>();

  constructor(private readonly gateway: GatewayDraft, readonly records: ClientRecords) {}

  async write(job: Job, outcome: PullResult): Promise<void> {
    const app = "failure" in outcome
      ? outcome.failure
      : await writeApp(job, outcome.pulled, this.gateway).then((app) => {
        return { ...app, notes: [...outcome.notes, ...app.notes], needSampling: outcome.needSampling };
      }, messageOf);
    this.#apps.set(job, app);
  }

  noteExtension(extension: Extension, outcome: ExtensionResult): void {
    if ("failure" in outcome) return void this.#apps.set(extension, outcome.failure);
    const { config } = outcome.files;
    for (const server of serversOf(this.records, this.gateway.config.path, config.name)) {
      // Import's own additions are no edit of the user's.
      if (server.written === extension.hash) server.written = hashOf(readTextIfPresent(config.guardfile) ?? "");
      if (extension.pin) server.pinned = true;
    }
    const app = this.#present(outcome.files);
    const record = { ...app.record, ...extension.extras && { unrelayed: [], complete: true } };
    this.#apps.set(extension, { ...app, record, notes: outcome.notes });
  }

  #present({ config: { name: app }, guardfile, lock }: LoadedApp): App {
    const servers = serversOf(this.records, this.gateway.config.path, app);
    // An app that import did not write is never added to.
    const { written, scope, unrelayed = [], complete = servers.length === 0, pinned } =
      servers.find((server) => server.complete) ?? servers.at(0) ?? {};
    return { guardfile, lock, record: { app, written, scope, unrelayed, complete, pinned }, notes: [] };
  }

  #joined({ files, extension, server }: StepOf<"join">): App | string {
    const app = extension ? this.#apps.get(extension)! : this.#present(files);
    if (typeof app === "string") return app;
    const { config: { guardfile: path, timeoutMs } } = files;
    const notes = [
      !app.guardfile.forwardRoots &&
      `it no longer gets the client's roots; if it needs them, add forward-roots to ${path}`,
      server.sampling && !app.guardfile.forwardSampling &&
      `it can no longer ask the client's model; if it needs to, add forward-sampling to ${path}`,
      sandboxOf(app.guardfile.endpoint) && !sandboxOf(server.endpoint) && `it runs in the sandbox of ${path}`,
      !app.record.written && `it serves what ${path} allows; weir tools ${app.record.app} shows the rest`,
      server.timeoutMs && server.timeoutMs !== timeoutMs &&
      `a call may take ${formatDuration(timeoutMs)}, and not ${formatDuration(server.timeoutMs)} as in the client; ` +
        `set timeout on its app in ${this.gateway.config.path}`,
    ];
    return { ...app, notes: [...app.notes, ...notes.filter((note) => typeof note === "string")] };
  }

  #bindings({ session, like }: PlacePlan, app: string): Binding[] {
    const { roles, sessions } = this.gateway.config;
    const held = [session, ...(sessions.get(session)?.subject ?? like)?.roles ?? []];
    return held.flatMap((role) => roles.get(role) ?? []).filter((binding) => binding.app === app);
  }

  /** Binds `globs`, unless the session has something of that kind from the app already. Gives what it then has. */
  #bind(plan: PlacePlan, app: string, kind: Kind, globs: string[]): string[] {
    const present = this.#bindings(plan, app).filter((binding) => binding.kind === kind);
    if (present.length > 0) return present.flatMap(({ globs }) => globs);
    return this.#bound.getOrInsertComputed(`${plan.session} ${kind} ${app}`, () => {
      this.gateway.bind(plan.session, app, globs, kind);
      return globs;
    });
  }

  #bindExtras(plan: PlacePlan, { record: { app }, guardfile }: App): void {
    if (guardfile.prompts.length > 0) this.#bind(plan, app, "prompt", ["*"]);
    if (guardfile.resources.length > 0) this.#bind(plan, app, "resource", ["*"]);
  }

  #record({ place, session, like }: PlacePlan, server: ImportedServer): void {
    const { path: config, sessions } = this.gateway.config;
    let imported = importOf(this.records, config, place);
    const { client, file, at, project } = place;
    if (!imported) this.records.imports.push(imported = { config, client, file, at, project, session, servers: [] });
    imported.servers = [...imported.servers.filter(({ name }) => name !== server.name), server];
    if (!sessions.has(session)) this.gateway.addSession(session, like);
  }

  #imported({ place }: PlacePlan, name: string, app: App, given: string[], notes: string[]): ImportResult {
    const faults = unlistable(app.lock, given);
    const tools = given.length - [...faults.values()].flat().length;
    const unserved = [...faults].map(([fault, names]) =>
      `${plural(names.length, "tool")} cannot be served, since ${fault}: ${names.map(quote).join(", ")}`
    );
    const also = extrasOf(app.guardfile);
    return { place, name, status: "imported", app: app.record.app, tools, also, notes: [...unserved, ...notes] };
  }

  /** A tool that the client has switched off is left out of its role, since other clients may share the app. */
  #takeOver(plan: PlacePlan, { name, server, fingerprint }: StepOf<"pull" | "join">, found: App): ImportResult {
    const { record, guardfile: { can }, lock } = found;
    const { app, unrelayed } = record;
    const offered = [...offeredWhenLocked(lock)];
    const isOn = (tool: string): boolean =>
      isSwitchedOn(server, tool) && (server.sampling || !found.needSampling?.includes(tool));
    const isOpen = server.enabledTools.every((globs) => globs.includes("*")) && [...offered, ...can].every(isOn);
    const globs = this.#bind(plan, app, "tool", isOpen && offered.length + can.length > 0 ? ["*"] : can.filter(isOn));
    const given = givenBy(globs, can);
    const stray = given.find((tool) => !isOn(tool));
    if (stray) {
      const reason = `the client has switched ${quote(stray)} off, and the session ${plan.session} would get it; ` +
        `take it out of the bind for ${app} in ${this.gateway.config.path}`;
      return { place: plan.place, name, status: "direct", reason };
    }
    this.#bindExtras(plan, found);
    this.#record(plan, { name, fingerprint, ...record, passed: server.passed, network: networkOf(server) });
    const off = offered.filter((tool) => !isSwitchedOn(server, tool)).length;
    const lost = offered.filter((tool) => isOn(tool) && !given.includes(tool)).length;
    const notes = [
      off > 0 && `${plural(off, "tool")} switched off, as in the client`,
      lost > 0 && `${plural(lost, "tool")} left out; weir tools ${app} shows which, and weir allow adds them`,
      unrelayed.length > 0 && `its ${unrelayed.join(" and ")} are not served yet; run weir import again to add them`,
    ].filter((note) => typeof note === "string");
    return this.#imported(plan, name, found, given, [...notes, ...found.notes, ...server.notes]);
  }

  #extended(plan: PlacePlan, { name, known, extension }: StepOf<"extend">): ImportResult {
    const about = { place: plan.place, name, app: known.app };
    const app = this.#apps.get(extension)!;
    if (typeof app === "string") return { ...about, status: "failed", reason: app };
    if (!known.complete) this.#bindExtras(plan, app);
    this.#record(plan, { ...known, ...app.record });
    if (extrasOf(app.guardfile).length === 0 && !extension.pin && !extension.sampling) {
      return { ...about, status: "unchanged" };
    }
    return this.#imported(
      plan,
      name,
      app,
      givenBy(this.#bind(plan, known.app, "tool", []), app.guardfile.can),
      app.notes,
    );
  }

  take(plan: PlacePlan, step: ImportStep): ImportResult {
    const about = { place: plan.place, name: step.name };
    switch (step.kind) {
      case "off":
        return { ...about, status: "off" };
      case "direct":
      case "withdrawn":
        return { ...about, status: step.kind, reason: step.reason };
      case "done":
        return { ...about, status: "unchanged", app: step.app };
      case "extend":
        return this.#extended(plan, step);
      default: {
        const app = step.kind === "pull" ? this.#apps.get(step.job)! : this.#joined(step);
        return typeof app === "string" ? { ...about, status: "direct", reason: app } : this.#takeOver(plan, step, app);
      }
    }
  }
}

function givenBy(globs: string[], can: string[]): string[] {
  return can.filter((tool) => globs.some((glob) => matchesGlob(glob, tool)));
}

function networkOf({ endpoint, inherited }: Server): ImportedServer["network"] {
  return endpoint.transport === "stdio" || Object.keys(inherited).length === 0 ? undefined : inherited;
}

/** The results of the plan's jobs and extensions, in their order. */
export interface Outcomes {
  pulls: PullResult[];
  extensions: ExtensionResult[];
}

export async function applyImport(
  { places, jobs, extensions }: ImportPlan,
  outcomes: Outcomes,
  gateway: GatewayDraft,
  records: ClientRecords,
): Promise<ImportResult[]> {
  const importer = new Importer(gateway, structuredClone(records));
  for (const [index, job] of jobs.entries()) await importer.write(job, outcomes.pulls[index]);
  for (const [index, extension] of extensions.entries()) importer.noteExtension(extension, outcomes.extensions[index]);
  const results = places.flatMap((plan) => plan.steps.map((step) => importer.take(plan, step)));
  await gateway.save();
  if (!isDeepStrictEqual(importer.records, records)) writeClientRecords(importer.records);
  return results;
}
