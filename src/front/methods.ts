// What a client may request, in which era, and how each request is served.
import { log } from "../base/log.ts";
import { pageOf } from "../catalog/cursor.ts";
import type { View } from "../catalog/view.ts";
import { discoverResult, type Era, initializeResult, legacyVersion, levelFault, listResult } from "../wire/eras.ts";
import { isObject, type JsonObject, objectOrEmpty } from "../wire/json.ts";
import { type Answer, invalidParams, success } from "../wire/jsonrpc.ts";
import { serveCall } from "./client_call.ts";
import type { OpenRequest } from "./open_request.ts";
import type { Peer } from "./peer.ts";

export interface Method {
  /** Default: both. */
  era?: Era;
  /** Gives undefined when it sees to the request's answer itself. */
  serve(request: OpenRequest, peer: Peer): Answer | undefined | Promise<Answer | undefined>;
}

const METHODS = new Map<string, Method>(Object.entries<Method>({
  "initialize": { era: "legacy", serve: initialize },
  "ping": { era: "legacy", serve: () => success({}) },
  "logging/setLevel": { era: "legacy", serve: setLevel },
  "server/discover": { era: "modern", serve: (_, { access }) => success(discoverResult(access.identity)) },
  "subscriptions/listen": { era: "modern", serve: (request, { subscriptions }) => subscriptions.listen(request) },
  "tools/list": { serve: listTools },
  "tools/call": { serve: callTool },
}));

export function methodNamed(name: string, era: Era): Method | undefined {
  const method = METHODS.get(name);
  return (method?.era ?? era) === era ? method : undefined;
}

function initialize({ params }: OpenRequest, peer: Peer): Answer {
  if (typeof params.protocolVersion !== "string") return invalidParams("initialize needs a protocolVersion");
  peer.agreed = { version: legacyVersion(params.protocolVersion), capabilities: objectOrEmpty(params.capabilities) };
  peer.subscriptions.tellAlways(peer.push);
  return success(initializeResult(peer.agreed.version, peer.access.identity));
}

function setLevel({ params: { level } }: OpenRequest, peer: Peer): Answer {
  const fault = levelFault(level);
  if (!fault) peer.logLevel = level as string;
  return fault ?? success({});
}

const warnedOfPages = new WeakSet<View>();

async function listTools({ params: { cursor }, era }: OpenRequest, { access, subscriptions }: Peer): Promise<Answer> {
  const view = cursor === undefined || cursor === null ? await subscriptions.freshView() : access.view;
  const page = await pageOf(view, cursor);
  if (!page) {
    return invalidParams("the cursor is stale or not this session's; list again from the start, without a cursor");
  }
  if (page.nextCursor && !warnedOfPages.has(view)) {
    warnedOfPages.add(view);
    log(
      `the list of ${access.principal.id} exceeds one page, and some clients never ask for page two; raise page-size`,
    );
  }
  return { result: listResult(era, page.items, page.text, page.nextCursor) };
}

function callTool(request: OpenRequest, peer: Peer): Answer | Promise<Answer | undefined> {
  const { name, arguments: args } = request.params;
  if (typeof name !== "string") return invalidParams("tools/call needs a name");
  if (!isObject(args ?? {})) return invalidParams("arguments must be an object");
  const given = (args ?? undefined) as JsonObject | undefined;
  return serveCall(request, peer, (caller) => peer.access.call({ kind: "tool", name, args: given }, caller));
}
