// Real releases of one server, oldest first, for tests of what an upgrade changes.
import { fileURLToPath } from "node:url";
import { realServer } from "./servers.ts";

/** The command line of the filesystem server at a release. deno.json holds the older ones under aliases. */
export function filesystemServer(release: "2025.8.21" | "2026.1.14" | "current", ...args: string[]): string[] {
  if (release === "current") return realServer("filesystem", ...args);
  const folder = `../../node_modules/.deno/@modelcontextprotocol+server-filesystem@${release}/node_modules`;
  const entry = new URL(`${folder}/@modelcontextprotocol/server-filesystem/dist/index.js`, import.meta.url);
  return ["node", fileURLToPath(entry), ...args];
}
