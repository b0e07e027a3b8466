// What `import` says last: where things stand, and what to do next.
import { shellWord } from "../base/shell.ts";
import { plural, visible } from "../base/text.ts";
import { Catalog } from "../catalog/catalog.ts";
import type { Setup } from "../config/setup.ts";
import { clientCommand, configWords } from "../setup/advice.ts";
import type { ClientRecords, Imported } from "../setup/client_records.ts";
import { weirTarget } from "../setup/clients/weir_target.ts";
import type { ImportResult } from "../setup/import/apply.ts";
import { canBePinned } from "../setup/import/pin.ts";
import { listSizes, searchAdvice, sizeText } from "../setup/list_size.ts";
import { withShortPaths } from "./layout.ts";

/** The command line of this import, with other flags. */
export function importCommand(flag: string, path: string | undefined, configFlag: string | undefined): string {
  return `weir import${path ? ` ${shellWord(path)}` : ""} ${flag}${configWords(configFlag)}`;
}

export function summaryText(results: ImportResult[], gateway: string): string {
  const imported = results.filter((result) => result.status === "imported");
  const direct = results.filter(({ status }) => status === "direct").length;
  const apps = plural(new Set(imported.map(({ app }) => app)).size, "server");
  const done = imported.length > 0 ? `Imported ${apps} into ${gateway}.` : "Nothing new was imported.";
  const stay = direct === 1 ? "1 stays in its client as it is." : `${direct} stay in their clients as they are.`;
  return direct > 0 ? `${done} ${stay}` : done;
}

/** The size of each list that has grown. */
export function sizeLines(setup: Setup, records: ClientRecords, sessions: string[]): string[] {
  return listSizes(new Catalog(setup), records).filter(({ session }) => sessions.includes(session)).map((size) =>
    `The list of ${visible(size.session)} has ${sizeText(size)}.` +
    (size.wantsSearch ? ` That is large: ${searchAdvice(size, setup.config.path)}.` : "")
  );
}

/** The apps of these imports whose commands name no version. */
export function appsToPin({ apps }: Setup, imports: Imported[]): string[] {
  const written = imports.flatMap(({ servers }) => servers).filter((server) => server.written).map(({ app }) => app);
  return apps.filter(({ config }) => config.enabled && written.includes(config.name))
    .filter(({ guardfile }) => guardfile && canBePinned(guardfile.endpoint)).map(({ config }) => config.name);
}

/** Says how to install in each client that still has a direct entry for an imported server. */
export function installLines(results: ImportResult[], configFlag: string | undefined): string[] {
  const ready = results.filter(({ status }) => status === "imported" || status === "unchanged")
    .filter(({ place, name }) => Object.hasOwn(place.servers, name) && !weirTarget(place.servers[name]));
  const commands = new Set(ready.map(({ place }) => clientCommand("install", place.client, place.file)));
  if (commands.size === 0) return [];
  return [
    "",
    "Next, put weir in their place:",
    ...[...commands].map((each) => withShortPaths(`  ${each}${configWords(configFlag)}`)),
  ];
}
