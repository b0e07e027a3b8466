// Who may reach the page of `weir ui`. The token is the first segment of every path: a cookie would go to every loopback port.
import { hashOf, randomHex } from "../base/hash.ts";
import { listen } from "../front/http/listen.ts";
import { redirect, refusal, respond } from "./respond.ts";
import type { Handlers } from "./routes.ts";

const TOKEN_BYTES = 24;

export interface PageServer extends Disposable {
  url: string;
  /** Leads to `url` once. It is for a browser's command line, which other users of the machine can read. */
  singleUseUrl(): string;
}

export function servePage(port: number, routes: Partial<Handlers>): PageServer {
  const token = randomHex(TOKEN_BYTES);
  const tickets = new Set<string>();
  const listener = listen({ hostname: "127.0.0.1", port }, (request) => {
    const { headers, url } = request;
    // `listen` admits any loopback name and port, and another local server's page is as foreign as any.
    const own = new URL(listener.origin);
    if (headers.get("host") !== own.host) return refusal(403, "open the address exactly as weir ui printed it");
    if ((headers.get("origin") ?? own.origin) !== own.origin) {
      return refusal(403, "requests from this Origin are not allowed");
    }
    const { pathname } = new URL(url);
    const [, given, ...path] = pathname.split("/");
    // Hashes are compared, so that timing says nothing about a token.
    if (tickets.delete(hashOf(given))) return redirect(`/${token}/`);
    if (hashOf(given) !== hashOf(token)) {
      return refusal(401, "the token is missing or wrong; open the whole address that weir ui printed");
    }
    return path.length === 0 ? redirect(`/${token}/`) : respond(routes, request, path.join("/"));
  });
  return {
    url: `${listener.origin}/${token}/`,
    singleUseUrl(): string {
      const ticket = randomHex(TOKEN_BYTES);
      tickets.add(hashOf(ticket));
      return `${listener.origin}/${ticket}`;
    },
    [Symbol.dispose]: listener[Symbol.dispose],
  };
}
