// Taking weir's entries out of a client's file, and putting the direct ones back.
import { join } from "node:path";
import { WeirError } from "../../base/errors.ts";
import { readTextIfPresent, statIfPresent } from "../../base/files.ts";
import { statePath } from "../../base/folders.ts";
import { hashOf } from "../../base/hash.ts";
import { replaceSaved } from "../../base/saved_text.ts";
import { shellWord } from "../../base/shell.ts";
import { objectOrEmpty } from "../../wire/json.ts";
import { type ClientRecords, type Installed, installOf, samePlace, writeClientRecords } from "../client_records.ts";
import { type ClientFile, ClientFileDraft, entryNameFor, type Place } from "../clients/client_file.ts";
import { normalised } from "../clients/server_entry.ts";
import { gatewayTarget, weirTarget } from "../clients/weir_target.ts";
import { backUp, type ClientFileChange, type Edit, withInstall } from "./change.ts";
import { differencesIn } from "./differences.ts";

/** Without its record, removing an entry would leave the client with no servers. */
function checkStateFolder({ path }: ClientFile, entry: unknown): void {
  const folder = objectOrEmpty(normalised(entry).env).WEIR_STATE_DIR;
  if (typeof folder !== "string" || folder === statePath() || !statIfPresent(join(folder, "clients.json"))) return;
  throw new WeirError(
    `${path}: weir was installed with another state folder; run this again with WEIR_STATE_DIR=${shellWord(folder)}`,
  );
}

/** The names of the entries that install wrote. */
function installedIn(place: Place, record: Installed | undefined): string[] {
  return Object.entries(place.servers).filter(([name, raw]) =>
    weirTarget(raw) && (name === entryNameFor(place) ||
      (record ? record.added.some((each) => each.name === name && samePlace(each, place)) : gatewayTarget(raw)?.app))
  ).map(([name]) => name);
}

export async function planUninstall(file: ClientFile, records: ClientRecords): Promise<ClientFileChange> {
  const record = installOf(records, file.path);
  const removed = record?.removed ?? [];
  const draft = new ClientFileDraft(file);
  const edits: Edit[] = [];
  const differences: Edit[] = [];
  for (const place of file.places) {
    const names = installedIn(place, record);
    for (const name of names) {
      if (!record) checkStateFolder(file, place.servers[name]);
      draft.cut(place.at, name);
      const why = record ? "" : `weir has no record of what it replaced; look in ${statePath("backups")}`;
      const isReplaced = removed.some((each) => each.name === name && samePlace(each, place));
      if (!isReplaced) edits.push({ verb: "remove", at: place.at, name, why });
    }
    if (record && names.length > 0) differences.push(...await differencesIn(place, place.servers[names[0]], records));
  }
  for (const { at, name, entry } of removed) {
    const isBack = draft.has(at, name);
    const own = differences.filter((each) => each.verb === "restore" && each.name === name && samePlace(each, { at }));
    const why = isBack ? "the file has it again" : own.map((each) => each.why).join("\n");
    edits.push({ verb: isBack ? "keep" : "restore", at, name, why });
    if (!isBack) draft.put(at, name, entry);
  }
  edits.push(...differences.filter(({ verb }) => verb !== "restore"));
  if (record?.written !== hashOf(file.text ?? "")) {
    return { file, text: edits.length > 0 ? draft.text : file.text, edits };
  }
  // A file that nobody has touched since goes back byte for byte.
  return { file, text: record.backup && (readTextIfPresent(record.backup) ?? draft.text), edits };
}

export function applyUninstall({ file, text }: ClientFileChange, records: ClientRecords): void {
  if (text !== file.text) backUp(file);
  if (text !== undefined) replaceSaved(file, text);
  else if (file.text !== undefined) {
    replaceSaved(file, file.text);
    Deno.removeSync(file.path);
  }
  const imports = records.imports.map((each) => each.file === file.path ? { ...each, uninstalled: true } : each);
  writeClientRecords(withInstall({ ...records, imports }, file.path));
}
