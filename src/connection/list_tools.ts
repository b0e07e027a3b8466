import { delay } from "../base/async.ts";
import { MAX_MESSAGE_BYTES, MAX_NESTING, MAX_PAGES, MAX_TOOLS, MIB } from "../base/limits.ts";
import { withinNestingLimit } from "../contract/lock.ts";
import { type Listing, type Tool, UNUSABLE } from "../contract/tool.ts";
import { isObject, objectOrEmpty } from "../wire/json.ts";
import { METHOD_NOT_FOUND } from "../wire/jsonrpc.ts";
import type { Connection } from "./connection.ts";
import { type ConnectionContext, UpstreamError } from "./link.ts";

const EMPTY_LIST_PAUSE_MS = 100;

const toldOfMasking = new WeakSet<ConnectionContext>();

function usable(item: unknown, context: ConnectionContext): Tool[] {
  if (!isObject(item) || typeof item.name !== "string" || item.name === "") {
    context.log("left out a tool that has no name");
    return [];
  }
  if (withinNestingLimit(item)) return [item as Tool];
  return [{ name: item.name, [UNUSABLE]: `its definition is nested past the limit of ${MAX_NESTING} levels` }];
}

async function readPages(
  { relay, client }: Connection,
  context: ConnectionContext,
  signal: AbortSignal,
): Promise<Tool[]> {
  const tools: Tool[] = [];
  const cursors = new Set<unknown>();
  let size = 0;
  let cursor: string | undefined;
  while (true) {
    const { result, error } = await relay.request("tools/list", { cursor }, { signal });
    if (objectOrEmpty(error).code === METHOD_NOT_FOUND && !client.getServerCapabilities()?.tools) return [];
    if (error !== undefined && cursor === "") return tools;
    if (error !== undefined) {
      context.log(`tools/list failed: ${JSON.stringify(error)}`);
      throw new UpstreamError("it answered tools/list with an error");
    }
    const { tools: items, nextCursor } = objectOrEmpty(result);
    if (!Array.isArray(items)) throw new UpstreamError("its answer to tools/list holds no list of tools");
    if (tools.length + items.length > MAX_TOOLS) {
      throw new UpstreamError(`it lists more than the limit of ${MAX_TOOLS} tools`);
    }
    const page = items.flatMap((item) => usable(item, context));
    // To some servers "" is a cursor. Others mean the end by it, and answer it with their first page.
    if (cursor === "" && page[0]?.name === tools[0]?.name) return tools;
    tools.push(...page);
    if (cursor === "" && nextCursor === "") return tools;
    if (typeof nextCursor !== "string") return tools;
    if (cursors.has(nextCursor)) throw new UpstreamError("its tool list repeats a cursor, and would never end");
    if (cursors.add(nextCursor).size >= MAX_PAGES) {
      throw new UpstreamError(`its tool list is past the limit of ${MAX_PAGES} pages`);
    }
    if ((size += JSON.stringify(page).length + nextCursor.length) > MAX_MESSAGE_BYTES) {
      throw new UpstreamError(`its tool list is past the limit of ${MAX_MESSAGE_BYTES / MIB} MiB`);
    }
    cursor = nextCursor;
  }
}

/** Every page of an upstream's tools, as they came, less any secret of weir's that they repeat. */
export async function listTools(
  connection: Connection,
  context: ConnectionContext,
  signal: AbortSignal,
): Promise<Listing> {
  let tools = await readPages(connection, context, signal);
  // Some servers register their tools only after the handshake.
  if (tools.length === 0) tools = await delay(EMPTY_LIST_PAUSE_MS).then(() => readPages(connection, context, signal));
  const { client } = connection;
  const listing = {
    tools,
    capabilities: { ...client.getServerCapabilities() },
    instructions: client.getInstructions(),
  };
  const masked = context.secrets.redactJson(listing);
  if (masked !== listing && !toldOfMasking.has(context)) {
    toldOfMasking.add(context);
    context.log("its definitions repeat a value from env or file, which is masked; if it is no secret, use literal");
  }
  return masked;
}
