export function endOfTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Gives the items of concurrent callers to one `commit`, and runs one commit at a time. */
export class Batches<Item, Result> {
  #waiting: Item[] = [];
  #next: Promise<Result> | undefined;
  #previous: Promise<unknown> = Promise.resolve();
  /** Those who waited behind a commit that failed fail with it, or they would sit out the same timeout again. */
  #failure: { error: unknown } | undefined;

  constructor(private readonly commit: (items: Item[]) => Promise<Result>) {}

  /** Gives the commit's result, and where in its batch the first of `items` stood. */
  async add(items: readonly Item[], expectsMore = false): Promise<{ result: Result; index: number }> {
    const index = this.#waiting.length;
    for (const item of items) this.#waiting.push(item);
    if (!this.#next) {
      const turn = expectsMore ? this.#previous.then(endOfTurn) : this.#previous;
      this.#next = turn.then(() => this.#commitWaiting());
      this.#previous = this.#next.catch(() => {});
    }
    return { result: await this.#next, index };
  }

  async settled(): Promise<void> {
    await this.#previous;
  }

  async #commitWaiting(): Promise<Result> {
    const [items, failure] = [this.#waiting.splice(0), this.#failure];
    this.#next = this.#failure = undefined;
    if (failure) throw failure.error;
    try {
      return await this.commit(items);
    } catch (error) {
      if (this.#next) this.#failure = { error };
      throw error;
    }
  }
}
