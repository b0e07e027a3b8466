// What the user has switched off outside a server's own entry. Of the five clients, only Claude Code has that in files.
import { join } from "node:path";
import { readTextIfPresent } from "../../base/files.ts";
import { homeFolder } from "../../base/folders.ts";
import { matchesGlob } from "../../policy/glob.ts";
import { type JsonObject, member, objectOrEmpty } from "../../wire/json.ts";
import type { Place } from "./client_file.ts";
import { userFile } from "./clients.ts";
import { JSON_SYNTAX } from "./json_syntax.ts";

export interface Switches {
  off: boolean;
  /** A project in which it, or one of its tools, is off, though on elsewhere. */
  offIn?: string;
  /** Globs. */
  deniedTools: string[];
  /** Whether an ask rule names it or one of its tools. */
  asks: boolean;
}

function readSettings(file: string): JsonObject {
  return JSON_SYNTAX.parse(readTextIfPresent(file) ?? "", file);
}

function namesIn(object: unknown, key: string): string[] {
  const list = objectOrEmpty(object)[key];
  return Array.isArray(list) ? list.map(String) : [];
}

function settingsFilesOf(project: string): string[] {
  return ["settings.json", "settings.local.json"].map((name) => join(project, ".claude", name));
}

function deniedIn(project: string): string[] {
  return settingsFilesOf(project).flatMap((file) => {
    try {
      return namesIn(readSettings(file).permissions, "deny");
    } catch {
      // The client cannot read it either, and one old project must not stop the import.
      return [];
    }
  });
}

/** Reads the files once, and gives each server's switches by name. */
export function switchesFor({ client, file, at, project }: Place): (server: string) => Switches {
  if (client !== "claude-code") return () => ({ off: false, deniedTools: [], asks: false });
  const inRepository = project !== undefined && at.length === 1;
  const projects = objectOrEmpty(readSettings(inRepository ? userFile(client) : file).projects);
  const settings = [
    join(Deno.env.get("CLAUDE_CONFIG_DIR") || join(homeFolder(), ".claude"), "settings.json"),
    ...project ? settingsFilesOf(project) : [],
  ].map(readSettings);
  const denied = settings.flatMap(({ permissions }) => namesIn(permissions, "deny"));
  const asked = settings.flatMap(({ permissions }) => namesIn(permissions, "ask"));
  const own = project && member(projects, project);
  const off = [
    ...namesIn(own, "disabledMcpServers"),
    ...inRepository ? [own, ...settings].flatMap((each) => namesIn(each, "disabledMcpjsonServers")) : [],
  ];
  const elsewhere = (project ? [] : Object.keys(projects)).map((folder) => ({
    folder,
    servers: namesIn(projects[folder], "disabledMcpServers"),
    rules: deniedIn(folder).filter((rule) => !denied.includes(rule)),
  }));
  return (server) => {
    const stem = `mcp__${server.replace(/[^\w-]/g, "_")}`;
    const isAbout = (rule: string): boolean => rule === stem || rule.startsWith(`${stem}__`);
    return {
      asks: asked.some(isAbout),
      off: off.includes(server) || denied.includes(stem) || denied.some((rule) => matchesGlob(rule, `${stem}__*`)),
      offIn: elsewhere.find(({ servers, rules }) => servers.includes(server) || rules.some(isAbout))?.folder,
      deniedTools: denied.filter((rule) => rule.startsWith(`${stem}__`)).map((rule) => rule.slice(stem.length + 2)),
    };
  };
}
