import { type Clock, sleep } from "../../base/clock.ts";
import { endOfTurn } from "../batches.ts";
import { isBusy } from "./errors.ts";

const MAX_WAIT_MS = 5000;
const MAX_PAUSE_MS = 20;

/**
 * Waits for a lock that another process holds. SQLite's own wait would stall every session. Only the first in the queue
 * keeps trying, so that many waiting calls cost no more than one.
 */
export class LockQueue {
  #length = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly clock: Clock) {}

  async run<T>(attempt: () => T): Promise<T> {
    try {
      if (this.#length === 0) return attempt();
    } catch (error) {
      if (!isBusy(error)) throw error;
    }
    const deadline = this.clock.elapsed() + MAX_WAIT_MS;
    this.#length++;
    const result = this.#last.then(endOfTurn).then(() => this.#retry(attempt, deadline)).finally(() => this.#length--);
    this.#last = result.catch(() => {});
    return await result;
  }

  async #retry<T>(attempt: () => T, deadline: number): Promise<T> {
    for (let pause = 1;; pause = Math.min(pause + 1, MAX_PAUSE_MS)) {
      try {
        return attempt();
      } catch (error) {
        if (!isBusy(error) || this.clock.elapsed() >= deadline) throw error;
      }
      await sleep(this.clock, pause * Math.random());
    }
  }
}
