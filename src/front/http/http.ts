import { readRequestBody } from "@modelcontextprotocol/server";
import { MAX_MESSAGE_BYTES, MESSAGE_LIMIT } from "../../base/limits.ts";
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
import type { Address } from "./address.ts";
import type { ParkedCalls } from "../client_call.ts";
import { modernFault } from "./modern.ts";
import { HttpReply, jsonResponse, Unread } from "./reply.ts";
import { type HttpSession, HttpSessions, MAX_HTTP_SESSIONS } from "./sessions.ts";
import { listen, type Listener } from "./listen.ts";
import { Peer } from "../peer.ts";

const EXPIRE_EVERY_MS = 60_000;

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
  #modern = new Map<string, { parked: ParkedCalls; unread: Unread }>();

  constructor(private readonly gateway: Coordinator, private readonly authenticate: Authenticator) {
    this.sessions = new HttpSessions();
  }

  handle(request: Request): Response | Promise<Response> {
    const { pathname } = new URL(request.url);
    if (pathname === "/healthz") return new Response("ok\n");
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
    const body = await readRequestBody(request, MAX_MESSAGE_BYTES);
    if (body.tooLarge) return refuse(413, `the message is past ${MESSAGE_LIMIT}`);
    const message = readMessage(body.text);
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
    const { parked, unread } = this.#modern.getOrInsertComputed(
      access.principal.id,
      () => ({ parked: new Map(), unread: new Unread() }),
    );
    const peer = new Peer(access, () => {}, parked);
    // Dropping the stream is how a modern client cancels.
    const reply = new HttpReply(unread, acceptsStream(request), () => peer.close());
    peer.receive(message, reply);
    return reply.response;
  }

  async #legacy(request: Request, access: Access, message: Message): Promise<Response> {
    const opens = message.kind === "request" && message.method === "initialize";
    const known = opens
      ? this.sessions.open(access) ??
        refuse(503, `at the limit of ${MAX_HTTP_SESSIONS} HTTP sessions; try again later`)
      : this.#known(request, access);
    if (known instanceof Response) return known;
    const reply = new HttpReply(known.unread, acceptsStream(request), () => {});
    known.peer.receive(message, reply);
    if (message.kind !== "request") reply.finish();
    const response = await reply.response;
    if (opens) response.headers.set("mcp-session-id", known.id);
    return response;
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

/** Serves `/mcp` and `/healthz` to many sessions at once. */
export function serveHttp(gateway: Coordinator, address: Address, authenticate: Authenticator): Listener {
  const front = new HttpFront(gateway, authenticate);
  const listener = listen(address, (request) => front.handle(request));
  const timer = setInterval(() => front.sessions.expire(), EXPIRE_EVERY_MS);
  return {
    origin: listener.origin,
    [Symbol.dispose](): void {
      clearInterval(timer);
      listener[Symbol.dispose]();
    },
  };
}
