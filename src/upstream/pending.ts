import type { Answer } from "../wire/jsonrpc.ts";
import type { Caller } from "./caller.ts";
import type { Failure } from "./mailbox.ts";

export type RequestResult = { answer: Answer; failure?: undefined } | { failure: Failure; answer?: undefined };

/** A request that a worker has not answered yet, with its clock. */
export class Pending {
  /** For a call that was posted ahead of its audit row, and that the worker has dropped. */
  postAgain: (() => void) | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #pauses = 0;
  #settled = false;

  constructor(
    readonly caller: Caller | undefined,
    private readonly timeoutMs: number,
    private readonly onTimeout: () => void,
    private readonly resolve: (outcome: RequestResult) => void,
  ) {}

  /** Gives the request its whole timeout again. */
  restartClock(): void {
    clearTimeout(this.#timer);
    if (this.#pauses === 0 && !this.#settled) this.#timer = setTimeout(this.onTimeout, this.timeoutMs);
  }

  /** Stops the clock until `wait` ends: the time that a person takes is not the upstream's. */
  async pauseFor(wait: Promise<unknown>): Promise<void> {
    this.#pauses++;
    clearTimeout(this.#timer);
    await wait;
    this.#pauses--;
    this.restartClock();
  }

  settle(outcome: RequestResult): void {
    this.#settled = true;
    clearTimeout(this.#timer);
    this.resolve(outcome);
  }
}
