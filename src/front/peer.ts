import type { Clock } from "../base/clock.ts";
import { log } from "../base/log.ts";
import { SLICE_BYTES } from "../base/queued_writer.ts";
import type { Access } from "../gateway/access.ts";
import { BATCH_VERSION, envelopeFault, type Offers } from "../wire/eras.ts";
import type { JsonObject } from "../wire/json.ts";
import {
  type Answer,
  BATCH_REFUSED,
  failure,
  type IdText,
  INTERNAL_ERROR,
  INVALID_REQUEST,
  malformedText,
  type Message,
  type Request,
  responseText,
} from "../wire/jsonrpc.ts";
import { serveBatch } from "./batch.ts";
import { type Channel, congestionText } from "./channel.ts";
import type { ParkedCalls } from "./client_call.ts";
import { LegacyQuestions } from "./legacy_questions.ts";
import { methodNamed, methodNotFound } from "./methods.ts";
import { OpenRequest } from "./open_request.ts";
import type { Shutdown } from "./shutdown.ts";
import { Subscriptions } from "./subscriptions.ts";

const MAX_OPEN_REQUESTS = 4096;

/** What all clients of one front share. */
export interface FrontContext {
  clock: Clock;
  shutdown: Shutdown;
}

/** One client's side of the protocol, in either era and over any transport. */
export class Peer {
  readonly questions = new LegacyQuestions();
  readonly subscriptions: Subscriptions;
  /** What a legacy client has settled with `initialize`. */
  agreed: { version: string; capabilities: JsonObject; offers: Offers } | undefined;
  /** What a legacy client has set. */
  logLevel: string | undefined;
  #open = new Map<IdText, OpenRequest>();

  /**
   * `push` sends a legacy client a message that belongs to no request. Modern requests over HTTP have no connection, so
   * there the `parked` calls of their principal stand for the client.
   */
  constructor(
    readonly access: Access,
    readonly context: FrontContext,
    readonly push: (text: string) => void,
    readonly parked: ParkedCalls = new Map(),
  ) {
    this.subscriptions = new Subscriptions(access, push);
  }

  /** Whether any request awaits its answer. */
  get busy(): boolean {
    return this.#open.size > 0;
  }

  get takesBatches(): boolean {
    return this.agreed?.version === BATCH_VERSION;
  }

  /** `channel` is used only for a request, a batch, or a message that cannot be read. */
  receive(message: Message | Message[], channel: Channel): void {
    if (Array.isArray(message)) {
      return this.takesBatches ? void serveBatch(this, message, channel) : this.receive(BATCH_REFUSED, channel);
    }
    switch (message.kind) {
      case "malformed":
        return channel.finish(malformedText(message));
      case "response":
        return void this.questions.answer(message.id, message.result);
      case "notification":
        if (message.method === "notifications/roots/list_changed") this.access.rootsChanged();
        if (message.method === "notifications/cancelled") {
          this.#open.get(JSON.stringify(message.params.requestId))?.cancel();
        }
        return;
      case "request":
        return void this.#serve(message, channel);
    }
  }

  /** Cancels all that is open. */
  close(): void {
    for (const request of this.#open.values()) request.cancel();
    this.questions.abandon();
    this.subscriptions.close();
  }

  async #serve(message: Request, channel: Channel): Promise<void> {
    const { id } = message;
    const refuse = (problem: string): void =>
      channel.finish(responseText(id, failure(INVALID_REQUEST, `weir: ${problem}`)));
    if (this.#open.has(id)) return refuse("a request with this id is still open");
    if (this.#open.size >= MAX_OPEN_REQUESTS) return refuse(`at the limit of ${MAX_OPEN_REQUESTS} open requests`);
    const { shutdown } = this.context;
    const request: OpenRequest = new OpenRequest(message, channel, () => {
      this.#open.delete(id);
      shutdown.ended(request);
    });
    this.#open.set(id, request);
    shutdown.opened(request);
    try {
      const answer = await this.#answer(request);
      if (answer) request.answer(unlessCongested(answer, channel));
    } catch (error) {
      log(`a request failed inside weir; please report this: ${(error as Error).stack}`);
      request.answer(failure(INTERNAL_ERROR, "weir: internal error; see weir logs"));
    }
  }

  #answer(request: OpenRequest): Answer | undefined | Promise<Answer | undefined> {
    const fault = request.era === "modern" && envelopeFault(request.params);
    if (fault) return fault;
    const serve = methodNamed(request.method, request.era, this);
    return serve ? serve(request, this) : methodNotFound(request.method, this.access.offers);
  }
}

/** Nothing has run for an answer such as a list, so a long one can be refused even once it is ready. */
function unlessCongested(answer: Answer, { congestion }: Channel): Answer {
  if (congestion === undefined || (answer.result ?? "").length <= SLICE_BYTES) return answer;
  return failure(INTERNAL_ERROR, `weir: ${congestionText(congestion)}; read that, and ask again`);
}
