// The loopback page to which the browser returns.
import { settlesWithin } from "../base/async.ts";
import { formatDuration } from "../base/duration.ts";
import { messageOf, WeirError } from "../base/errors.ts";
import { randomHex } from "../base/hash.ts";

const PATH = "/callback";
const SHUTDOWN_WAIT_MS = 500;

/** Plain text, and never anything from the request. */
function page(status: number, text: string): Response {
  const headers = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };
  return new Response(`${text}\n`, { status, headers });
}

export class Callback {
  readonly state = randomHex(16);
  #server: Deno.HttpServer<Deno.NetAddr>;
  #answer = Promise.withResolvers<URLSearchParams>();
  #succeeded = Promise.withResolvers<boolean>();

  constructor(port = 0) {
    try {
      this.#server = Deno.serve({ hostname: "127.0.0.1", port, onListen() {} }, (request) => this.#receive(request));
    } catch (error) {
      throw new WeirError(`cannot listen on port ${port}: ${messageOf(error)}; choose another with --port`);
    }
  }

  get url(): string {
    return `http://127.0.0.1:${this.#server.addr.port}${PATH}`;
  }

  /** The query of the first request that bears this sign-in's `state`. */
  async answer(timeoutMs: number): Promise<URLSearchParams> {
    if (await settlesWithin(this.#answer.promise, timeoutMs)) return await this.#answer.promise;
    throw new WeirError(`nobody signed in within ${formatDuration(timeoutMs)}; run the command again`);
  }

  succeed(): void {
    this.#succeeded.resolve(true);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#succeeded.resolve(false);
    // A browser may keep a spare connection open.
    await settlesWithin(this.#server.shutdown(), SHUTDOWN_WAIT_MS);
  }

  async #receive(request: Request): Promise<Response> {
    const url = URL.parse(request.url);
    if (url?.pathname !== PATH) return page(404, "Not found.");
    // Any web page can send a request here, so a stray one must not end the wait.
    if (url.searchParams.get("state") !== this.state) {
      return page(400, "This is not the sign-in that weir is waiting for. Open the address that it printed last.");
    }
    this.#answer.resolve(url.searchParams);
    if (await this.#succeeded.promise) return page(200, "weir is signed in. You can close this tab.");
    return page(400, "weir is not signed in. Your terminal says why.");
  }
}
