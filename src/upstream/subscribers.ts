import type { JsonObject } from "../wire/json.ts";

export type UpdateListener = (params: JsonObject) => void;

/** Whether an update of `updated` concerns a subscriber to `uri`: it is the same resource, or a part of it. */
function concerns(uri: string, updated: string): boolean {
  return updated.startsWith(uri) && (uri.endsWith("/") || /^($|[/?#])/.test(updated.slice(uri.length)));
}

/** Who has subscribed to which of one upstream's resources. */
export class Subscribers {
  #byUri = new Map<string, Set<{ listener: UpdateListener }>>();

  /** `onLast` is called when a URI has lost its last subscriber. */
  constructor(private readonly onLast: (uri: string) => void) {}

  get uris(): string[] {
    return [...this.#byUri.keys()];
  }

  get isEmpty(): boolean {
    return this.#byUri.size === 0;
  }

  add(uri: string, listener: UpdateListener): Disposable {
    const subscriber = { listener };
    const subscribers = this.#byUri.get(uri) ?? new Set();
    this.#byUri.set(uri, subscribers.add(subscriber));
    return {
      [Symbol.dispose]: () => {
        if (!subscribers.delete(subscriber) || subscribers.size > 0) return;
        this.#byUri.delete(uri);
        this.onLast(uri);
      },
    };
  }

  notify(params: JsonObject): void {
    for (const [uri, subscribers] of this.#byUri) {
      if (concerns(uri, String(params.uri))) subscribers.forEach(({ listener }) => listener(params));
    }
  }
}
