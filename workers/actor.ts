import { formatDuration } from "../src/base/duration.ts";
import { messageOf } from "../src/base/errors.ts";
import { parseLock, unlocked } from "../src/contract/lock.ts";
import type { Listing, Tool } from "../src/contract/tool.ts";
import type { ConnectPlan } from "../src/connection/plan.ts";
import type { CallMessage, ExpectedMessage, Failure, ToWorker } from "../src/upstream/mailbox.ts";
import { type InputRequest, unanswered } from "../src/wire/eras.ts";
import { type JsonObject, parseJson } from "../src/wire/json.ts";
import { type Answer, success } from "../src/wire/jsonrpc.ts";
import { callTool } from "./call_tool.ts";
import { Connection } from "../src/connection/connection.ts";
import { UpstreamError } from "../src/connection/link.ts";
import { listTools } from "../src/connection/list_tools.ts";
import type { Outbox } from "./outbox.ts";
import { RequestGate } from "./send_gate.ts";
import { RootsGate } from "./roots_gate.ts";
import { type Check, ContractChecker, DriftError } from "./contract_checker.ts";

function detailsOf(error: unknown): UpstreamError["details"] {
  return error instanceof UpstreamError ? error.details : {};
}

/** Owns one upstream's MCP session, and forwards only allowed tools whose contract holds. */
export class Actor {
  #plan!: ConnectPlan;
  #expected!: ExpectedMessage;
  #connection!: Connection;
  #opened!: Promise<Connection>;
  #requests = new Map<number, AbortController>();
  #gates = new Map<number, RequestGate>();
  #roots = new RootsGate();
  #checker = new ContractChecker({ list: () => this.#list(), report: (check) => this.#report(check) });

  constructor(private readonly outbox: Outbox) {}

  receive(message: ToWorker): void {
    switch (message.type) {
      case "connect":
        this.#plan = message.plan;
        return this.#connect();
      case "expected":
        this.#expected = message;
        return this.#checker.expect({ ...message, lock: parseLock(message.lock, "the lock") }, message.recheckMs);
      case "call":
        return void this.#serve(message.id, (signal) => this.#call(message, signal));
      case "inspect":
        return void this.#serve(
          message.id,
          async () => success((await this.#checker.check(performance.now())).listing),
        );
      case "cancel":
        return this.#requests.get(message.id)?.abort();
      case "roots-changed":
        return this.#roots.changed(this.#announceRoots());
      case "reply":
        return this.outbox.replied(message);
      case "close":
        return void this.#connection.close().finally(() => this.outbox.post({ type: "closed" }));
    }
  }

  #connect(): void {
    const connection = this.#connection = new Connection(this.#plan, this.outbox, {
      toolsChanged: () => this.#checker.changed(),
      ask: (request, id, signal) => this.#ask(request, id, signal),
      notice: (method, params, id) => this.outbox.notice(method, params, id),
      log: this.outbox.log,
      closed: (cause) => this.#down(cause),
    });
    this.#opened = connection.open().then(() => connection);
    this.#opened.then(({ relay: { era } }) => {
      this.#plan = { ...this.#plan, era };
      this.outbox.post({ type: "connected", era });
    }, (error) => this.#down(messageOf(error)));
  }

  /** Replaces a session that the upstream has forgotten. Requests still out on it get their own answers first. */
  #reconnect(lost: Connection): void {
    if (lost !== this.#connection) return;
    const closer = setInterval(() => {
      if (lost.relay.busy) return;
      clearInterval(closer);
      lost.close();
    }, 100);
    this.#connect();
    this.#checker.changed();
  }

  #down(cause: string): void {
    this.outbox.isDown = true;
    const sent = [...this.#gates].filter(([, gate]) => gate.hasLeft).map(([id]) => id);
    this.outbox.post({ type: "down", cause: this.outbox.secrets.redact(cause), sent });
  }

  async #serve(id: number, work: (signal: AbortSignal) => Promise<Answer>): Promise<void> {
    const request = new AbortController();
    this.#requests.set(id, request);
    try {
      this.outbox.post({ type: "answer", id, answer: await work(request.signal) });
    } catch (error) {
      const cause = error instanceof RangeError ? "its answer is nested too deeply" : messageOf(error);
      const mayHaveRun = !!this.#gates.get(id)?.hasLeft && !detailsOf(error).unseen;
      const failure: Failure = { cause: this.outbox.secrets.redact(cause), mayHaveRun };
      if (error instanceof DriftError) failure.drift = error.kind;
      this.outbox.post({ type: "failed", id, failure });
    } finally {
      this.#requests.delete(id);
      this.#gates.delete(id);
    }
  }

  async #call(message: CallMessage, signal: AbortSignal, isRetry = false): Promise<Answer> {
    const { id, tool, args, meta, wantsProgress } = message;
    const gate = new RequestGate(id, this.outbox);
    this.#gates.set(id, gate);
    if (message.isHeld || isRetry) gate.hold();
    const { inputSchema } = await this.#admit(tool, gate);
    const connection = this.#connection;
    try {
      return await callTool(connection.relay, { name: tool, arguments: args && parseJson(args) }, {
        signal,
        gate,
        inputSchema,
        secrets: this.outbox.secrets,
        tag: id,
        meta: meta === undefined ? meta : parseJson(meta) as JsonObject,
        onProgress: wantsProgress ? (params) => this.outbox.progress(id, params) : undefined,
        ask: (request) => this.#ask(request, id, signal),
      });
    } catch (error) {
      const { sessionLost, unseen } = detailsOf(error);
      if (sessionLost) this.#reconnect(connection);
      if (sessionLost && unseen && !isRetry) return await this.#call(message, signal, true);
      throw error;
    }
  }

  /** Waits for all that a call needs, and gives the contract under which it may leave. */
  async #admit(tool: string, gate: RequestGate): Promise<Tool> {
    for (;;) {
      if (this.#roots.pending) {
        gate.hold();
        await this.#roots.pending;
      }
      const checking = this.#checker.refresh();
      if (checking) {
        gate.hold();
        await checking.catch((error) => {
          throw new UpstreamError(`its contracts could not be checked: ${messageOf(error)}`);
        });
      }
      const [contract, connection] = [this.#checker.contractOf(tool), this.#connection];
      await gate.pass();
      if (contract && contract === this.#checker.contractOf(tool) && connection === this.#connection) return contract;
    }
  }

  async #list(isRetry = false): Promise<Listing> {
    const connection = await this.#opened;
    const { listTimeoutMs } = this.#expected;
    const deadline = AbortSignal.timeout(listTimeoutMs);
    try {
      return await listTools(connection, this.outbox, deadline);
    } catch (error) {
      if (detailsOf(error).sessionLost && !isRetry) {
        this.#reconnect(connection);
        return await this.#list(true);
      }
      const cause = deadline.aborted
        ? `it did not list its tools within ${formatDuration(listTimeoutMs)}`
        : messageOf(error);
      // An upstream that cannot list is started afresh, unless it is only busy with a call.
      if (!connection.relay.busy) this.#down(cause);
      throw new UpstreamError(cause);
    }
  }

  #report({ expected: { lock, allowed }, listing, drift }: Check): void {
    const live = unlocked(lock, allowed).length > 0 ? JSON.stringify(listing.tools) : undefined;
    this.outbox.post({ type: "checked", revision: this.#expected.revision, drift, live });
  }

  #ask(request: InputRequest, id: number | undefined, signal: AbortSignal): Promise<JsonObject> {
    if (request.method !== "roots/list") return this.outbox.ask(request, id, signal);
    const roots = this.#plan.forwardRoots ? this.outbox.ask(request, id, signal) : Promise.resolve(unanswered(request));
    this.#roots.asked(roots);
    return roots;
  }

  /** A modern upstream keeps no roots, and asks within each call. */
  async #announceRoots(): Promise<boolean> {
    const relay = (await this.#opened.catch(() => undefined))?.relay;
    if (relay?.era === "legacy") relay.notify("notifications/roots/list_changed");
    return relay?.era === "legacy";
  }
}
