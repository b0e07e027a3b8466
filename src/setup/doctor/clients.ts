// Whether each client goes through weir, and can start it.
import { isAbsolute } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files.ts";
import { shellWord } from "../../base/shell.ts";
import { quote } from "../../base/text.ts";
import type { Setup } from "../../config/setup.ts";
import { clientCommand } from "../advice.ts";
import { entryNameFor, type Place, placeTitle, readClientFile } from "../clients/client_file.ts";
import { CLIENT_IDS, type ClientId, CLIENTS, projectFiles, userFile } from "../clients/clients.ts";
import { type ClientRecords, importOf, installOf } from "../client_records.ts";
import { gatewayFileOf, otherGatewayFile } from "../clients/served_file.ts";
import { launchesWeir, weirTarget } from "../clients/server_entry.ts";
import { listServers } from "../clients/translate.ts";
import { appsOf, variablesOf } from "../session_apps.ts";
import { withdrawnFrom } from "../withdrawn.ts";
import { member, objectOrEmpty } from "../../wire/json.ts";
import { causeAndStep, type Diagnosis, note, problem } from "./diagnosis.ts";

export interface ClientReport {
  findings: Diagnosis[];
  /** The titles of the clients that start weir. */
  installed: string[];
  /** The variables that their entries hand to weir. */
  handedOver: Set<string>;
}

function variablesIn(entry: unknown): string[] {
  const { env, env_vars: forwarded } = objectOrEmpty(entry);
  const named = (Array.isArray(forwarded) ? forwarded : []).map((each) => objectOrEmpty(each).name ?? each);
  return [...Object.keys(objectOrEmpty(env)), ...named.map(String)];
}

function* entryFindings(place: Place, entry: unknown, setup: Setup): Generator<Diagnosis> {
  const { client, file } = place;
  const [title, install] = [placeTitle(place), clientCommand("install", client, file)];
  const { files, config, session: name } = weirTarget(entry);
  for (const path of [...files, ...config ? [config] : []]) {
    if (isAbsolute(path) && !statIfPresent(path)) {
      yield problem(title, `weir's entry names ${path}, which is gone`, install);
    }
  }
  if (!isAbsolute(files[0])) yield note(title, `weir's entry finds ${quote(files[0])} only by the PATH`, install);
  const other = otherGatewayFile(place, setup.config.path);
  if (other) {
    yield note(
      title,
      `weir's entry serves another gateway file, ${other}`,
      `if you trust it: weir doctor --config ${shellWord(other)}`,
    );
  }
  if (config !== setup.config.path || name === undefined) return;
  const session = setup.config.sessions.get(name);
  if (!session) {
    return yield problem(
      title,
      `weir's entry names the session ${quote(name)}, which is gone`,
      `${install} --session NAME`,
    );
  }
  // These two start a server with next to none of their own variables.
  if (client !== "claude-desktop" && client !== "codex") return;
  for (const app of appsOf(setup, session)) {
    for (const variable of variablesOf(app).filter((each) => !variablesIn(entry).includes(each))) {
      const toFile = `put the value in a private file, and name that with file "PATH" in ${app.config.guardfile}`;
      const message = `it does not hand weir the variable ${variable}, which ${app.config.name} needs`;
      yield problem(title, message, client === "codex" ? install : toFile);
    }
  }
}

function* directFindings(
  place: Place,
  isInstalled: boolean,
  setup: Setup,
  records: ClientRecords,
): Generator<Diagnosis> {
  const { client, file } = place;
  const title = placeTitle(place);
  const imported = importOf(records, setup.config.path, place)?.servers ?? [];
  const kept = installOf(records, file)?.kept ?? [];
  const [bypassing, unknown]: string[][] = [[], []];
  for (const listed of listServers(place)) {
    const { name, state, fingerprint } = listed;
    const reaches = `it reaches ${quote(name)} directly`;
    if (state === "direct") yield note(title, ...causeAndStep(`${reaches}: ${listed.reason}`, "leave it as it is"));
    if (state !== "ready") continue;
    const isImported = imported.some((each) => each.name === name && each.fingerprint === fingerprint);
    if (kept.includes(name)) {
      yield note(title, `${reaches}, as you asked`, `to end that, uninstall and install again without --keep`);
    } else if (isImported) bypassing.push(name);
    else unknown.push(name);
  }
  const reaches = (names: string[]): string => `it reaches ${names.map(quote).join(", ")} directly, past every guard`;
  const install = clientCommand("install", client, file);
  if (bypassing.length > 0) yield problem(title, reaches(bypassing), install);
  if (unknown.length > 0) {
    // Leaving a whole client out can be a choice.
    yield (isInstalled ? problem : note)(
      title,
      reaches(unknown),
      `${clientCommand("import", client, file)}, then ${install}; add --keep SERVER for one that is to stay direct`,
    );
  }
}

function* withdrawnFindings(
  place: Place,
  entry: unknown,
  { config }: Setup,
  records: ClientRecords,
): Generator<Diagnosis> {
  const session = weirTarget(entry).session ?? importOf(records, config.path, place)?.session;
  for (const { name, isOff, reason } of withdrawnFrom(place, config.sessions.get(session ?? ""), config, records)) {
    yield (isOff ? problem : note)(
      placeTitle(place),
      ...causeAndStep(`${quote(name)} was ${reason}`, "remove its bind"),
    );
  }
}

/** The gateway files that the clients' own entries serve. A project's file is someone else's word. */
export function gatewayFilesInUse(): string[] {
  return CLIENT_IDS.flatMap((client) => {
    try {
      const entries = readClientFile(client, userFile(client)).places.flatMap(({ servers }) => Object.values(servers));
      return entries.flatMap((entry) => gatewayFileOf(entry) ?? []).filter((path) => statIfPresent(path));
    } catch {
      // It is reported once there is a gateway file to check it against.
      return [];
    }
  });
}

/** Looks at the clients' own files, this project's, and any other that weir has dealt with. */
export function checkClients(setup: Setup, records: ClientRecords): ClientReport {
  const known = [
    ...CLIENT_IDS.map((client) => ({ client, file: userFile(client) })),
    ...projectFiles(Deno.cwd()),
    ...records.imports.filter(({ config }) => config === setup.config.path),
    ...records.installs,
  ];
  const report: ClientReport = { findings: [], installed: [], handedOver: new Set() };
  for (const [file, client] of new Map<string, ClientId>(known.map(({ file, client }) => [file, client]))) {
    try {
      for (const place of readClientFile(client, file).places) {
        const own = member(place.servers, entryNameFor(place));
        const entry = launchesWeir(own) ? own : Object.values(place.servers).find(launchesWeir);
        if (entry) {
          report.installed.push(placeTitle(place));
          for (const variable of variablesIn(entry)) report.handedOver.add(variable);
          report.findings.push(...entryFindings(place, entry, setup));
        }
        report.findings.push(...directFindings(place, entry !== undefined, setup, records));
        report.findings.push(...withdrawnFindings(place, entry, setup, records));
      }
    } catch (error) {
      report.findings.push(problem(CLIENTS[client].title, ...causeAndStep(messageOf(error), "correct the file")));
    }
  }
  return report;
}
