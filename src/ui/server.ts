// Who may reach the page. The token is the first segment of every path: a cookie would go to every loopback port.
import { WeirError } from "../base/errors.ts";
import { hashOf, randomHex } from "../base/hash.ts";
import { visibleLines } from "../base/text.ts";
import { listen } from "../front/http/listen.ts";
import { ASSETS } from "./assets.ts";
import type { Api, Handlers } from "./routes.ts";

const TOKEN_BYTES = 24;

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser itself then refuses to make markup of a string.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
};

export interface PageServer extends Disposable {
  url: string;
  /** Leads to `url` once. It is for a browser's command line, which other users of the machine can read. */
  singleUseUrl(): string;
}

function reply(status: number, type: string, body: string, more: Record<string, string> = {}): Response {
  return new Response(body, { status, headers: { ...HEADERS, "content-type": `${type}; charset=utf-8`, ...more } });
}

function refusal(status: number, cause: string): Response {
  return reply(status, "text/plain", `weir: ${visibleLines(cause)}\n`);
}

function redirect(location: string): Response {
  return reply(303, "text/plain", "", { location });
}

/** No string reaches the page with a character that a reader would not see. */
function spellOut(_key: string, value: unknown): unknown {
  return typeof value === "string" ? visibleLines(value) : value;
}

async function answer(
  routes: Partial<Handlers>,
  method: string,
  path: string,
  query: URLSearchParams,
): Promise<Response> {
  const asset = method === "GET" && ASSETS.get(path);
  if (asset) return reply(200, asset.type, asset.text);
  const route = routes[`${method} ${path}` as keyof Api];
  if (!route) return refusal(404, "there is no such page");
  try {
    return reply(200, "application/json", JSON.stringify(await route(Object.fromEntries(query) as never), spellOut));
  } catch (error) {
    if (error instanceof WeirError) return refusal(409, error.message);
    throw error;
  }
}

export function servePage(port: number, routes: Partial<Handlers>): PageServer {
  const token = randomHex(TOKEN_BYTES);
  const tickets = new Set<string>();
  const listener = listen({ hostname: "127.0.0.1", port }, ({ method, headers, url }) => {
    // `listen` admits any loopback name and port, and another local server's page is as foreign as any.
    const own = new URL(listener.origin);
    if (headers.get("host") !== own.host) return refusal(403, "open the address exactly as weir ui printed it");
    if ((headers.get("origin") ?? own.origin) !== own.origin) {
      return refusal(403, "requests from this Origin are not allowed");
    }
    const { pathname, searchParams } = new URL(url);
    const [, given, ...path] = pathname.split("/");
    // Hashes are compared, so that timing says nothing about a token.
    if (tickets.delete(hashOf(given))) return redirect(`/${token}/`);
    if (hashOf(given) !== hashOf(token)) {
      return refusal(401, "the token is missing or wrong; open the whole address that weir ui printed");
    }
    return path.length === 0 ? redirect(`/${token}/`) : answer(routes, method, path.join("/"), searchParams);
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
