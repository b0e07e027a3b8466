import { settlesWithin } from "../../base/async.ts";
import { MAX_BACKLOG_BYTES, MIB } from "../../base/limits.ts";
import { log } from "../../base/log.ts";
import { Access } from "../../gateway/access.ts";
import type { Coordinator } from "../../gateway/coordinator.ts";
import type { Principal } from "../../gateway/principal.ts";
import { RefusedTokens } from "../../store/refused_tokens.ts";
import { eraOfRequest, LEGACY_VERSIONS, MODERN_VERSION } from "../../wire/eras.ts";
import {
  BATCH_REFUSED,
  failure,
  INVALID_REQUEST,
  malformedText,
  type Message,
  readMessageOrBatch,
  type Request as RpcRequest,
  responseText,
} from "../../wire/jsonrpc.ts";
import type { ParkedCalls } from "../client_call.ts";
import { SHUTTING_DOWN } from "../open_request.ts";
import { type FrontContext, Peer } from "../peer.ts";
import { FLUSH_MS, GRACE_MS } from "../shutdown.ts";
import type { Address } from "./address.ts";
import { RequestBodies } from "./bodies.ts";
import { Unread } from "./feed.ts";
import { listen } from "./listen.ts";
import { modernFault } from "./modern.ts";
import { HttpReply, jsonResponse, type ReplyOptions } from "./reply.ts";
import { HttpSession, HttpSessions } from "./sessions.ts";

/** For all clients of one principal together. It bounds the temporary files, since a modern client cannot be told apart. */
const MAX_PRINCIPAL_BACKLOG_BYTES = 2048 * MIB;

/** The principal that an `Authorization` header selects, if any. */
export type Authenticator = (authorization: string | null) => Principal | undefined;

function refuse(status: number, problem: string, headers?: Record<string, string>): Response {
  return jsonResponse(responseText("null", failure(INVALID_REQUEST, `weir: ${problem}`)), status, headers);
}

function acceptsStream({ headers }: Request): boolean {
  return /text\/event-stream|\*\/\*/.test(headers.get("accept") ?? "");
}

/** A request whose principal and path are known. */
interface Routed {
  request: Request;
  access: Access;
  path: string;
}

/** What the clients of one principal share. */
interface Shared {
  /** By path, since one name may be another tool at another path. */
  parked: Map<string, ParkedCalls>;
  unread: Unread;
}

/** Streamable HTTP for clients of both eras. */
class HttpFront {
  readonly sessions: HttpSessions;
  readonly refusedTokens: RefusedTokens;
  #bodies: RequestBodies;
  #byPrincipal = new Map<string, Shared>();

  constructor(
    private readonly gateway: Coordinator,
    private readonly context: FrontContext,
    private readonly authenticate: Authenticator,
  ) {
    this.sessions = new HttpSessions(context.clock);
    this.refusedTokens = new RefusedTokens(gateway.store, context.clock);
    this.#bodies = new RequestBodies(context.clock);
  }

  handle(request: Request, info: Deno.ServeHandlerInfo<Deno.NetAddr>): Response | Promise<Response> {
    const { pathname } = new URL(request.url);
    if (pathname === "/healthz") {
      return this.context.shutdown.begun ? new Response(`${SHUTTING_DOWN}\n`, { status: 503 }) : new Response("ok\n");
    }
    const [path, app] = /^\/mcp(?:\/([^/]+))?$/.exec(pathname) ?? [];
    if (!path) return refuse(404, "MCP is served at /mcp, and one app by itself at /mcp/NAME");
    const principal = this.authenticate(request.headers.get("authorization"));
    if (!principal) {
      this.refusedTokens.note(
        request.headers.has("authorization") ? "unknown token" : "no token",
        info.remoteAddr.hostname,
      );
      return refuse(401, "send a session's token as Authorization: Bearer <token>", { "www-authenticate": "Bearer" });
    }
    const whole = new Access(this.gateway, principal);
    const access = app === undefined ? whole : whole.forApp(app);
    if (!access) return refuse(404, "this session has no app of that name; /mcp serves all that it has");
    if (request.method === "POST") return this.#post({ request, access, path });
    if (!["GET", "DELETE"].includes(request.method) || !request.headers.has("mcp-session-id")) {
      return refuse(405, "use POST, or GET and DELETE with an Mcp-Session-Id", { allow: "GET, POST, DELETE" });
    }
    const known = this.#known({ request, access, path });
    if (known instanceof Response) return known;
    if (request.method === "GET") return known.openStream();
    this.sessions.close(known);
    return new Response(null);
  }

  async #post(routed: Routed): Promise<Response> {
    const { headers } = routed.request;
    if (!/^application\/json\s*(;|$)/i.test(headers.get("content-type") ?? "")) {
      return refuse(415, "the Content-Type must be application/json");
    }
    const body = await this.#bodies.read(routed.request);
    if (typeof body !== "string") return refuse(body.status, body.problem, { connection: "close" });
    const message = readMessageOrBatch(body);
    if (Array.isArray(message)) return await this.#legacy(routed, message);
    if (message.kind === "malformed") return jsonResponse(malformedText(message), 400);
    const isModern = headers.get("mcp-protocol-version") === MODERN_VERSION ||
      (message.kind === "request" && eraOfRequest(message.params) === "modern");
    if (message.kind !== "request") {
      return isModern ? new Response(null, { status: 202 }) : await this.#legacy(routed, message);
    }
    if (isModern) return await this.#stateless(routed, message);
    return await (message.method === "initialize" ? this.#open(routed, message) : this.#legacy(routed, message));
  }

  #stateless({ request, access, path }: Routed, message: RpcRequest): Response | Promise<Response> {
    const parked = this.#sharedBy(access).parked.getOrInsertComputed(path, () => new Map());
    const peer = new Peer(access, this.context, () => {}, parked);
    const fault = modernFault(request.headers, message, peer);
    if (fault) return jsonResponse(responseText(message.id, fault.answer), fault.status);
    const options = { acceptsStream: acceptsStream(request), modern: request, onEnd: () => peer.close() };
    return this.#exchange({ peer, unread: this.#newUnread(access) }, message, options);
  }

  #legacy(routed: Routed, message: Message | Message[]): Response | Promise<Response> {
    const known = this.#known(routed);
    if (known instanceof Response) return known;
    if (Array.isArray(message) && !known.peer.takesBatches) return jsonResponse(malformedText(BATCH_REFUSED), 400);
    return this.#exchange(known, message, { acceptsStream: acceptsStream(routed.request) });
  }

  async #open({ request, access, path }: Routed, message: RpcRequest): Promise<Response> {
    const session = new HttpSession(access, this.context, this.#newUnread(access), path);
    const response = await this.#exchange(session, message, { acceptsStream: acceptsStream(request) });
    if (session.peer.agreed && this.sessions.add(session)) {
      response.headers.set("mcp-session-id", session.id);
      return response;
    }
    session.close();
    if (!session.peer.agreed) return response;
    await response.body?.cancel();
    return refuse(503, "at the limit of HTTP sessions, and none of them is idle; try again later");
  }

  #exchange(
    { peer, unread }: { peer: Peer; unread: Unread },
    message: Message | Message[],
    options: ReplyOptions,
  ): Promise<Response> {
    const reply = new HttpReply(unread, this.context.clock, options);
    peer.receive(message, reply);
    if (!Array.isArray(message) && message.kind !== "request") reply.finish();
    return reply.response;
  }

  #sharedBy({ principal }: Access): Shared {
    return this.#byPrincipal.getOrInsertComputed(
      principal.id,
      () => ({ parked: new Map(), unread: new Unread(MAX_PRINCIPAL_BACKLOG_BYTES) }),
    );
  }

  #newUnread(access: Access): Unread {
    return new Unread(MAX_BACKLOG_BYTES, this.#sharedBy(access).unread);
  }

  #known({ request: { headers }, access, path }: Routed): HttpSession | Response {
    const [id, version] = [headers.get("mcp-session-id"), headers.get("mcp-protocol-version")];
    if (id === null) return refuse(400, "the Mcp-Session-Id header is missing; send initialize first");
    if (version !== null && !LEGACY_VERSIONS.includes(version)) {
      return refuse(400, `MCP-Protocol-Version must be one of ${LEGACY_VERSIONS.join(", ")}`);
    }
    return this.sessions.find(id, access, path) ??
      refuse(404, "this session is unknown or has expired; send initialize again");
  }
}

/** Serves `/mcp` and `/healthz` to many sessions at once. Disposing of it gives each open request an answer first. */
export function serveHttp(
  gateway: Coordinator,
  context: FrontContext,
  address: Address,
  authenticate: Authenticator,
): AsyncDisposable & { origin: string } {
  const front = new HttpFront(gateway, context, authenticate);
  const listener = listen(address, (request, info) => front.handle(request, info));
  return {
    origin: listener.origin,
    async [Symbol.asyncDispose](): Promise<void> {
      const unfinished = await context.shutdown.run(GRACE_MS.signal);
      if (unfinished > 0) log("weir was told to stop, so its open calls are cancelled; they may have taken effect");
      front.sessions[Symbol.dispose]();
      await settlesWithin(listener.finish(), FLUSH_MS);
      front.refusedTokens[Symbol.dispose]();
    },
  };
}
