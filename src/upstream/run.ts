import { formatDuration } from "../base/duration.ts";
import { messageOf } from "../base/errors.ts";
import type { HttpEndpoint } from "../guardfile/types.ts";
import type { InputRequest } from "../wire/eras.ts";
import { type JsonObject, parseJson } from "../wire/json.ts";
import { RecentCallers } from "./recent_callers.ts";
import type { Caller } from "./caller.ts";
import { clear } from "./clearance.ts";
import { rememberEra } from "./era_memory.ts";
import type { ConnectPlan } from "../connection/plan.ts";
import type { CallMessage, FromWorker, ToWorker } from "./mailbox.ts";
import { Pending, type RequestResult } from "./pending.ts";
import { WorkerHandle } from "./worker_handle.ts";

type Of<Type> = Extract<FromWorker, { type: Type }>;

export type WorkerRequest = Omit<CallMessage, "id"> | { type: "inspect" };

export interface RunEvents {
  checked(report: Of<"checked">): void;
  log(line: string): void;
  /** The run has failed, and its requests with it. */
  down(cause: string): void;
}

/** One run of an upstream, from its start until it fails or is stopped: the requests in flight, and their clocks. */
export class Run {
  #handle: WorkerHandle;
  #pending = new Map<number, Pending>();
  #questions = new Map<number, AbortController>();
  #callers = new RecentCallers();
  #nextId = 1;
  #connected = false;
  #connectTimer: ReturnType<typeof setTimeout>;
  #whenQuiet: (() => void) | undefined;

  constructor(private readonly plan: ConnectPlan, private readonly events: RunEvents) {
    this.#handle = new WorkerHandle(plan, (message) => this.#receive(message));
    const cause = `it did not connect within ${formatDuration(plan.connectTimeoutMs)}, its connect-timeout`;
    this.#connectTimer = setTimeout(() => this.#fail(cause), plan.connectTimeoutMs);
  }

  post(message: ToWorker): void {
    this.#handle.post(message);
  }

  /**
   * Sends a request once, whatever happens, and not before `recorded` resolves. Its clock starts when the upstream is
   * connected.
   */
  request(
    request: WorkerRequest,
    timeoutMs: number,
    caller?: Caller,
    recorded?: Promise<void>,
  ): Promise<RequestResult> {
    const id = this.#nextId++;
    if (caller && this.#callers.admit(caller) && this.plan.forwardRoots) this.post({ type: "roots-changed" });
    return new Promise((resolve) => {
      const timeOut = (): void => this.#abandon(id, `it timed out after ${formatDuration(timeoutMs)}`);
      const pending = new Pending(caller, timeoutMs, timeOut, resolve);
      this.#pending.set(id, pending);
      if (this.#connected) pending.restartClock();
      caller?.signal.addEventListener("abort", () => this.#abandon(id, "the client cancelled the call"));
      if (!recorded || request.type !== "call") return this.post({ ...request, id });
      this.post({ ...request, id, isAhead: true });
      recorded.then(() => clear(this.#handle.clearance, id), () => this.#abandon(id, "it could not be recorded"));
      pending.postAgain = () => recorded.then(() => this.#pending.has(id) && this.post({ ...request, id }), () => {});
    });
  }

  /** Fails the requests that no client waits for. */
  dropInspections(cause: string): void {
    for (const [id, { caller }] of this.#pending) if (!caller) this.#abandon(id, cause);
  }

  /** Stops once the requests in flight have ended. */
  async retire(): Promise<void> {
    if (this.#pending.size > 0) await new Promise<void>((resolve) => this.#whenQuiet = resolve);
    await this.stop("it was restarted");
  }

  stop(cause: string): Promise<void> {
    clearTimeout(this.#connectTimer);
    for (const id of this.#pending.keys()) this.#settle(id, { failure: { cause, mayHaveRun: this.#connected } });
    for (const question of this.#questions.values()) question.abort();
    return this.#handle.stop();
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
    if (pending.caller) this.#callers.abandon(pending.caller);
    this.post({ type: "cancel", id });
    this.#settle(id, { failure: { cause, mayHaveRun: true } });
  }

  #receive(message: FromWorker): void {
    switch (message.type) {
      case "answer":
        return this.#settle(message.id, { answer: message.answer });
      case "uncleared":
        return this.#pending.get(message.id)?.postAgain?.();
      case "failed":
        return this.#settle(message.id, { failure: message.failure });
      case "progress": {
        const pending = this.#pending.get(message.id);
        pending?.restartClock();
        return pending?.caller?.progress?.(parseJson(message.params) as JsonObject);
      }
      case "connected":
        this.#connected = true;
        clearTimeout(this.#connectTimer);
        if (message.era !== this.plan.era) rememberEra(this.plan.endpoint, message.era);
        return this.#pending.forEach((pending) => pending.restartClock());
      case "checked":
        return this.events.checked(message);
      case "ask":
        return void this.#ask(message);
      case "withdraw":
        return this.#questions.get(message.ticket)?.abort();
      case "notice":
        if (message.id === undefined && this.#callers.spansSessions) return;
        return this.#addressee(message.id)?.notify(message.method, parseJson(message.params) as JsonObject);
      case "token":
        return void this.#provideToken(message);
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
    if (!caller && request.method === "elicitation/create") {
      this.events.log("declined its question, since nothing tells which client it is for");
    }
    if (!caller?.canAnswer(request)) return this.post({ type: "reply", ticket });
    const question = new AbortController();
    this.#questions.set(ticket, question);
    const answered = caller.ask(request, question.signal);
    for (const [pendingId, pending] of this.#pending) {
      const mayBeWaiting = id === undefined ? pending.caller?.client === caller.client : pendingId === id;
      if (mayBeWaiting && request.method === "elicitation/create") pending.pauseFor(answered);
    }
    const answer = await answered;
    this.#questions.delete(ticket);
    this.post({ type: "reply", ticket, text: answer && JSON.stringify(answer) });
  }

  /** Tokens are fetched here, so that a worker needs no host but its upstream's. */
  async #provideToken({ ticket, name, rejected }: Of<"token">): Promise<void> {
    try {
      const { obtainToken } = await import("../auth/tokens.ts");
      const token = await obtainToken(this.plan.endpoint as HttpEndpoint, name, rejected);
      this.post({ type: "reply", ticket, text: JSON.stringify(token) });
    } catch (error) {
      this.post({ type: "reply", ticket, problem: messageOf(error) });
    }
  }
}
