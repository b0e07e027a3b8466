// Finding a client by its name, its files, and whose a file is.
import { basename, dirname, extname, join, resolve } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { readTextIfPresent, statIfPresent } from "../../base/files.ts";
import { namesInFolder, type Platform, thisPlatform } from "../../base/folders.ts";
import { suggest } from "../../base/suggest.ts";
import { quote } from "../../base/text.ts";
import type { Client, Folders, SyntaxName } from "./client.ts";
import { KNOWN_CLIENTS } from "./known_clients.ts";

export type ClientId = keyof typeof KNOWN_CLIENTS;
export const CLIENTS: Record<ClientId, Client> = KNOWN_CLIENTS;
export const CLIENT_IDS = Object.keys(CLIENTS) as ClientId[];

export function clientNamed(name: string): ClientId {
  const id = CLIENT_IDS.find((each) => each === name);
  if (!id) throw new UsageError(`unknown client ${quote(name)}; ${suggest(name, CLIENT_IDS)}`);
  return id;
}

function foldersOn({ os, home, env }: Platform): Folders {
  const xdg = env.XDG_CONFIG_HOME || join(home, ".config");
  const roaming = env.APPDATA || join(home, "AppData", "Roaming");
  const apps = os === "darwin" ? join(home, "Library", "Application Support") : os === "windows" ? roaming : xdg;
  return { os, home, env, xdg, apps };
}

function possibleFiles(client: ClientId, platform = thisPlatform()): string[] {
  return CLIENTS[client].files(foldersOn(platform)).map((file) => resolve(file));
}

/** The files that hold a client's servers for all projects. If none exists, the one that it would read. */
export function userFiles(client: ClientId, platform = thisPlatform()): string[] {
  const files = possibleFiles(client, platform);
  const present = files.filter((file) => statIfPresent(file));
  return present.length === 0 ? [files[0]] : CLIENTS[client].readsEveryFile ? present : [present[0]];
}

export function userFile(client: ClientId, platform = thisPlatform()): string {
  return userFiles(client, platform)[0];
}

/** The project that `file` belongs to, if it is a client's project file. */
export function projectOf(client: ClientId, file: string): string | undefined {
  if (possibleFiles(client).includes(file)) return undefined;
  for (const name of CLIENTS[client].projectFiles ?? []) {
    const project = name.split("/").reduce((folder) => dirname(folder), file);
    if (join(project, name) === file) return project;
  }
}

/** The clients' files that the project in `folder` has. */
export function projectFiles(folder: string): { client: ClientId; file: string }[] {
  return CLIENT_IDS.flatMap((client) =>
    (CLIENTS[client].projectFiles ?? []).map((name) => ({ client, file: join(folder, name) }))
  ).filter(({ client, file }) => projectOf(client, file) && statIfPresent(file));
}

/** The client that keeps a file at this path, or under this name. */
export function ownerOf(file: string): ClientId | undefined {
  const isDistinctive = !/^(mcp|settings|config)\.json$/.test(basename(file));
  return CLIENT_IDS.find((client) => possibleFiles(client).includes(file) || projectOf(client, file)) ??
    CLIENT_IDS.find((client) =>
      isDistinctive && possibleFiles(client).some((each) => basename(each) === basename(file))
    );
}

function syntaxSuggestedBy(file: string, text: string): SyntaxName {
  if (extname(file) === ".toml" || /^\s*\[\s*"?mcp_servers/m.test(text)) return "toml";
  return /^\.ya?ml$/.test(extname(file)) || /^extensions:/m.test(text) ? "yaml" : "json";
}

/** Whose file this looks like, by its syntax, its key, and what only one client writes. */
export function guessClient(file: string, text: string): ClientId {
  const syntax = syntaxSuggestedBy(file, text);
  const readers = CLIENT_IDS.filter((client) => (CLIENTS[client].syntax ?? "json") === syntax);
  const key = readers.map((client) => CLIENTS[client].key).find((each) => text.includes(`"${each}"`));
  const candidates = readers.filter((client) => key === undefined || CLIENTS[client].key === key);
  // The later rows have the more telling marks.
  return candidates.findLast((client) => CLIENTS[client].mark?.test(text)) ?? candidates[0];
}

/** The client's extensions that bring servers of their own, which no entry in its file names. */
export function extensionsOf(client: ClientId): string[] {
  const { extensions } = CLIENTS[client];
  if (!extensions) return [];
  const folder = join(dirname(userFile(client)), extensions.folder);
  return namesInFolder(folder).filter((name) => {
    const marker = join(folder, name, extensions.marker);
    return statIfPresent(marker) && (extensions.holds?.test(readTextIfPresent(marker) ?? "") ?? true);
  });
}
