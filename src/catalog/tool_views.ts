// What a tool's definition says of MCP Apps.
import type { Tool } from "../contract/tool.ts";
import { isObject, objectOrEmpty, without } from "../wire/json.ts";

export function isVisibleTo({ _meta }: Tool, who: "model" | "app"): boolean {
  const { visibility } = objectOrEmpty(objectOrEmpty(_meta).ui);
  return !Array.isArray(visibility) || visibility.includes(who);
}

export function withoutView(tool: Tool): Tool {
  if (!isObject(tool._meta)) return tool;
  const _meta = without(tool._meta, "ui", "ui/resourceUri");
  if (_meta === tool._meta) return tool;
  return Object.keys(_meta).length > 0 ? { ...tool, _meta } : without(tool, "_meta") as Tool;
}
