// A clock that moves only when a test moves it.

/** Lets all work run that waits on no timer. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

export class FakeClock {
  #elapsed = 0;
  #timers = new Set<{ at: number; run: () => void }>();

  /** Change `epoch` to make the time of day jump, as when the system's clock is corrected. */
  constructor(public epoch = Date.UTC(2026, 0, 1)) {}

  now = () => this.epoch + this.#elapsed;
  elapsed = () => this.#elapsed;

  after = (ms: number, run: () => void) => {
    const timer = { at: this.#elapsed + Math.max(0, ms), run };
    this.#timers.add(timer);
    return { [Symbol.dispose]: () => void this.#timers.delete(timer) };
  };

  /** Runs each timer that falls due, in order, and what it sets off. */
  async advance(ms: number) {
    const end = this.#elapsed + ms;
    for (await settle();; await settle()) {
      const [next] = [...this.#timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#elapsed = next.at;
      next.run();
    }
    this.#elapsed = end;
  }
}
