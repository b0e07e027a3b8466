import { join } from "node:path";
import { homeFolder } from "../../../base/folders.ts";
import { matchesGlob } from "../../../base/glob.ts";
import type { JsonObject } from "../../../wire/json.ts";
import { namesAt, objectAt } from "../settings.ts";
import { globsAfter, inToolName, lastAmount, type SwitchReader } from "./switches.ts";

/** These steer the client, and are not meant for a server. */
const OWN_VARIABLE = /^(CLAUDE|ANTHROPIC|MCP|DISABLE|ENABLE|BASH|MAX_(MCP|THINKING))_/;

function settingsFilesOf(project: string): string[] {
  return ["settings.json", "settings.local.json"].map((name) => join(project, ".claude", name));
}

function deniedIn(project: string, read: (file: string) => JsonObject): string[] {
  return settingsFilesOf(project).flatMap((file) => {
    try {
      return namesAt(read(file), "permissions", "deny");
    } catch {
      // The client cannot read it either, and one old project must not stop the import.
      return [];
    }
  });
}

export const claudeCodeSwitches: SwitchReader = ({ file, project, isMain, userFile, read }) => {
  const inRepository = project !== undefined && isMain;
  const projects = objectAt(read(inRepository ? userFile : file), "projects");
  const settings = [
    join(Deno.env.get("CLAUDE_CONFIG_DIR") || join(homeFolder(), ".claude"), "settings.json"),
    ...project ? settingsFilesOf(project) : [],
  ].map(read);
  const denied = settings.flatMap((each) => namesAt(each, "permissions", "deny"));
  const asked = settings.flatMap((each) => namesAt(each, "permissions", "ask"));
  const own = project && objectAt(projects, project);
  const off = [
    ...namesAt(own, "disabledMcpServers"),
    ...inRepository ? [own, ...settings].flatMap((each) => namesAt(each, "disabledMcpjsonServers")) : [],
  ];
  const elsewhere = (project ? [] : Object.keys(projects)).map((folder) => ({
    folder,
    servers: namesAt(projects[folder], "disabledMcpServers"),
    rules: deniedIn(folder, read).filter((rule) => !denied.includes(rule)),
  }));
  const variables = Object.fromEntries(
    settings.flatMap((each) => Object.entries(objectAt(each, "env")))
      .filter(([name]) => !OWN_VARIABLE.test(name)).map(([name, value]) => [name, String(value)]),
  );
  const limit = (variable: string): number | undefined =>
    lastAmount([Deno.env.get(variable), ...settings.map((each) => objectAt(each, "env")[variable])]);
  return (server) => {
    const stem = `mcp__${inToolName(server)}`;
    const isAbout = (rule: string): boolean =>
      // A rule for every server holds behind weir as well.
      matchesGlob(rule, stem) && !matchesGlob(rule, "mcp__") ||
      globsAfter(`${stem}__`, rule).length > 0 && !/^(mcp__)?\*(__|$)/.test(rule);
    const deniedTools = denied.flatMap((rule) => globsAfter(`${stem}__`, rule));
    return {
      asks: asked.some(isAbout),
      off: off.includes(server) || denied.includes(stem) || deniedTools.includes("*"),
      differsIn: elsewhere.find(({ servers, rules }) => servers.includes(server) || rules.some(isAbout))?.folder,
      deniedTools,
      variables,
      timeoutMs: limit("MCP_TOOL_TIMEOUT"),
      connectTimeoutMs: limit("MCP_TIMEOUT"),
    };
  };
};
