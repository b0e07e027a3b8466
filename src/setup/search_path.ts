// A client that was started from a GUI has a bare PATH, so a guardfile records the one that found its command.
import { delimiter, isAbsolute } from "node:path";
import { statIfPresent } from "../base/files.ts";
import type { Endpoint } from "../guardfile/types.ts";

/** What npm and npx put on the PATH for one run. */
const FOR_ONE_RUN = /node_modules[/\\]\.bin$|node-gyp-bin$/;

/** This shell's PATH, without what will be gone after it. */
export function lastingFolders(): string[] {
  const folders = (Deno.env.get("PATH") ?? "").split(delimiter)
    .filter((folder) => isAbsolute(folder) && !FOR_ONE_RUN.test(folder) && statIfPresent(folder))
    // fnm makes a link for each shell.
    .map((folder) => folder.includes("multishells") ? Deno.realPathSync(folder) : folder);
  return [...new Set(folders)];
}

export function withRecordedPath(endpoint: Endpoint): Endpoint {
  if (endpoint.transport !== "stdio" || endpoint.env.some(({ name }) => name === "PATH")) return endpoint;
  const value = { provider: "literal", address: lastingFolders().join(delimiter) } as const;
  return { ...endpoint, env: [...endpoint.env, { name: "PATH", value }] };
}
