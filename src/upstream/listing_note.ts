// What a running server has listed beyond its lock, kept in the state folder so that nobody has to start it to know.
import * as z from "zod/mini";
import { readTextIfPresent, writeAtomically } from "../base/files.ts";
import { MAX_TOOLS } from "../base/limits.ts";
import { stateFileFor } from "../base/state_files.ts";
import { canonicalJson } from "../contract/canonical.ts";
import type { Resource } from "../contract/kinds.ts";
import type { Tool } from "../contract/tool.ts";
import type { Endpoint } from "../guardfile/types.ts";
import { objectOrEmpty, parseJson } from "../wire/json.ts";

export interface ListingNote {
  /** Tools that a gateway saw, and that a server which has just started may not list. */
  lateTools: Tool[];
  /** All of them, allowed or not. Undefined until the server has listed them once. */
  resources?: Resource[];
}

const NoteJson = z.object({
  version: z.literal(1),
  lateTools: z.array(z.custom<Tool>((tool) => typeof objectOrEmpty(tool).name === "string")),
  resources: z.optional(z.array(z.custom<Resource>((resource) => typeof objectOrEmpty(resource).uri === "string"))),
});

function pathFor(endpoint: Endpoint): string {
  // The round trip drops the fields that are undefined.
  return stateFileFor("listings", canonicalJson(JSON.parse(JSON.stringify(endpoint))));
}

/** A note that is missing or cannot be read is an empty one: the server's next run replaces it. */
export function readListingNote(endpoint: Endpoint): ListingNote {
  try {
    const { lateTools, resources } = NoteJson.parse(parseJson(readTextIfPresent(pathFor(endpoint)) ?? "{}"));
    return { lateTools, resources };
  } catch {
    return { lateTools: [] };
  }
}

/** Adds tools to the note, and replaces its resources. */
export function noteListing(endpoint: Endpoint, { lateTools = [], resources }: Partial<ListingNote>): void {
  const before = readListingNote(endpoint);
  const byName = new Map([...before.lateTools, ...lateTools].map((tool) => [tool.name, tool]));
  const note = { lateTools: [...byName.values()].slice(-MAX_TOOLS), resources: resources ?? before.resources };
  if (JSON.stringify(note) === JSON.stringify(before)) return;
  try {
    writeAtomically(pathFor(endpoint), JSON.stringify({ version: 1, ...note }) + "\n", { secret: true });
  } catch {
    // The price of forgetting is that the server is started to be asked.
  }
}
