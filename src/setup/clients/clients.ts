// The clients that weir knows, and where each keeps its servers.
import { basename, dirname, join, resolve } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files.ts";
import { homeFolder } from "../../base/folders.ts";
import { suggest } from "../../base/suggest.ts";
import { quote } from "../../base/text.ts";

export const CLIENT_IDS = ["claude-desktop", "claude-code", "cursor", "vscode", "codex"] as const;
export type ClientId = typeof CLIENT_IDS[number];

export interface Client {
  title: string;
  /** The top-level key that holds the servers. */
  key: string;
  /** Its file in a project, from the project's folder. */
  projectFile?: string[];
  /** How it writes a reference: `${NAME}`, or `${env:NAME}` and the like. Default: it has none. */
  references?: "shell" | "editor";
}

export const CLIENTS: Record<ClientId, Client> = {
  "claude-desktop": { title: "Claude Desktop", key: "mcpServers" },
  "claude-code": { title: "Claude Code", key: "mcpServers", projectFile: [".mcp.json"], references: "shell" },
  cursor: { title: "Cursor", key: "mcpServers", projectFile: [".cursor", "mcp.json"], references: "editor" },
  vscode: { title: "VS Code", key: "servers", projectFile: [".vscode", "mcp.json"], references: "editor" },
  codex: { title: "Codex", key: "mcp_servers", projectFile: [".codex", "config.toml"] },
};

export function clientNamed(name: string): ClientId {
  const id = CLIENT_IDS.find((each) => each === name);
  if (!id) throw new UsageError(`unknown client ${quote(name)}; ${suggest(name, CLIENT_IDS)}`);
  return id;
}

export interface Platform {
  os: string;
  home: string;
  env: Record<string, string | undefined>;
}

function thisPlatform(): Platform {
  return { os: Deno.build.os, home: homeFolder(), env: Deno.env.toObject() };
}

function appData({ os, home, env }: Platform): string {
  if (os === "darwin") return join(home, "Library", "Application Support");
  return os === "windows"
    ? env.APPDATA || join(home, "AppData", "Roaming")
    : env.XDG_CONFIG_HOME || join(home, ".config");
}

/** The Store's build of Claude Desktop reads a private copy of the roaming folder first. */
function packagedClaudeFolders({ os, home, env }: Platform): string[] {
  const packages = join(env.LOCALAPPDATA || join(home, "AppData", "Local"), "Packages");
  if (os !== "windows" || !statIfPresent(packages)) return [];
  const names = [...Deno.readDirSync(packages)].map(({ name }) => name).filter((name) => name.startsWith("Claude_"));
  return names.sort().map((name) => join(packages, name, "LocalCache", "Roaming", "Claude"));
}

/** The file that holds a client's servers for all projects. It may not exist. */
export function userFile(client: ClientId, platform = thisPlatform()): string {
  const { home, env } = platform;
  switch (client) {
    case "claude-desktop": {
      const files = [...packagedClaudeFolders(platform), join(appData(platform), "Claude")]
        .map((folder) => resolve(folder, "claude_desktop_config.json"));
      return files.find((file) => statIfPresent(file)) ?? files.at(-1)!;
    }
    case "claude-code":
      return resolve(env.CLAUDE_CONFIG_DIR || home, ".claude.json");
    case "cursor":
      return resolve(home, ".cursor", "mcp.json");
    case "vscode":
      return resolve(appData(platform), "Code", "User", "mcp.json");
    case "codex":
      return resolve(env.CODEX_HOME || join(home, ".codex"), "config.toml");
  }
}

/** The project that `file` belongs to, if it is a client's project file. */
export function projectOf(client: ClientId, file: string): string | undefined {
  const parts = CLIENTS[client].projectFile;
  if (!parts || file === userFile(client)) return undefined;
  const project = parts.reduce((folder) => dirname(folder), file);
  return join(project, ...parts) === file ? project : undefined;
}

/** The clients' files that the project in `folder` has. */
export function projectFiles(folder: string): { client: ClientId; file: string }[] {
  return CLIENT_IDS.map((client) => ({ client, file: join(folder, ...CLIENTS[client].projectFile ?? []) }))
    .filter(({ client, file }) => projectOf(client, file) && statIfPresent(file));
}

/** Whose file this is: by its place, else by its name, else by what only one client writes. */
export function guessClient(file: string, text: string): ClientId {
  const byPlace = CLIENT_IDS.find((client) => file === userFile(client) || projectOf(client, file));
  if (byPlace) return byPlace;
  if (file.endsWith(".toml")) return "codex";
  if (basename(file) === "claude_desktop_config.json") return "claude-desktop";
  if (basename(file) === ".claude.json") return "claude-code";
  if (!text.includes(`"mcpServers"`)) return /^\s*\[\s*"?mcp_servers/m.test(text) ? "codex" : "vscode";
  if (/\$\{(env:|userHome|workspaceFolder)/.test(text)) return "cursor";
  return /\$\{|"projects"\s*:/.test(text) ? "claude-code" : "claude-desktop";
}
