// Putting weir's entry in place of the direct ones, and taking that back.
import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { WeirError } from "../../base/errors.ts";
import { readTextIfPresent, statIfPresent, writeAtomically } from "../../base/files.ts";
import { statePath } from "../../base/folders.ts";
import { hashOf } from "../../base/hash.ts";
import { replaceSaved } from "../../base/saved_text.ts";
import { shellWord } from "../../base/shell.ts";
import { plural, quote } from "../../base/text.ts";
import { bindsTool } from "../../catalog/tier1.ts";
import type { AppFiles, Setup } from "../../config/setup.ts";
import type { Binding, SessionConfig } from "../../config/types.ts";
import { offeredWhenLocked } from "../../contract/lock.ts";
import { member, objectOrEmpty } from "../../wire/json.ts";
import { type ClientFile, ClientFileDraft, entryNameFor, type Place, syntaxOf } from "../clients/client_file.ts";
import type { Launcher } from "./launcher.ts";
import {
  type ClientRecords,
  type Imported,
  type ImportedServer,
  importOf,
  type Installed,
  installOf,
  samePlace,
  writeClientRecords,
} from "../client_records.ts";
import { otherGatewayFile } from "../clients/served_file.ts";
import { launchesWeir, weirTarget } from "../clients/server_entry.ts";
import { type ListedServer, listServers } from "../clients/translate.ts";
import { appsOf, bindingsOf } from "../session_apps.ts";
import { weirEntry } from "./weir_entry.ts";
import { withdrawnFrom } from "../withdrawn.ts";

/** What happens to one entry, for the user. */
export interface Edit {
  verb: "add" | "update" | "remove" | "restore" | "keep" | "note";
  at: string[];
  name: string;
  why: string;
}

/** An edit of a client's file that is worked out, and not yet made. */
export interface Change {
  file: ClientFile;
  /** Undefined to delete the file. */
  text: string | undefined;
  edits: Edit[];
}

/** Why a direct entry cannot go without the client losing something, if it cannot. */
export function whyItStays(
  listed: ListedServer,
  known: ImportedServer | undefined,
  apps: AppFiles[],
): string | undefined {
  if (listed.state === "direct") return listed.reason;
  if (!known) return "it is not imported; weir import takes it, or says why not";
  if (known.fingerprint !== listed.fingerprint) return "it has changed since it was imported; run weir import";
  const app = apps.find(({ config }) => config.name === known.app);
  return app ? app.fault : `the session is not bound to the app ${known.app}; bind it in the gateway file`;
}

/** What takes the place of a direct entry. */
function replacement(
  listed: ListedServer,
  { unrelayed }: ImportedServer,
  { guardfile, lock }: AppFiles,
  bindings: Binding[],
): string {
  const given = guardfile!.can.filter((tool) => bindsTool(bindings, tool)).length;
  const offered = offeredWhenLocked(lock).size;
  const losses = [
    ...unrelayed,
    ...guardfile!.forwardRoots ? [] : ["access to the client's roots"],
    ...listed.state === "ready" && listed.server.asks ? ["ask rules"] : [],
  ];
  const tools = given < offered ? `${given} of its ${plural(offered, "tool")}` : "its tools";
  return `weir serves ${tools}${losses.length > 0 ? `, but not its ${losses.join(" and ")}` : ""}`;
}

/** Says what would be lost with the entry that is there. Throws unless the user has asked for that. */
function displaced(place: Place, { setup, replace }: InstallSettings): string {
  const own = entryNameFor(place);
  const other = otherGatewayFile(place, setup.config.path);
  if (!other && !weirTarget(member(place.servers, own)).standalone) return "";
  const served = other ?? "one guardfile by itself";
  if (replace) return `; it no longer serves ${served}`;
  const advice = other ? `import and install with --config ${shellWord(other)}` : "rename that entry";
  throw new WeirError(
    `${place.file}: the entry ${quote(own)} serves ${served}; to keep that, ${advice}, or add --replace to give it up`,
  );
}

export interface InstallSettings {
  setup: Setup;
  records: ClientRecords;
  launcher: Launcher;
  /** Servers that stay direct, though weir serves them too. */
  keep: string[];
  /** Whether an entry of weir's that serves something else may go. */
  replace: boolean;
  /** The session for a place, or none to leave that place alone. */
  sessionFor(place: Place, imported: Imported | undefined): SessionConfig | undefined;
}

export function planInstall(file: ClientFile, settings: InstallSettings): Change & { record: Installed } {
  const { setup, records, launcher } = settings;
  const record: Installed = structuredClone(installOf(records, file.path)) ??
    { client: file.client, file: file.path, kept: [], added: [], removed: [] };
  record.kept = [...new Set([...record.kept, ...settings.keep])];
  const draft = new ClientFileDraft(file);
  const edits: Edit[] = [];
  for (const place of file.places) {
    const imported = importOf(records, setup.config.path, place);
    const session = settings.sessionFor(place, imported);
    if (!session) continue;
    const { at } = place;
    const apps = appsOf(setup, session);
    const own = entryNameFor(place);
    const say = (verb: Edit["verb"], name: string, why: string): void => void edits.push({ verb, at, name, why });
    const loss = displaced(place, settings);
    for (const { name, isOff, reason } of withdrawnFrom(place, session, setup.config, records)) {
      if (isOff) throw new WeirError(`${file.path}: ${quote(name)} was ${reason}`);
      say("note", name, reason);
    }
    const remove = (name: string): void => {
      record.removed = record.removed.filter((each) => each.name !== name || !samePlace(each, place));
      record.removed.push({ at, name, entry: draft.cut(at, name) });
    };
    for (const listed of listServers(place)) {
      const { name, state } = listed;
      if (state === "weir" && name !== own) say("keep", name, "it runs weir too");
      if (state === "weir" || state === "off") continue;
      const known = imported?.servers.find((server) => server.name === name);
      const reason = record.kept.includes(name) ? "you asked to keep it" : whyItStays(listed, known, apps);
      const app = apps.find(({ config }) => config.name === known?.app);
      if (reason) {
        say("keep", name, app && !app.fault ? `${reason} (weir serves it too, as it was imported)` : reason);
        continue;
      }
      say("remove", name, replacement(listed, known!, app!, bindingsOf(setup.config, session, known!.app)));
      remove(name);
    }
    const present = draft.has(at, own) ? place.servers[own] : undefined;
    if (present !== undefined && !launchesWeir(present)) {
      throw new WeirError(`${file.path}: another server is called ${quote(own)}; rename it, and run this again`);
    }
    const entry = weirEntry(place.client, { launcher, setup, session, imported, before: objectOrEmpty(present) });
    const serves = `session ${session.name}, with ${
      apps.map(({ config }) => config.name).join(", ") || "no server"
    }${loss}`;
    if (isDeepStrictEqual(structuredClone(present), structuredClone(entry))) {
      say("keep", own, serves);
      continue;
    }
    const ours = record.added.some((each) => each.name === own && samePlace(each, place));
    if (present && ours) draft.cut(at, own);
    else if (present) remove(own);
    if (!ours) record.added.push({ at, name: own });
    draft.put(at, own, syntaxOf(file.client).write(at, own, entry));
    say(present ? "update" : "add", own, serves);
  }
  return { file, text: draft.text, edits, record };
}

/** In the state folder, since a copy beside a project's file could be committed with its secrets. */
function backUp({ path, text, bom, client }: ClientFile): string | undefined {
  if (text === undefined) return undefined;
  const time = new Date().toISOString().replace(/\D/g, "").slice(0, 14);
  const backup = statePath("backups", `${client}-${time}-${hashOf(path + text).slice(0, 6)}-${basename(path)}`);
  writeAtomically(backup, bom + text, { secret: true });
  return backup;
}

function withInstall(records: ClientRecords, file: string, record?: Installed): ClientRecords {
  return {
    ...records,
    installs: [...records.installs.filter((each) => each.file !== file), ...record ? [record] : []],
  };
}

/** Gives the backup's path. The records are written first, so that no removed entry is ever without a record. */
export function applyInstall(
  { file, text, record }: ReturnType<typeof planInstall>,
  records: ClientRecords,
): string | undefined {
  const backup = backUp(file);
  const isFirst = !installOf(records, file.path);
  const undisturbed = isFirst || record.written === hashOf(file.text ?? "");
  const next = {
    ...record,
    backup: isFirst ? backup : record.backup,
    written: undisturbed ? hashOf(text!) : undefined,
  };
  writeClientRecords(withInstall(records, file.path, next));
  try {
    replaceSaved(file, text!);
  } catch (error) {
    writeClientRecords(records);
    throw error;
  }
  return backup;
}

/** Without its record, removing an entry would leave the client with no servers. */
function checkStateFolder({ path }: ClientFile, entry: unknown): void {
  const folder = objectOrEmpty(objectOrEmpty(entry).env).WEIR_STATE_DIR;
  if (typeof folder !== "string" || folder === statePath() || !statIfPresent(join(folder, "clients.json"))) return;
  throw new WeirError(
    `${path}: weir was installed with another state folder; run this again with WEIR_STATE_DIR=${shellWord(folder)}`,
  );
}

export function planUninstall(file: ClientFile, records: ClientRecords): Change {
  const record = installOf(records, file.path);
  const draft = new ClientFileDraft(file);
  const edits: Edit[] = [];
  for (const place of file.places) {
    const name = entryNameFor(place);
    if (!launchesWeir(member(place.servers, name))) continue;
    if (!record) checkStateFolder(file, place.servers[name]);
    draft.cut(place.at, name);
    const why = record ? "" : `weir has no record of what it replaced; look in ${statePath("backups")}`;
    edits.push({ verb: "remove", at: place.at, name, why });
  }
  for (const { at, name, entry } of record?.removed ?? []) {
    const isBack = draft.has(at, name);
    edits.push({ verb: isBack ? "keep" : "restore", at, name, why: isBack ? "the file has it again" : "" });
    if (!isBack) draft.put(at, name, entry);
  }
  if (record?.written !== hashOf(file.text ?? "")) {
    return { file, text: edits.length > 0 ? draft.text : file.text, edits };
  }
  // A file that nobody has touched since goes back byte for byte.
  return { file, text: record.backup && (readTextIfPresent(record.backup) ?? draft.text), edits };
}

export function applyUninstall({ file, text }: Change, records: ClientRecords): void {
  if (text !== file.text) backUp(file);
  if (text !== undefined) replaceSaved(file, text);
  else if (file.text !== undefined) {
    replaceSaved(file, file.text);
    Deno.removeSync(file.path);
  }
  writeClientRecords(withInstall(records, file.path));
}
