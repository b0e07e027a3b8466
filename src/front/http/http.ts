import { settlesWithin } from "../../base/async.ts";
import { MAX_BACKLOG_BYTES, MIB } from "../../base/limits.ts";
import { log } from "../../base/log.ts";
import { Access } from "../../gateway/access.ts";
import type { Coordinator } from "../../gateway/coordinator.ts";
import type { Principal } from "../../gateway/principal.ts";
import { eraOfRequest, LEGACY_VERSIONS, MODERN_VERSION } from "../../wire/eras.ts";
import {
  failure,
  INVALID_REQUEST,
  type Message,
  readMessage,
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
import { HttpReply, jsonResponse } from "./reply.ts";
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

/** Streamable HTTP for clients of both eras. */
class HttpFront {
  readonly sessions: HttpSessions;
  #bodies: RequestBodies;
  #byPrincipal = new Map<string, { parked: ParkedCalls; unread: Unread }>();

  constructor(
    private readonly gateway: Coordinator,
    private readonly context: FrontContext,
    private readonly authenticate: Authenticator,
  ) {
    this.sessions = new HttpSessions(context.clock);
    this.#bodies = new RequestBodies(context.clock);
  }

  handle(request: Request): Response | Promise<Response> {
    const { pathname } = new URL(request.url);
    if (pathname === "/healthz") {
      return this.context.shutdown.begun ? new Response(`${SHUTTING_DOWN}\n`, { status: 503 }) : new Response("ok\n");
    }
    if (pathname !== "/mcp") return refuse(404, "MCP is served at /mcp");
    const principal = this.authenticate(request.headers.get("authorization"));
    if (!principal) {
      return refuse(401, "send a session's token as Authorization: Bearer <token>", { "www-authenticate": "Bearer" });
    }
    const access = new Access(this.gateway, principal);
    if (request.method === "POST") return this.#post(request, access);
    if (!["GET", "DELETE"].includes(request.method) || !request.headers.has("mcp-session-id")) {
      return refuse(405, "use POST, or GET and DELETE with an Mcp-Session-Id", { allow: "GET, POST, DELETE" });
    }
    const known = this.#known(request, access);
    if (known instanceof Response) return known;
    if (request.method === "GET") return known.openStream();
    this.sessions.close(known);
    return new Response(null);
  }

  async #post(request: Request, access: Access): Promise<Response> {
    if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
      return refuse(415, "the Content-Type must be application/json");
    }
    const body = await this.#bodies.read(request);
    if (typeof body !== "string") return refuse(body.status, body.problem, { connection: "close" });
    const message = readMessage(body);
    if (message.kind === "malformed") {
      return jsonResponse(responseText(message.id, failure(message.code, `weir: the message ${message.problem}`)), 400);
    }
    const isModern = request.headers.get("mcp-protocol-version") === MODERN_VERSION ||
      (message.kind === "request" && eraOfRequest(message.params) === "modern");
    if (!isModern) return await this.#legacy(request, access, message);
    return message.kind === "request"
      ? await this.#stateless(request, access, message)
      : new Response(null, { status: 202 });
  }

  #stateless(request: Request, access: Access, message: RpcRequest): Response | Promise<Response> {
    const fault = modernFault(request.headers, message, access.view);
    if (fault) return jsonResponse(responseText(message.id, fault.answer), fault.status);
    const peer = new Peer(access, this.context, () => {}, this.#stateOf(access).parked);
    // Dropping the stream is how a modern client cancels.
    return this.#exchange(request, message, peer, this.#newUnread(access), () => peer.close());
  }

  #legacy(request: Request, access: Access, message: Message): Response | Promise<Response> {
    if (message.kind === "request" && message.method === "initialize") return this.#open(request, access, message);
    const known = this.#known(request, access);
    return known instanceof Response ? known : this.#exchange(request, message, known.peer, known.unread);
  }

  async #open(request: Request, access: Access, message: RpcRequest): Promise<Response> {
    const session = new HttpSession(access, this.context, this.#newUnread(access));
    const response = await this.#exchange(request, message, session.peer, session.unread);
    if (session.peer.agreed && this.sessions.add(session)) {
      response.headers.set("mcp-session-id", session.id);
      return response;
    }
    session.close();
    if (!session.peer.agreed) return response;
    await response.body?.cancel();
    return refuse(503, "at the limit of HTTP sessions, and none of them is idle; try again later");
  }

  #exchange(request: Request, message: Message, peer: Peer, unread: Unread, onEnd?: () => void): Promise<Response> {
    const reply = new HttpReply(unread, this.context.clock, { acceptsStream: acceptsStream(request), onEnd });
    peer.receive(message, reply);
    if (message.kind !== "request") reply.finish();
    return reply.response;
  }

  #stateOf({ principal }: Access): { parked: ParkedCalls; unread: Unread } {
    return this.#byPrincipal.getOrInsertComputed(
      principal.id,
      () => ({ parked: new Map(), unread: new Unread(MAX_PRINCIPAL_BACKLOG_BYTES) }),
    );
  }

  #newUnread(access: Access): Unread {
    return new Unread(MAX_BACKLOG_BYTES, this.#stateOf(access).unread);
  }

  #known({ headers }: Request, access: Access): HttpSession | Response {
    const [id, version] = [headers.get("mcp-session-id"), headers.get("mcp-protocol-version")];
    if (id === null) return refuse(400, "the Mcp-Session-Id header is missing; send initialize first");
    if (version !== null && !LEGACY_VERSIONS.includes(version)) {
      return refuse(400, `MCP-Protocol-Version must be one of ${LEGACY_VERSIONS.join(", ")}`);
    }
    return this.sessions.find(id, access) ??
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
  const listener = listen(address, (request) => front.handle(request));
  return {
    origin: listener.origin,
    async [Symbol.asyncDispose](): Promise<void> {
      const unfinished = await context.shutdown.run(GRACE_MS.signal);
      if (unfinished > 0) log("weir was told to stop, so its open calls are cancelled; they may have taken effect");
      front.sessions[Symbol.dispose]();
      await settlesWithin(listener.finish(), FLUSH_MS);
    },
  };
}
