// The list of a session that searches for its tools. It depends on nothing that a search does.
import { matchesGlob } from "../../base/glob.ts";
import type { CatalogOptions } from "../../config/types.ts";
import { compareText } from "../../base/text.ts";
import type { Tool } from "../../contract/tool.ts";
import { qualify } from "../names.ts";
import { PagedList } from "../paged_list.ts";
import type { Selection } from "../selection.ts";

export const DEFAULT_LIMIT = 5;
export const MAX_LIMIT = 50;
const MAX_APPS_CHARS = 600;

export type SearchTool = "find_tools" | "call_read" | "call";

function appsText(apps: string[]): string {
  let length = 0;
  const named = apps.filter((app) => (length += app.length + 2) <= MAX_APPS_CHARS);
  return named.join(", ") + (named.length < apps.length ? " and more" : "");
}

function searchTools(nativeApp: string, apps: string[]): Tool[] {
  const [find, callRead, call] = ["find_tools", "call_read", "call"].map((name) => qualify(nativeApp, name));
  const inputSchema = {
    type: "object",
    properties: {
      name: { type: "string", description: "The tool's name, as found." },
      arguments: { type: "object", description: "As its inputSchema asks.", additionalProperties: true },
    },
    required: ["name"],
  };
  const ofApps = apps.length > 0 ? ` Apps: ${appsText(apps)}.` : "";
  return [
    {
      name: find,
      description: `Finds the tools that are not listed here, with their input schemas.${ofApps}`,
      inputSchema: {
        type: "object",
        properties: {
          query: { type: "string", description: "The action and its object in a few words, or a tool's name." },
          app: { type: "string", description: "Search only this app." },
          limit: { type: "integer", minimum: 1, maximum: MAX_LIMIT, default: DEFAULT_LIMIT },
        },
        required: ["query"],
      },
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    {
      name: callRead,
      description: `Calls a read-only tool that ${find} gave.`,
      inputSchema,
      annotations: { readOnlyHint: true },
    },
    {
      name: call,
      description: `Calls any tool that ${find} gave. For a read-only one, use ${callRead}.`,
      inputSchema,
      annotations: { readOnlyHint: false },
    },
  ];
}

/** The `always` tools, and the three by which the others are found and called. */
export function buildSearchList(tools: Selection, always: readonly string[], options: CatalogOptions): PagedList<Tool> {
  const apps = new Set<string>();
  const kept = tools.list.items.filter(({ name }) => {
    const { app, fullName } = tools.resolve(name)!;
    if (app !== null) apps.add(app);
    return always.some((glob) => matchesGlob(glob, fullName));
  });
  const items = [...kept, ...searchTools(options.nativeApp, [...apps].sort())];
  return new PagedList(items.sort((a, b) => compareText(a.name, b.name)), options.pageSize);
}
