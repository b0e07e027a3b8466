/** What an upstream last listed. Callers that need something newer share one request. */
export class CachedList<T> {
  #last: { startedAt: number; value: T } | undefined;
  /** A listing that started before this moment says nothing about the present. */
  #staleBefore = 0;
  #generation = 0;
  #running: Promise<void> | undefined;

  constructor(private readonly load: () => Promise<T>, private readonly loaded: () => void) {}

  /** Undefined before the first listing, and after {@link forget}. */
  get value(): T | undefined {
    return this.#last?.value;
  }

  /** The upstream may list something else now. */
  invalidate(): void {
    this.#staleBefore = performance.now();
  }

  /** What it listed, or is listing, no longer counts at all. */
  forget(): void {
    this.#last = undefined;
    this.#generation++;
  }

  /** Resolves once the value is valid and at most `maxAgeMs` old. Undefined if it is already. */
  refresh(maxAgeMs = Infinity): Promise<void> | undefined {
    const since = Math.max(performance.now() - maxAgeMs, this.#staleBefore);
    if (this.#last && this.#last.startedAt > since) return undefined;
    // Only twice, since an upstream may announce changes without end.
    return this.#await(since).then(() => this.#await(this.#staleBefore));
  }

  async #await(since: number): Promise<void> {
    while (!this.#last || this.#last.startedAt < since) await (this.#running ??= this.#run());
  }

  async #run(): Promise<void> {
    const [startedAt, generation] = [performance.now(), this.#generation];
    try {
      const value = await this.load();
      if (generation !== this.#generation) return;
      this.#last = { startedAt, value };
      this.loaded();
    } finally {
      this.#running = undefined;
    }
  }
}
