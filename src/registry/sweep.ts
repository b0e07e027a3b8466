// The same pull across a registry's whole listing.
import { cutToBytes } from "../base/text.ts";
import { inTurns } from "../base/turns.ts";
import { hintOf, type Tool } from "../contract/tool.ts";
import type { HttpEndpoint } from "../guardfile/types.ts";
import { objectOrEmpty } from "../wire/json.ts";
import type { Registry } from "./client.ts";
import { endpointOf, EntryError, isSuperseded, readEntry, streamableRemote } from "./entry.ts";
import { listOnce } from "./list_once.ts";
import type { Swept, SweptTool } from "./sweep_file.ts";

/** Thousands of listings are held at once. */
const DESCRIPTION_BYTES = 2000;

export interface Candidate {
  record: Swept;
  /** Undefined for an entry that is refused; its record says why. */
  endpoint?: HttpEndpoint;
}

export interface SweepOptions {
  concurrency: number;
  /** For each server, from connecting to its last page. */
  timeoutMs: number;
  onProgress?(done: number, total: number): void;
}

function describe(description: unknown): string {
  return typeof description === "string" ? cutToBytes(description, DESCRIPTION_BYTES) : "";
}

function candidateOf(json: unknown, position: number, registry: string): Candidate {
  const { name, description } = objectOrEmpty(objectOrEmpty(json).server);
  const record: Swept = {
    name: typeof name === "string" && name || `(entry ${position + 1})`,
    url: null,
    description: describe(description),
    state: "ok",
    tools: [],
  };
  try {
    const entry = readEntry(json);
    record.url = streamableRemote(entry)?.url ?? null;
    const endpoint = endpointOf(entry, registry);
    const headers = endpoint.headers.map(({ name, parts }) => ({
      name,
      value: parts.map((part) => typeof part === "string" ? part : part.address).join(""),
    }));
    return { endpoint, record: { ...record, url: endpoint.url, ...headers.length > 0 && { headers } } };
  } catch (error) {
    if (!(error instanceof EntryError)) throw error;
    return { record: { ...record, state: error.state } };
  }
}

/** The first `limit` servers of a registry, each name once. No server is reached yet. */
export async function listCandidates(registry: Registry, limit: number): Promise<Candidate[]> {
  const byName = new Map<string, Candidate>();
  for await (const json of registry.entries()) {
    if (isSuperseded(json)) continue;
    const candidate = candidateOf(json, byName.size, registry.url);
    byName.getOrInsert(candidate.record.name, candidate);
    if (byName.size >= limit) break;
  }
  return [...byName.values()];
}

function sweptTool(tool: Tool): SweptTool {
  const readOnlyHint = { "read-only": true, mutating: false, silent: null }[hintOf(tool)];
  return { name: tool.name, description: describe(tool.description), readOnlyHint };
}

/** A record for each candidate, in the same order. A server's failure is its state, and never the sweep's. */
export async function visitAll(
  candidates: Candidate[],
  { concurrency, timeoutMs, onProgress }: SweepOptions,
): Promise<Swept[]> {
  const records = candidates.map(({ record }) => record);
  const reachable = candidates.flatMap(({ endpoint }, index) => endpoint ? [{ endpoint, index }] : []);
  let done = 0;
  onProgress?.(0, reachable.length);
  await inTurns(reachable, { atOnce: concurrency }, async ({ endpoint, index }) => {
    const { state, tools } = await listOnce(endpoint, timeoutMs);
    // A copy, because a slice of a string keeps all of the reply in memory.
    records[index] = { ...records[index], state, tools: structuredClone(tools.map(sweptTool)) };
    onProgress?.(++done, reachable.length);
  });
  return records;
}
