export function endOfTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Gives the items of concurrent callers to one `commit`, and runs one commit at a time. */
export class Batches<Item, Result> {
  #waiting: Item[] = [];
  #next: Promise<Result> | undefined;
  #previous: Promise<unknown> = Promise.resolve();

  constructor(private readonly commit: (items: Item[]) => Promise<Result>) {}

  /** Gives the commit's result, and where in its batch the first of `items` stood. */
  async add(items: readonly Item[], expectsMore = false): Promise<{ result: Result; index: number }> {
    const index = this.#waiting.length;
    for (const item of items) this.#waiting.push(item);
    if (!this.#next) {
      this.#next = (expectsMore ? this.#previous.then(endOfTurn) : this.#previous).then(() => {
        this.#next = undefined;
        return this.commit(this.#waiting.splice(0));
      });
      this.#previous = this.#next.catch(() => {});
    }
    return { result: await this.#next, index };
  }

  async settled(): Promise<void> {
    await this.#previous;
  }
}
