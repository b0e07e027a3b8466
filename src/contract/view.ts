// The views of MCP Apps. A view's HTML is code and its CSP is network access, so both are locked.
import { hashOf } from "../base/hash.ts";
import { isObject, objectOrEmpty, without } from "../wire/json.ts";
import { canonicalJson } from "./canonical.ts";
import type { Resource, View } from "./kinds.ts";
import type { Tool } from "./tool.ts";

/** The `ui://` URIs that these tools name, under the current key or the deprecated one. */
export function viewsNamedBy(tools: Iterable<Tool | null | undefined>): string[] {
  const uris = new Set<string>();
  for (const tool of tools) {
    if (!isObject(tool?._meta)) continue;
    for (const uri of [objectOrEmpty(tool._meta.ui).resourceUri, tool._meta["ui/resourceUri"]]) {
      if (typeof uri === "string" && uri.startsWith("ui://")) uris.add(uri);
    }
  }
  return [...uris];
}

/** What is locked of the result of reading a view. Undefined when it has no contents. */
export function viewFrom(uri: string, result: unknown): View | undefined {
  const { contents } = objectOrEmpty(result);
  if (!Array.isArray(contents) || !isObject(contents[0])) return undefined;
  const [first, ...further] = contents;
  const meta = objectOrEmpty(first._meta);
  const ui = objectOrEmpty(meta.ui);
  const reach = ["csp", "permissions", "domain"].filter((key) => ui[key] !== undefined).map((key) => [key, ui[key]]);
  return { uri, sha256: hashOf(canonicalJson([without(first, "_meta"), ...further])), ...Object.fromEntries(reach) };
}

/** Whether the result of reading a view is the one that was locked. */
export function isLockedView(locked: View, result: unknown): boolean {
  const view = viewFrom(locked.uri, result);
  return view !== undefined && canonicalJson(view) === canonicalJson(locked);
}

/** A view's entry in a list of resources. A client may take what it can reach from there, so that comes from the lock. */
export function listedView({ uri, csp, permissions, domain }: View, live: Resource | undefined): Resource {
  const meta = objectOrEmpty(live?._meta);
  const ui = { ...objectOrEmpty(meta.ui), csp, permissions, domain };
  const entry = live ?? { uri, name: uri, mimeType: "text/html;profile=mcp-app" };
  return JSON.stringify(ui) === "{}" && !meta.ui ? entry : { ...entry, _meta: { ...meta, ui } };
}
