// Which app and which session each of the clients' servers gets. Nothing is started or written here.
import { basename } from "node:path";
import { readTextIfPresent, statIfPresent } from "../../base/files.ts";
import { hashOf } from "../../base/hash.ts";
import { type AppFiles, loadApp, type LoadedApp } from "../../config/setup.ts";
import type { Subject } from "../../policy/types.ts";
import { type Scope, SCOPES } from "../../registry/scope.ts";
import { member } from "../../wire/json.ts";
import { entryNameFor, type Place } from "../clients/client_file.ts";
import { identityOf } from "../endpoints.ts";
import type { GatewayDraft } from "./gateway_draft.ts";
import { type ClientRecords, type ImportedServer, importOf, serversOf } from "../client_records.ts";
import { expand, referencesIn } from "../clients/references.ts";
import { planSecretFiles, type SecretFiles } from "./secret_files.ts";
import { otherGatewayFile } from "../clients/served_file.ts";
import { weirTarget } from "../clients/server_entry.ts";
import { type ListedServer, listServers, type Server } from "../clients/translate.ts";
import { withdrawnFrom } from "../withdrawn.ts";

/** Leaves room for a tool's name before clients need an alias for the two. */
const LONGEST_NAME = 24;

/** A server to connect to, on behalf of every client that has it. */
export interface Job {
  app: string;
  file: string;
  servers: Server[];
  secrets: SecretFiles;
  scope: Scope;
  /** Whether it writes anew a guardfile that an earlier import wrote. */
  replaces: boolean;
}

export type ImportStep =
  & { name: string }
  & (
    | { kind: "off" }
    | { kind: "withdrawn"; isOff: boolean; reason: string }
    | { kind: "done"; app: string }
    | { kind: "direct"; reason: string }
    | { kind: "pull"; job: Job; server: Server; fingerprint: string }
    | { kind: "join"; files: LoadedApp; server: Server; fingerprint: string }
  );

export interface PlacePlan {
  place: Place;
  /** Also the name of its role. */
  session: string;
  /** The session that the client runs weir with already. */
  like?: Subject;
  /** The gateway file that the client runs weir with, if it is not this one. */
  otherGateway?: string;
  steps: ImportStep[];
}

export interface ImportPlan {
  places: PlacePlan[];
  jobs: Job[];
}

export function slugOf(name: string, fallback: string): string {
  const words = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return words.replace(/^-/, "").slice(0, LONGEST_NAME).replace(/-$/, "") || fallback;
}

function firstFree(stem: string, isFree: (name: string) => boolean): string {
  for (let count = 1;; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    if (isFree(name)) return name;
  }
}

/** A server cannot be asked for its tools without its variables. */
function missingVariable({ passed }: Server): string | undefined {
  const unset = passed.find(({ name, template }) => !Deno.env.get(name) && !expand(template));
  const reference = unset && referencesIn(unset.template).find((each) => !expand([each]));
  if (!reference) return undefined;
  return reference.prompted
    ? `the client asks you for one of its values; put that in ${reference.variable} for one run of weir import`
    : `it needs the variable ${reference.variable}, which is not set here; set it and run weir import again`;
}

class Planner {
  readonly jobs = new Map<string, Job>();
  #sessions = new Set<string>();
  #apps: AppFiles[];

  constructor(
    private readonly gateway: GatewayDraft,
    private readonly records: ClientRecords,
    private readonly scope: Scope,
  ) {
    this.#apps = [...gateway.config.apps.values()].map(loadApp);
  }

  #newSession({ client, project }: Place): string {
    const { path, roles, sessions } = this.gateway.config;
    const isClaimed = (name: string): boolean =>
      this.#sessions.has(name) || this.records.imports.some((each) => each.config === path && each.session === name);
    const stem = project ? `${client}-${slugOf(basename(project), "project")}` : client;
    // A session with a role of its own name is an earlier import's, or was written for this client.
    return firstFree(
      stem,
      (name) => !isClaimed(name) && (sessions.get(name)?.subject.roles.includes(name) ?? !roles.has(name)),
    );
  }

  #job(app: string, file: string, server: Server, replaced?: ImportedServer): Job {
    const secrets = planSecretFiles(server.endpoint, this.gateway.folder, app);
    // A change of a server's settings is no reason to allow more of its tools.
    const scope = SCOPES.find((each) => each === this.scope || replaced && each === (replaced.scope ?? "read-only"))!;
    return { app, file, servers: [], secrets, scope, replaces: replaced !== undefined };
  }

  #newJob(name: string, server: Server): Job {
    const { apps, catalog } = this.gateway.config;
    const jobFor = (app: string): Job => this.#job(app, this.gateway.guardfileFor(app), server);
    const fits = ({ app, file, secrets }: Job): boolean =>
      app !== catalog.nativeApp && !apps.has(app) && !this.jobs.values().some((job) => job.app === app) &&
      !statIfPresent(file) && [...secrets.files].every(([path, text]) => (readTextIfPresent(path) ?? text) === text);
    return jobFor(firstFree(slugOf(name, "server"), (app) => fits(jobFor(app))));
  }

  /** Whether writing an app's guardfile anew would cost no one anything. */
  #mayReplace(known: ImportedServer, file: string): boolean {
    const { path, roles } = this.gateway.config;
    return known.written === hashOf(readTextIfPresent(file) ?? "") &&
      serversOf(this.records, path, known.app).length === 1 &&
      [...roles.values()].filter((bindings) => bindings.some(({ app }) => app === known.app)).length <= 1;
  }

  #step(listed: Exclude<ListedServer, { state: "weir" }>, known: ImportedServer | undefined): ImportStep {
    const { name, fingerprint } = listed;
    const direct = (reason: string): ImportStep => ({ name, kind: "direct", reason });
    if (listed.state === "off") return { name, kind: "off" };
    if (listed.state === "direct") return direct(listed.reason);
    const { server } = listed;
    const earlier = this.#apps.find(({ config }) => config.name === known?.app)?.config;
    if (earlier && known?.fingerprint === fingerprint) return { name, kind: "done", app: earlier.name };
    const leftOver = known && !earlier && this.gateway.guardfileFor(known.app);
    if (leftOver && statIfPresent(leftOver)) {
      return direct(`its app was taken out of the gateway file; delete ${leftOver} to import it afresh`);
    }
    const identity = identityOf(server.endpoint);
    const files = this.#apps.find(({ config, guardfile }) =>
      guardfile && identityOf(guardfile.endpoint) === identity && (!earlier || config === earlier)
    );
    if (files) {
      return files.state === "broken" ? direct(files.fault) : { name, kind: "join", files, server, fingerprint };
    }
    if (earlier && !this.#mayReplace(known!, earlier.guardfile)) {
      return direct(
        `it has changed, and ${earlier.guardfile} is edited or shared; make the same change there, ` +
          "or rename the server in the client to import it as a second app",
      );
    }
    const missing = missingVariable(server);
    if (missing) return direct(missing);
    const job = earlier
      ? this.jobs.getOrInsertComputed(
        this.jobs.has(identity) ? earlier.name : identity,
        () => this.#job(earlier.name, earlier.guardfile, server, known),
      )
      : this.jobs.getOrInsertComputed(identity, () => this.#newJob(name, server));
    job.servers.push(server);
    return { name, kind: "pull", job, server, fingerprint };
  }

  plan(place: Place): PlacePlan {
    const { path, sessions } = this.gateway.config;
    const imported = importOf(this.records, path, place);
    const session = imported?.session ?? this.#newSession(place);
    this.#sessions.add(session);
    const target = weirTarget(member(place.servers, entryNameFor(place)));
    const withdrawn = withdrawnFrom(place, sessions.get(session), this.gateway.config, this.records);
    const steps = listServers(place).flatMap((listed) =>
      listed.state === "weir" || withdrawn.some(({ name }) => name === listed.name)
        ? []
        : [this.#step(listed, imported?.servers.find(({ name }) => name === listed.name))]
    );
    steps.push(...withdrawn.map((each): ImportStep => ({ kind: "withdrawn", ...each })));
    const like = target.config === path && target.session ? sessions.get(target.session)?.subject : undefined;
    return { place, session, like, otherGateway: otherGatewayFile(place, path), steps };
  }
}

export function planImport(places: Place[], gateway: GatewayDraft, records: ClientRecords, scope: Scope): ImportPlan {
  const planner = new Planner(gateway, records, scope);
  const plans = places.filter((place) =>
    Object.keys(place.servers).length > 0 || importOf(records, gateway.config.path, place)
  ).map((place) => planner.plan(place));
  return { places: plans.filter(({ steps }) => steps.length > 0), jobs: [...planner.jobs.values()] };
}
