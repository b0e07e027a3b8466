import type { Channel } from "../channel.ts";

/** An answer that takes longer goes on a stream, which shows that the client is still there and keeps it waiting. */
const STREAM_AFTER_MS = 200;
const KEEP_ALIVE_MS = 15_000;
const SLICE_BYTES = 256 * 1024;

const encoder = new TextEncoder();

/** What one client has yet to read, over all of its responses. */
export class Unread {
  bytes = 0;
  /** Streams of events that have neither ended nor lost their reader. */
  streams = 0;
}

/** A response body that is fed as messages come, and counts what its reader has not taken. */
export class Feed {
  readonly body: ReadableStream<Uint8Array>;
  #queue: Uint8Array[] = [];
  #wake: (() => void) | undefined;
  #ended = false;
  #keepAlive: ReturnType<typeof setInterval> | undefined;

  constructor(private readonly unread: Unread, onGone: () => void) {
    this.body = new ReadableStream({
      pull: async (controller) => {
        while (this.#queue.length === 0 && !this.#ended) await new Promise<void>((wake) => this.#wake = wake);
        const bytes = this.#queue.shift();
        if (!bytes) return controller.close();
        unread.bytes -= bytes.length;
        controller.enqueue(bytes);
      },
      cancel: () => {
        for (const bytes of this.#queue.splice(0)) unread.bytes -= bytes.length;
        this.end();
        onGone();
      },
    }, { highWaterMark: 0 });
  }

  /** Opens the feed as server-sent events. */
  events(): Response {
    this.write(":\n\n");
    this.unread.streams++;
    this.#keepAlive = setInterval(() => this.write(":\n\n"), KEEP_ALIVE_MS);
    const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
    return new Response(this.body, { headers });
  }

  send(message: string): void {
    this.write(`event: message\ndata: ${message}\n\n`);
  }

  write(text: string): void {
    if (this.#ended) return;
    const bytes = encoder.encode(text);
    this.unread.bytes += bytes.length;
    // In slices, so that what the socket has not taken stays counted.
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) this.#queue.push(bytes.subarray(at, at + SLICE_BYTES));
    this.#wake?.();
  }

  end(): void {
    if (this.#keepAlive !== undefined && !this.#ended) this.unread.streams--;
    this.#ended = true;
    clearInterval(this.#keepAlive);
    this.#wake?.();
  }
}

export function jsonResponse(
  text: string | ReadableStream,
  status = 200,
  headers: Record<string, string> = {},
): Response {
  return new Response(text, { status, headers: { "content-type": "application/json", ...headers } });
}

/** The response to one POSTed request: plain JSON if the answer is all and comes soon, else a stream of events. */
export class HttpReply implements Channel {
  #response = Promise.withResolvers<Response>();
  #feed: Feed | undefined;
  #lost = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly unread: Unread,
    private readonly acceptsStream: boolean,
    private readonly onEnd: () => void,
  ) {
    if (acceptsStream) this.#timer = setTimeout(() => this.#stream(), STREAM_AFTER_MS);
  }

  get response(): Promise<Response> {
    return this.#response.promise;
  }

  get backlog(): number {
    return this.unread.bytes;
  }

  get lost(): AbortSignal {
    return this.acceptsStream ? this.#lost.signal : AbortSignal.abort();
  }

  send(text: string): void {
    if (this.acceptsStream) this.#stream().send(text);
  }

  finish(response?: string): void {
    clearTimeout(this.#timer);
    if (this.#feed) {
      if (response) this.#feed.send(response);
      this.#feed.end();
    } else this.#response.resolve(response ? this.#json(response) : new Response(null, { status: 202 }));
    this.onEnd();
  }

  #json(response: string): Response {
    if (response.length <= SLICE_BYTES) return jsonResponse(response);
    const feed = new Feed(this.unread, () => {});
    feed.write(response);
    feed.end();
    return jsonResponse(feed.body);
  }

  #stream(): Feed {
    if (this.#feed) return this.#feed;
    this.#feed = new Feed(this.unread, () => {
      this.#lost.abort();
      this.onEnd();
    });
    this.#response.resolve(this.#feed.events());
    return this.#feed;
  }
}
