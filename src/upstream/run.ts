import { type Clock, SYSTEM_CLOCK } from "../base/clock.ts";
import { formatDuration } from "../base/duration.ts";
import { messageOf } from "../base/errors.ts";
import type { HttpEndpoint } from "../guardfile/types.ts";
import type { Era, InputRequest } from "../wire/eras.ts";
import { type JsonObject, parseJson } from "../wire/json.ts";
import { RecentCallers } from "./recent_callers.ts";
import type { Caller } from "./caller.ts";
import type { PersonalAccount } from "./connect_plan.ts";
import { rememberEra } from "./era_memory.ts";
import type { Answerable, ConnectPlan } from "../connection/plan.ts";
import type { FromWorker, ToWorker } from "./mailbox.ts";
import { Pending, type PendingOptions } from "./pending.ts";
import { abortCause, type Failure, type RequestResult, SUPERSEDED } from "./request.ts";
import { signedAnswer, signedQuestion } from "./signature.ts";
import { startWorker, type WorkerHandle, type WorkerStarter } from "./worker_handle.ts";

/** The request had not left when its run retired, so the next run may take it. */
export const RETIRED: Failure = { cause: "it was restarted", mayHaveRun: false };

type Of<Type> = Extract<FromWorker, { type: Type }>;

type WithoutId<Message> = Message extends unknown ? Omit<Message, "id"> : never;

export type WorkerRequest = WithoutId<Extract<ToWorker, { type: "call" | "check" | "survey" | "subscribe" }>>;

export interface RunEvents {
  report(report: Of<"checked" | "listed" | "updated">): void;
  /** Default: the sign-in of `weir login`. */
  account?(): PersonalAccount | undefined;
  log(line: string): void;
  /** The run has failed, and its requests with it. */
  down(cause: string): void;
}

const QUESTIONS: [Answerable, InputRequest][] = [
  ["form", { method: "elicitation/create", params: { mode: "form" } }],
  ["url", { method: "elicitation/create", params: { mode: "url" } }],
  ["sampling", { method: "sampling/createMessage", params: {} }],
  ["roots", { method: "roots/list" }],
];

/** One run of an upstream, from its start until it fails or is stopped: the requests in flight, and their timers. */
export class Run {
  #handle: WorkerHandle;
  #pending = new Map<number, Pending>();
  #questions = new Map<number, AbortController>();
  #callers: RecentCallers;
  #nextId = 1;
  #connected = false;
  #holdsRoots = false;
  /** What the latest client last gave, for when it cannot be asked. */
  #lastRoots: JsonObject | undefined;
  /** It asked when no client could answer, as between a modern client's requests. */
  #wasRefusedRoots = false;
  #era: Era | undefined;
  #connectTimer: Disposable;
  #isRetiring = false;
  #whenQuiet: (() => void) | undefined;

  constructor(
    readonly plan: ConnectPlan,
    private readonly events: RunEvents,
    private readonly clock: Clock = SYSTEM_CLOCK,
    start: WorkerStarter = startWorker,
  ) {
    this.#callers = new RecentCallers(clock);
    this.#handle = start(plan, (message) => this.#receive(message));
    const cause = `it did not connect within ${formatDuration(plan.connectTimeoutMs)}, its connect-timeout`;
    this.#connectTimer = clock.after(plan.connectTimeoutMs, () => this.#fail(cause));
  }

  get isOutdated(): boolean {
    return this.#handle.isOutdated?.() ?? false;
  }

  get isBusy(): boolean {
    return this.#pending.size > 0;
  }

  post(message: ToWorker): void {
    this.#handle.post(message);
  }

  /** Sends a request at most once. Its timer starts when the upstream is connected. */
  request(request: WorkerRequest, options: PendingOptions, hasWaited = false): Promise<RequestResult> {
    const id = this.#nextId++;
    const { caller, timeoutMs } = options;
    const isAnother = caller && this.#callers.admit(caller);
    if (caller && this.plan.forwardRoots) this.#offerRoots(caller, Boolean(isAnother));
    return new Promise((resolve) => {
      const timeOut = (): void => this.#abandon(id, `it timed out after ${formatDuration(timeoutMs)}, its timeout`);
      const pending = new Pending(options, this.clock, timeOut, resolve);
      // What is not a call changes nothing, so it can always be made again.
      pending.isHeld = hasWaited || !this.#connected || request.type !== "call";
      this.#pending.set(id, pending);
      if (this.#connected) pending.restartTimer();
      caller?.signal.addEventListener("abort", () => this.#abandon(id, abortCause(caller.signal)));
      if (request.type !== "call") return this.post({ ...request, id });
      this.post({ ...request, id, isHeld: pending.isHeld, answerable: this.#answerableBy(caller) });
    });
  }

  /** Gives back the requests that have not left, and stops once the others have ended. */
  async retire(): Promise<void> {
    this.#isRetiring = true;
    for (const [id, { isHeld }] of this.#pending) if (isHeld) this.#withdraw(id, RETIRED);
    if (this.isBusy) await new Promise<void>((resolve) => this.#whenQuiet = resolve);
    await this.stop(RETIRED.cause, true);
  }

  stop(cause: string, patient = false): Promise<void> {
    this.#connectTimer[Symbol.dispose]();
    for (const [id, { isHeld }] of this.#pending) this.#settle(id, { failure: { cause, mayHaveRun: !isHeld } });
    for (const question of this.#questions.values()) question.abort();
    return this.#handle.stop(patient);
  }

  /** Has the upstream ask again, if it holds another client's roots, or lacks those that this one could give. */
  #offerRoots(caller: Caller, isAnother: boolean): void {
    if (isAnother) this.#lastRoots = undefined;
    const hasRoots = caller.canAnswer({ method: "roots/list" });
    if (isAnother && (hasRoots || this.#holdsRoots) || hasRoots && this.#wasRefusedRoots && !this.#holdsRoots) {
      this.post({ type: "roots-changed" });
    }
    this.#wasRefusedRoots &&= !hasRoots;
  }

  /** A legacy upstream was told once, in the handshake. */
  #answerableBy(caller: Caller | undefined): Answerable[] | undefined {
    if (this.#era === "legacy") return undefined;
    const hasOwnRoots = Boolean(this.plan.defaultRoots?.length);
    return QUESTIONS.flatMap(([name, question]) =>
      caller?.canAnswer(question) || name === "roots" && hasOwnRoots ? [name] : []
    );
  }

  #fail(cause: string, sent?: number[]): void {
    // A server that has gone back to the legacy era may meet each modern opening with silence.
    if (!this.#connected && this.plan.era === "modern") rememberEra(this.plan.endpoint, undefined);
    for (const id of sent ? this.#pending.keys() : []) {
      this.#settle(id, { failure: { cause, mayHaveRun: sent!.includes(id) } });
    }
    this.events.down(cause);
    this.stop(cause);
  }

  #settle(id: number, outcome: RequestResult): void {
    const pending = this.#pending.get(id);
    pending?.settle(outcome);
    if (pending?.caller) this.#callers.answered(pending.caller);
    this.#pending.delete(id);
    if (this.#pending.size === 0) this.#whenQuiet?.();
  }

  #abandon(id: number, cause: string): void {
    const pending = this.#pending.get(id);
    if (!pending) return;
    if (pending.caller && !pending.isHeld) this.#callers.abandon(pending.caller);
    this.#withdraw(id, { cause, mayHaveRun: !pending.isHeld });
  }

  #withdraw(id: number, failure: Failure): void {
    this.post({ type: "cancel", id });
    this.#settle(id, { failure });
  }

  #held(id: number): void {
    const pending = this.#pending.get(id);
    if (pending) pending.isHeld = true;
    if (pending && this.#isRetiring) this.#withdraw(id, RETIRED);
  }

  async #confirm({ ticket, id }: Of<"confirm">): Promise<void> {
    try {
      const asking = this.#pending.get(id);
      if (await asking?.options.confirm?.() === false) {
        // One that is asking between two rounds has been sent once, and cannot start again.
        if (asking!.isHeld) this.#withdraw(id, SUPERSEDED);
        else {this.#abandon(
            id,
            "it was no longer allowed when its question had been answered, so the answer was not sent",
          );}
      }
    } catch (error) {
      this.#abandon(id, messageOf(error));
    }
    const pending = this.#pending.get(id);
    if (pending) pending.isHeld = false;
    this.post({ type: "reply", ticket, text: pending && "true" });
  }

  #receive(message: FromWorker): void {
    switch (message.type) {
      case "answer":
        return this.#settle(message.id, { answer: signedAnswer(message.answer, this.plan.app) });
      case "held":
        return this.#held(message.id);
      case "confirm":
        return void this.#confirm(message);
      case "failed":
        return this.#settle(message.id, { failure: message.failure });
      case "progress": {
        const pending = this.#pending.get(message.id);
        pending?.restartTimer();
        return pending?.caller?.progress?.(parseJson(message.params) as JsonObject);
      }
      case "connected":
        this.#connected = true;
        this.#era = message.era;
        this.#connectTimer[Symbol.dispose]();
        if (message.era !== this.plan.era) rememberEra(this.plan.endpoint, message.era);
        return this.#pending.forEach((pending) => pending.restartTimer());
      case "checked":
      case "listed":
      case "updated":
        return this.events.report(message);
      case "ask":
        return void this.#ask(message);
      case "withdraw":
        return this.#questions.get(message.ticket)?.abort();
      case "notice":
        if (message.id === undefined && this.#callers.spansSessions) return;
        return this.#addressee(message.id)?.notify(message.method, parseJson(message.params) as JsonObject);
      case "token":
        return void this.#provideToken(message);
      case "scope":
        return void this.#noteScope(message);
      case "log":
        return this.events.log(message.line);
      case "down":
        return this.#fail(message.cause, message.sent);
    }
  }

  #addressee(id: number | undefined): Caller | undefined {
    if (id !== undefined) return this.#pending.get(id)?.caller;
    return this.#callers.pick([...this.#pending.values()].flatMap(({ caller }) => caller ?? []));
  }

  async #ask({ ticket, id, request: text }: Of<"ask">): Promise<void> {
    const request = parseJson(text) as InputRequest;
    const caller = this.#addressee(id);
    if (!caller && request.method !== "roots/list") {
      this.events.log("did not relay its question, since nothing tells which client it is for");
    }
    const reply = (answer?: JsonObject): void => {
      if (request.method === "roots/list") {
        this.#wasRefusedRoots = !answer;
        answer = this.#lastRoots = answer ?? this.#lastRoots;
        this.#holdsRoots = Boolean(answer);
      }
      this.post({ type: "reply", ticket, text: answer && JSON.stringify(answer) });
    };
    if (!caller?.canAnswer(request)) return reply();
    // From now on it may get them, whoever calls next.
    this.#holdsRoots ||= request.method === "roots/list";
    const question = new AbortController();
    this.#questions.set(ticket, question);
    const answered = caller.ask(signedQuestion(request, this.plan.app), question.signal);
    for (const [pendingId, pending] of this.#pending) {
      const mayBeWaiting = id === undefined ? pending.caller?.client === caller.client : pendingId === id;
      if (mayBeWaiting && request.method !== "roots/list") pending.pauseFor(answered);
    }
    const answer = await answered;
    this.#questions.delete(ticket);
    reply(answer);
  }

  async #noteScope({ ticket, scope }: Of<"scope">): Promise<void> {
    const account = this.events.account?.();
    if (account) await account.noteNeededScope(scope);
    else await (await import("../auth/sign_in_file.ts")).noteNeededScope(this.plan.endpoint as HttpEndpoint, scope);
    this.post({ type: "reply", ticket });
  }

  /** Tokens are fetched here, so that a worker needs no host but its upstream's. */
  async #provideToken({ ticket, name, rejected }: Of<"token">): Promise<void> {
    try {
      const account = this.events.account?.();
      const token = account
        ? await account.token(name, rejected)
        : await (await import("../auth/tokens.ts")).obtainToken(this.plan.endpoint as HttpEndpoint, name, rejected);
      this.post({ type: "reply", ticket, text: JSON.stringify(token) });
    } catch (error) {
      this.post({ type: "reply", ticket, problem: messageOf(error) });
    }
  }
}
