import { randomHex } from "../../base/hash.ts";
import type { Access } from "../../gateway/access.ts";
import { isCongested } from "../channel.ts";
import { Feed, Unread } from "./reply.ts";
import { Peer } from "../peer.ts";

export const ABANDONED_AFTER_MS = 30 * 60_000;
export const MAX_HTTP_SESSIONS = 10_000;

/** One legacy client's `Mcp-Session-Id`. Modern clients have none. */
export class HttpSession {
  readonly id = randomHex(16);
  readonly unread = new Unread();
  readonly peer: Peer;
  #standing: Feed | undefined;

  constructor(readonly access: Access, public lastSeen: number) {
    this.peer = new Peer(
      access,
      (text) => isCongested({ backlog: this.unread.bytes }) || this.#standing?.send(text),
    );
  }

  /** The GET stream. A new one replaces the old, whose loss the client may have noticed first. */
  openStream(): Response {
    this.#standing?.end();
    this.#standing = new Feed(this.unread, () => {});
    return this.#standing.events();
  }

  close(): void {
    this.peer.close();
    this.#standing?.end();
  }
}

export class HttpSessions {
  #byId = new Map<string, HttpSession>();

  constructor(private readonly clock: () => number = Date.now) {}

  /** Undefined at the limit. */
  open(access: Access): HttpSession | undefined {
    if (this.#byId.size >= MAX_HTTP_SESSIONS) return undefined;
    const opened = new HttpSession(access, this.clock());
    this.#byId.set(opened.id, opened);
    return opened;
  }

  /** Another session's id reads as unknown. */
  find(id: string, { principal }: Access): HttpSession | undefined {
    const found = this.#byId.get(id);
    if (found?.access.principal.id !== principal.id) return undefined;
    found.lastSeen = this.clock();
    return found;
  }

  close(session: HttpSession): void {
    session.close();
    this.#byId.delete(session.id);
  }

  /** Only an open stream shows that a client is there. A call may wait for ever on a question to one that has gone. */
  expire(): void {
    for (const session of this.#byId.values()) {
      if (session.unread.streams > 0) session.lastSeen = this.clock();
      else if (this.clock() - session.lastSeen > ABANDONED_AFTER_MS) this.close(session);
    }
  }
}
