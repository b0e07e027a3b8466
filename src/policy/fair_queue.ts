/** Runs a few jobs at once, and one at a time for each caller, so that nobody waits behind another's backlog. */
export class FairQueue {
  #lastOf = new Map<string, Promise<unknown>>();
  #waiting: (() => void)[] = [];

  constructor(private free: number) {}

  run<T>(caller: string, job: () => Promise<T>): Promise<T> {
    const inTurn = (): Promise<T> => this.#inTurn(job);
    const done = this.#lastOf.get(caller)?.then(inTurn, inTurn) ?? inTurn();
    this.#lastOf.set(caller, done);
    return done.finally(() => this.#lastOf.get(caller) === done && this.#lastOf.delete(caller));
  }

  async #inTurn<T>(job: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await job();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}
