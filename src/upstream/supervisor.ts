import { delay } from "../base/async.ts";
import { formatDuration } from "../base/duration.ts";
import { messageOf, WeirError } from "../base/errors.ts";
import { MAX_CALLS_IN_FLIGHT } from "../base/limits.ts";
import type { AppOptions } from "../config/types.ts";
import type { DriftKind, Expected } from "../contract/drift.ts";
import { lockText } from "../contract/lock.ts";
import type { Listing, Tool } from "../contract/tool.ts";
import type { Guardfile } from "../guardfile/types.ts";
import { type JsonObject, parseJson } from "../wire/json.ts";
import type { Caller } from "./caller.ts";
import { recallEra } from "./era_memory.ts";
import { planLaunch } from "./launch.ts";
import type { RequestResult } from "./pending.ts";
import { proxyFor } from "./proxy.ts";
import { Run, type WorkerRequest } from "./run.ts";

/** A call waits out a pause up to `worthWaiting`, and is refused during a longer one. */
const BACKOFF_MS = { first: 250, longest: 30_000, worthWaiting: 1000 };

/** What a supervisor is to run, and what it holds the upstream to. */
export interface UpstreamSpec {
  guardfile: Pick<Guardfile, "endpoint" | "forwardRoots">;
  options: AppOptions;
  expected: Expected;
}

export interface SupervisorEvents {
  /** A check under the current expected has ended. `live` is given while an allowed tool has no lock entry. */
  checked(drift: Map<string, DriftKind>, live?: Tool[]): void;
  log(line: string): void;
}

/** Keeps one upstream available: starts its worker on first use, and again after a failure, with backoff. */
export class Supervisor {
  #run: Run | undefined;
  #ending = new Set<Run>();
  #revision = 0;
  #inFlight = 0;
  #backoff = { failures: 0, until: 0, cause: "" };
  #idleTimer: ReturnType<typeof setTimeout> | undefined;
  #stopped = false;

  constructor(private spec: UpstreamSpec, private readonly events: SupervisorEvents) {}

  get running(): boolean {
    return this.#run !== undefined;
  }

  /** New expected apply to the running worker. A new endpoint gets a new worker, and only then is the result true. */
  update(spec: UpstreamSpec): boolean {
    const reach = ({ guardfile }: UpstreamSpec): string => JSON.stringify([guardfile.endpoint, guardfile.forwardRoots]);
    const hasMoved = reach(spec) !== reach(this.spec);
    if (hasMoved) {
      this.#run?.dropInspections("its guardfile has changed");
      this.restart();
    }
    this.spec = spec;
    this.#revision++;
    this.#postExpected();
    this.#restartIdleClock();
    return hasMoved;
  }

  /** Lets the calls in flight finish, and starts afresh at the next use. */
  restart(): void {
    if (this.#run) this.#track(this.#run, this.#run.retire());
    this.#backoff = { failures: 0, until: 0, cause: "" };
  }

  /** With `recorded`, the call goes as far as the worker, and no further until that resolves. */
  call(tool: string, args: JsonObject | undefined, caller: Caller, recorded?: Promise<void>): Promise<RequestResult> {
    const [argsText, meta] = [args && JSON.stringify(args), caller.meta && JSON.stringify(caller.meta)];
    return this.#request(
      { type: "call", tool, args: argsText, meta, wantsProgress: !!caller.progress },
      caller,
      recorded,
    );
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
    clearTimeout(this.#idleTimer);
    const runs = this.#run ? [this.#run, ...this.#ending] : [...this.#ending];
    this.#run = undefined;
    await Promise.all(runs.map((run) => run.stop("weir has stopped it")));
  }

  async #request(request: WorkerRequest, caller?: Caller, recorded?: Promise<void>): Promise<RequestResult> {
    if (this.#inFlight >= MAX_CALLS_IN_FLIGHT) {
      return refusal(`it is at the limit of ${MAX_CALLS_IN_FLIGHT} calls in flight; wait for some to finish`);
    }
    this.#inFlight++;
    clearTimeout(this.#idleTimer);
    try {
      const run = this.#run ?? await this.#start();
      if (caller?.signal.aborted) return refusal("the client cancelled the call");
      const outcome = await run.request(request, this.spec.options.timeoutMs, caller, recorded);
      if (outcome.answer && caller) this.#backoff.failures = 0;
      return outcome;
    } catch (error) {
      return refusal(messageOf(error));
    } finally {
      this.#inFlight--;
      this.#restartIdleClock();
    }
  }

  #restartIdleClock(): void {
    clearTimeout(this.#idleTimer);
    const { idleMs } = this.spec.options;
    if (this.#inFlight === 0 && idleMs && this.#run) this.#idleTimer = setTimeout(() => this.restart(), idleMs);
  }

  async #start(): Promise<Run> {
    const pause = this.#backoff.until - Date.now();
    if (pause > BACKOFF_MS.worthWaiting) {
      throw new WeirError(
        `${this.#backoff.cause}; weir will start it again in ${formatDuration(Math.ceil(pause / 1000) * 1000)}`,
      );
    }
    if (pause > 0) await delay(pause);
    if (this.#stopped) throw new WeirError("weir has stopped it");
    if (this.#run) return this.#run;
    const { guardfile: { endpoint, forwardRoots }, options: { connectTimeoutMs } } = this.spec;
    const way = endpoint.transport === "stdio" ? { launch: planLaunch(endpoint) } : { proxy: proxyFor(endpoint) };
    const run: Run = new Run({ endpoint, ...way, era: recallEra(endpoint), forwardRoots, connectTimeoutMs }, {
      log: this.events.log,
      down: (cause) => this.#down(run, cause),
      checked: ({ revision, drift, live }) => {
        if (revision === this.#revision) {
          this.events.checked(drift, live === undefined ? live : parseJson(live) as Tool[]);
        }
      },
    });
    this.#run = run;
    this.#postExpected();
    return run;
  }

  #down(run: Run, cause: string): void {
    if (run !== this.#run) return;
    const pause = Math.min(BACKOFF_MS.first * 2 ** this.#backoff.failures, BACKOFF_MS.longest);
    this.#backoff = { failures: this.#backoff.failures + 1, until: Date.now() + pause, cause };
    this.events.log(`is down: ${cause}`);
    this.#track(run, run.stop(cause));
  }

  #track(run: Run, ended: Promise<void>): void {
    this.#run = undefined;
    this.#ending.add(run);
    ended.then(() => this.#ending.delete(run));
  }

  #postExpected(): void {
    const { expected: { allowed, volatile, lock }, options: { recheckMs, timeoutMs } } = this.spec;
    const revision = this.#revision;
    this.#run?.post({
      type: "expected",
      revision,
      allowed,
      volatile,
      lock: lockText(lock),
      recheckMs,
      listTimeoutMs: timeoutMs,
    });
  }
}

function refusal(cause: string): RequestResult {
  return { failure: { cause, mayHaveRun: false } };
}
