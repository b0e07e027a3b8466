import { dirname, join } from "node:path";
import { namesInFolder } from "../../../base/folders.ts";
import { type JsonObject, objectOrEmpty } from "../../../wire/json.ts";
import { namesAt, objectAt, valueAt } from "../settings.ts";
import { globsAfter, inToolName, type SwitchReader } from "./switches.ts";

const CONDITIONS = [
  "argsPattern",
  "commandPrefix",
  "commandRegex",
  "modes",
  "subagent",
  "interactive",
  "toolAnnotations",
];

const asId = (name: string): string => name.trim().toLowerCase();

/** A tool goes by its own name, by `mcp_SERVER_TOOL`, and in older settings by `SERVER__TOOL`. */
function toolsNamed(name: string, server: string): string[] {
  const prefixes = [`mcp_${inToolName(server)}_`, `${inToolName(server)}__`];
  return prefixes.flatMap((prefix) => globsAfter(prefix, name));
}

/** The tools of `server` that a policy rule names. A rule for all servers still holds behind weir. */
function toolsIn({ mcpName, toolName = "*" }: JsonObject, server: string): string[] {
  const names = [toolName].flat().map(String);
  if (mcpName === undefined) return names.flatMap((name) => /^(mcp_)?\*$/.test(name) ? [] : toolsNamed(name, server));
  return mcpName === server ? names : mcpName === "*" ? names.filter((name) => name !== "*") : [];
}

export const geminiSwitches: SwitchReader = ({ files, read }) => {
  const settings = files.map(read);
  const listed = (at: string[], older: string): string[] =>
    settings.flatMap((each) => [...namesAt(each, ...at), ...namesAt(each, older)]);
  const allowed = settings.map((each) => valueAt(each, ["mcp", "allowed"]) ?? each.allowMCPServers)
    .filter((list) => Array.isArray(list)).filter((list) => list.length > 0);
  const excluded = listed(["mcp", "excluded"], "excludeMCPServers").map(asId);
  const excludedTools = listed(["tools", "exclude"], "excludeTools");
  const enablement = read(join(dirname(files[0]), "mcp-server-enablement.json"));
  const rules = files.map((file) => join(dirname(file), "policies"))
    .flatMap((folder) =>
      namesInFolder(folder).filter((name) => name.endsWith(".toml")).map((name) => join(folder, name))
    )
    .flatMap((file) => [read(file).rule ?? []].flat().map((rule) => ({ file, rule: objectOrEmpty(rule) })));
  return (server) => {
    const own = rules.map((each) => ({ ...each, tools: toolsIn(each.rule, server) }))
      .filter(({ tools }) => tools.length > 0);
    const denials = own.filter(({ rule }) => rule.decision === "deny");
    const deniedTools = [
      ...excludedTools.flatMap((name) =>
        name.includes("*") ? toolsNamed(name, server) : [name, ...toolsNamed(name, server)]
      ),
      ...denials.flatMap(({ tools }) => tools),
    ];
    return {
      off: allowed.some((list) => !list.map(String).map(asId).includes(asId(server))) ||
        excluded.includes(asId(server)) || objectAt(enablement, asId(server)).enabled === false,
      differsIn: denials.find(({ rule }) => CONDITIONS.some((key) => key in rule))?.file,
      deniedTools,
      asks: own.some(({ rule }) => rule.decision === "ask_user"),
    };
  };
};
