/** The time, and timers. Whatever waits or expires takes one, so that its test needs no real sleep. */
export interface Clock {
  /** Milliseconds since the epoch. It jumps when the system's clock is corrected. */
  now(): number;
  /** Milliseconds from some fixed moment, for measuring a span within this process. It never jumps. */
  elapsed(): number;
  /** Calls `run` once after `ms`, unless the result is disposed of first. */
  after(ms: number, run: () => void): Disposable;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(ms, run): Disposable {
    const timer = setTimeout(run, Math.max(ms, 0));
    return { [Symbol.dispose]: () => clearTimeout(timer) };
  },
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}
