import { type Clock, sleep, SYSTEM_CLOCK } from "../base/clock.ts";
import { formatDuration } from "../base/duration.ts";
import { messageOf, WeirError } from "../base/errors.ts";
import { MAX_CALLS_IN_FLIGHT } from "../base/limits.ts";
import type { AppOptions } from "../config/types.ts";
import { contractHash } from "../contract/canonical.ts";
import type { DriftKind, Expected } from "../contract/drift.ts";
import { lockText } from "../contract/lock.ts";
import type { Listing, Tool } from "../contract/tool.ts";
import type { Guardfile } from "../guardfile/types.ts";
import { parseJson } from "../wire/json.ts";
import type { Caller } from "./caller.ts";
import { recallEra } from "./era_memory.ts";
import { planLaunch } from "./launch.ts";
import type { PendingOptions } from "./pending.ts";
import { proxyFor } from "./proxy.ts";
import { abortCause, notSent, type RequestResult, SUPERSEDED, type UpstreamRequest } from "./request.ts";
import { RETIRED, Run, type WorkerRequest } from "./run.ts";
import { startWorker, type WorkerStarter } from "./worker_handle.ts";

/** A call waits out a pause up to `worthWaiting`, and is refused during a longer one. */
const BACKOFF_MS = { first: 250, longest: 30_000, worthWaiting: 1000 };
const STOPPED = "weir has stopped it";

/** What a supervisor is to run, and what it holds the upstream to. */
export interface UpstreamSpec {
  guardfile: Pick<Guardfile, "endpoint" | "forwardRoots">;
  options: AppOptions;
  expected: Expected;
}

export interface SupervisorEvents {
  /** A check against the current lock has ended. `live` is given while an allowed tool has no lock entry. */
  checked(drift: Map<string, DriftKind>, live?: Tool[]): void;
  log(line: string): void;
}

/** Keeps one upstream available: starts its worker on first use, and again after a failure, with backoff. */
export class Supervisor {
  #run: Run | undefined;
  /** The run before, until its processes are gone. They may hold a port or a lock file that the next one needs. */
  #ending: { run: Run; ended: Promise<void> } | undefined;
  #revision = 0;
  /** Counts the edits that have pointed it at another server. */
  #moves = 0;
  #inFlight = 0;
  #backoff = { failures: 0, until: 0, cause: "" };
  #stopped = false;

  constructor(
    private spec: UpstreamSpec,
    private readonly events: SupervisorEvents,
    private readonly clock: Clock = SYSTEM_CLOCK,
    private readonly start: WorkerStarter = startWorker,
  ) {}

  get running(): boolean {
    return this.#run !== undefined;
  }

  /** A new lock applies to the running worker. A new endpoint gets a new worker, and only then is the result true. */
  update(spec: UpstreamSpec): boolean {
    const reach = ({ guardfile }: UpstreamSpec): string => JSON.stringify([guardfile.endpoint, guardfile.forwardRoots]);
    const hasMoved = reach(spec) !== reach(this.spec);
    if (hasMoved) {
      this.#moves++;
      this.restart();
    }
    this.spec = spec;
    this.#revision++;
    this.#postExpected();
    return hasMoved;
  }

  /** Lets the calls that have left finish, and starts afresh at the next use. */
  restart(): void {
    if (this.#run) this.#end(this.#run, this.#run.retire());
    this.#backoff = { failures: 0, until: 0, cause: "" };
  }

  /** Sends a request at most once. One that has had to wait is sent only if it would still be allowed. */
  async send(request: UpstreamRequest, caller: Caller): Promise<RequestResult> {
    const moves = this.#moves;
    const isCurrent = (): boolean => {
      const locked = this.spec.expected.lock.entries.get(request.name);
      return moves === this.#moves && !!locked && contractHash(locked) === request.contract;
    };
    const confirm = async (): Promise<boolean> => await request.isStillAllowed() && isCurrent();
    const message: WorkerRequest = {
      type: "call",
      tool: request.name,
      args: request.args && JSON.stringify(request.args),
      meta: caller.meta && JSON.stringify(caller.meta),
      wantsProgress: !!caller.progress,
    };
    const outcome = await this.#request(message, { caller, confirm }, isCurrent);
    return outcome.failure?.mayHaveRun === false && !isCurrent() ? { failure: SUPERSEDED } : outcome;
  }

  /** Lists the upstream now, which checks its contracts too. */
  async inspect(): Promise<Listing> {
    const { answer, failure } = await this.#request({ type: "inspect" });
    if (failure) throw new WeirError(failure.cause);
    return parseJson(answer.result!) as Listing;
  }

  rootsChanged(): void {
    if (this.spec.guardfile.forwardRoots) this.#run?.post({ type: "roots-changed" });
  }

  /** Resolves once every process that this upstream started is gone. */
  async stop(): Promise<void> {
    this.#stopped = true;
    if (this.#run) this.#end(this.#run, this.#run.stop(STOPPED));
    await this.#ending?.run.stop(STOPPED);
  }

  async #request(
    request: WorkerRequest,
    options: Omit<PendingOptions, "timeoutMs"> = {},
    isCurrent = () => true,
  ): Promise<RequestResult> {
    if (this.#inFlight >= MAX_CALLS_IN_FLIGHT) {
      return notSent(`it is at the limit of ${MAX_CALLS_IN_FLIGHT} calls in flight; wait for some to finish`);
    }
    this.#inFlight++;
    const signal = options.caller?.signal;
    try {
      // A request that was still waiting when its run retired goes to the next one.
      for (let hasWaited = false;; hasWaited = true) {
        for (; !this.#run && !signal?.aborted && isCurrent(); hasWaited = true) await this.#prepareRun(signal);
        if (signal?.aborted) return notSent(abortCause(signal));
        if (!isCurrent()) return { failure: SUPERSEDED };
        const outcome = await this.#run!.request(request, { ...options, ...this.spec.options }, hasWaited);
        if (outcome.answer && options.caller) this.#backoff.failures = 0;
        if (outcome.failure !== RETIRED) return outcome;
      }
    } catch (error) {
      return notSent(messageOf(error));
    } finally {
      this.#inFlight--;
    }
  }

  /** Starts a run, or waits for one thing that stands in its way. */
  async #prepareRun(signal?: AbortSignal): Promise<void> {
    if (this.#stopped) throw new WeirError(STOPPED);
    const pause = this.#backoff.until - this.clock.elapsed();
    if (pause > BACKOFF_MS.worthWaiting) {
      const wait = formatDuration(Math.ceil(pause / 1000) * 1000);
      throw new WeirError(`${this.#backoff.cause}; weir will start it again in ${wait}`);
    }
    if (pause > 0) await sleep(this.clock, pause);
    else if (this.#ending) await this.#awaitEnd(this.#ending, signal);
    else this.#startRun();
  }

  async #awaitEnd({ run, ended }: { run: Run; ended: Promise<void> }, signal?: AbortSignal): Promise<void> {
    const { timeoutMs } = this.spec.options;
    const wait = Promise.withResolvers<void>();
    const cause = `it is being restarted, and its earlier calls did not end within ${formatDuration(timeoutMs)}`;
    using _timer = this.clock.after(timeoutMs, () => run.isBusy && wait.reject(new WeirError(`${cause}, its timeout`)));
    signal?.addEventListener("abort", () => wait.resolve());
    await Promise.race([ended, wait.promise]);
  }

  #startRun(): void {
    const { guardfile: { endpoint, forwardRoots }, options: { connectTimeoutMs } } = this.spec;
    const way = endpoint.transport === "stdio" ? { launch: planLaunch(endpoint) } : { proxy: proxyFor(endpoint) };
    const plan = { endpoint, ...way, era: recallEra(endpoint), forwardRoots, connectTimeoutMs };
    const run: Run = new Run(
      plan,
      {
        log: this.events.log,
        down: (cause) => this.#down(run, cause),
        checked: ({ revision, drift, live }) => {
          if (run !== this.#run || revision !== this.#revision) return;
          this.events.checked(drift, live === undefined ? live : parseJson(live) as Tool[]);
        },
      },
      this.clock,
      this.start,
    );
    this.#run = run;
    this.#postExpected();
  }

  #down(run: Run, cause: string): void {
    if (run !== this.#run) return;
    const pause = Math.min(BACKOFF_MS.first * 2 ** this.#backoff.failures, BACKOFF_MS.longest);
    this.#backoff = { failures: this.#backoff.failures + 1, until: this.clock.elapsed() + pause, cause };
    this.events.log(`is down: ${cause}`);
    this.#end(run, run.stop(cause));
  }

  #end(run: Run, ended: Promise<void>): void {
    this.#run = undefined;
    this.#ending = { run, ended: ended.then(() => this.#ending = undefined) };
  }

  #postExpected(): void {
    const { expected: { allowed, volatile, lock }, options: { recheckMs, timeoutMs } } = this.spec;
    this.#run?.post({
      type: "expected",
      revision: this.#revision,
      allowed,
      volatile,
      lock: lockText(lock),
      recheckMs,
      listTimeoutMs: timeoutMs,
    });
  }
}
