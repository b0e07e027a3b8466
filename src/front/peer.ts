import { log } from "../base/log.ts";
import { quote } from "../base/text.ts";
import { pageOf } from "../catalog/cursor.ts";
import type { View } from "../catalog/view.ts";
import type { Access } from "../gateway/access.ts";
import {
  discoverResult,
  envelopeCapabilities,
  envelopeFault,
  type Era,
  eraOfRequest,
  initializeResult,
  type InputRequest,
  levelFault,
  listResult,
  SUBSCRIPTION_ID,
} from "../wire/eras.ts";
import { isObject, type JsonObject, objectOrEmpty, parseJson } from "../wire/json.ts";
import {
  type Answer,
  failure,
  type IdText,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  type Message,
  METHOD_NOT_FOUND,
  notificationText,
  type Request,
  success,
} from "../wire/jsonrpc.ts";
import { type Channel, respond } from "./channel.ts";
import { ClientCall, type Origin, type ParkedCalls } from "./client_call.ts";
import { LegacyQuestions } from "./legacy_questions.ts";

const MAX_OPEN_REQUESTS = 4096;
const LIST_CHANGED = "notifications/tools/list_changed";

export const METHODS: Record<Era, readonly string[]> = {
  legacy: ["initialize", "ping", "logging/setLevel", "tools/list", "tools/call"],
  modern: ["server/discover", "subscriptions/listen", "tools/list", "tools/call"],
};

const warnedOfPages = new WeakSet<View>();

function invalid(problem: string): Answer {
  return failure(INVALID_PARAMS, `weir: ${problem}`);
}

/** One client's side of the protocol, in either era and over any transport. */
export class Peer implements Origin {
  readonly client: object;
  readonly parked: ParkedCalls;
  logLevel: string | undefined;
  #capabilities: JsonObject = {};
  /** How to cancel each request that is not answered yet. */
  #open = new Map<IdText, () => void>();
  #questions = new LegacyQuestions();
  /** How to tell the client that its list has changed: by subscription, or under null for a legacy client. */
  #subscribers = new Map<IdText | null, () => void>();
  #watch: Disposable | undefined;
  #known: View | undefined;
  #listing = 0;

  /** Modern requests over HTTP have no connection, so there the session's `shared` calls stand for the client. */
  constructor(
    private readonly access: Access,
    readonly push: (text: string) => void,
    shared?: ParkedCalls,
  ) {
    this.parked = shared ?? new Map();
    this.client = this.parked;
  }

  get session(): string {
    return this.access.principal.id;
  }

  /** Whether any request but a subscription awaits its answer. */
  get busy(): boolean {
    return this.#open.keys().some((id) => !this.#subscribers.has(id));
  }

  /** `channel` is used only for a request, or for a message that cannot be read. */
  receive(message: Message, channel: Channel): void {
    switch (message.kind) {
      case "malformed":
        return respond(channel, message.id, failure(message.code, `weir: the message ${message.problem}`));
      case "response":
        return void this.#questions.answer(message.id, message.result);
      case "notification":
        if (message.method === "notifications/cancelled") this.#open.get(JSON.stringify(message.params.requestId))?.();
        if (message.method === "notifications/roots/list_changed") {
          this.access.rootsChanged();
        }
        return;
      case "request":
        return void this.#serve(message, channel);
    }
  }

  askLegacy(request: InputRequest, signal: AbortSignal, channel?: Channel): Promise<JsonObject | undefined> {
    const until = channel?.lost ? AbortSignal.any([signal, channel.lost]) : signal;
    return this.#questions.ask(request, until, (text) => channel ? channel.send(text) : this.push(text));
  }

  /** Cancels all that is open. */
  close(): void {
    for (const cancel of this.#open.values()) cancel();
    this.#questions.abandon();
    this.#watch?.[Symbol.dispose]();
  }

  async #serve(request: Request, way: Channel): Promise<void> {
    const { id } = request;
    if (this.#open.has(id)) {
      return respond(way, id, failure(INVALID_REQUEST, "weir: a request with this id is still open"));
    }
    if (this.#open.size >= MAX_OPEN_REQUESTS) {
      return respond(way, id, failure(INVALID_REQUEST, `weir: at the limit of ${MAX_OPEN_REQUESTS} open requests`));
    }
    let finished = false;
    const channel: Channel = {
      get backlog(): number {
        return way.backlog;
      },
      get lost(): AbortSignal | undefined {
        return way.lost;
      },
      send: (text) => finished ? this.push(text) : way.send(text),
      finish: (response) => {
        if (finished) return;
        finished = true;
        this.#open.delete(id);
        this.#subscribers.delete(id);
        way.finish(response);
      },
    };
    this.#open.set(id, channel.finish);
    try {
      const answer = await this.#answer(request, channel);
      if (answer) respond(channel, id, answer);
    } catch (error) {
      log(`a request failed inside weir; please report this: ${(error as Error).stack}`);
      respond(channel, id, failure(INTERNAL_ERROR, "weir: internal error; see weir's log"));
    }
  }

  /** Undefined when the request stays open, or has been answered over `channel`. */
  #answer(request: Request, channel: Channel): Answer | undefined | Promise<Answer | undefined> {
    const { method, params } = request;
    const era = eraOfRequest(params);
    const fault = era === "modern" && envelopeFault(params);
    if (fault) return fault;
    switch (METHODS[era].includes(method) && method) {
      case "tools/call":
        return this.#call(request, channel, era);
      case "tools/list":
        return this.#list(params.cursor, era);
      case "initialize":
        if (typeof params.protocolVersion !== "string") return invalid("initialize needs a protocolVersion");
        this.#capabilities = objectOrEmpty(params.capabilities);
        this.#subscribe(null, () => this.push(notificationText(LIST_CHANGED)));
        return success(initializeResult(params.protocolVersion, this.access.identity));
      case "server/discover":
        return success(discoverResult(this.access.identity));
      case "subscriptions/listen":
        return this.#listen(request, channel);
      case "logging/setLevel":
        return levelFault(params.level) ?? this.#setLevel(params.level as string);
      case "ping":
        return success({});
      default:
        return failure(METHOD_NOT_FOUND, `weir: method ${quote(method)} not found; weir serves tools only`);
    }
  }

  #setLevel(level: string): Answer {
    this.logLevel = level;
    return success({});
  }

  async #list(cursor: unknown, era: Era): Promise<Answer> {
    const isFirstPage = cursor === undefined || cursor === null;
    if (isFirstPage) {
      this.#listing++;
      await this.access.prepareList().finally(() => this.#listing--);
    }
    const view = this.access.view;
    if (isFirstPage) this.#known = view;
    const page = await pageOf(view, cursor);
    if (!page) return invalid("the cursor is stale or not this session's; list again from the start, without a cursor");
    if (page.nextCursor && !warnedOfPages.has(view)) {
      warnedOfPages.add(view);
      log(`the list of ${this.session} exceeds one page, and some clients never ask for page two; raise page-size`);
    }
    return { result: listResult(era, page.tools, page.text, page.nextCursor) };
  }

  async #call(request: Request, channel: Channel, era: Era): Promise<Answer | undefined> {
    const { name, arguments: args, requestState } = request.params;
    if (typeof name !== "string") return invalid("tools/call needs a name");
    if (!isObject(args ?? {})) return invalid("arguments must be an object");
    if (era === "modern" && requestState !== undefined) {
      const parked = this.parked.get(requestState as string);
      if (parked) this.#open.set(request.id, () => parked.cancel());
      return parked?.resume(request, channel)
        ? undefined
        : invalid("the requestState has expired or is another call's; call again without it");
    }
    const capabilities = era === "modern" ? envelopeCapabilities(request.params) : this.#capabilities;
    const call = new ClientCall(request, channel, era, capabilities, this);
    this.#open.set(request.id, () => call.cancel());
    call.complete(
      await this.access.callTool(name, (args ?? undefined) as JsonObject | undefined, call),
    );
  }

  #listen({ id, params }: Request, channel: Channel): Answer | undefined {
    if (!isObject(params.notifications)) return invalid("subscriptions/listen needs notifications");
    const _meta = { [SUBSCRIPTION_ID]: parseJson(id) };
    const wanted = params.notifications.toolsListChanged === true;
    const notifications = wanted ? { toolsListChanged: true } : {};
    channel.send(notificationText("notifications/subscriptions/acknowledged", { _meta, notifications }));
    this.#subscribe(id, () => wanted && channel.send(notificationText(LIST_CHANGED, { _meta })));
  }

  #subscribe(id: IdText | null, tell: () => void): void {
    this.#subscribers.set(id, tell);
    this.#known ??= this.access.view;
    this.#watch ??= this.access.onChange(() => {
      // A list that is being prepared will have the change in it.
      if (this.#listing > 0) return;
      const [before, now] = [this.#known!, this.#known = this.access.view];
      if (!now.listsSameAs(before)) this.#subscribers.forEach((each) => each());
    });
  }
}
