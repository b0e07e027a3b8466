import { sleep, SYSTEM_CLOCK } from "./clock.ts";

export function delay(ms: number): Promise<void> {
  return sleep(SYSTEM_CLOCK, ms);
}

/** Waits for `work`, but no longer than `ms`, and tells whether it settled. The work itself goes on. */
export async function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const outcome = Promise.withResolvers<boolean>();
  const timer = setTimeout(outcome.resolve, ms, false);
  work.then(() => outcome.resolve(true), () => outcome.resolve(true));
  const settled = await outcome.promise;
  clearTimeout(timer);
  return settled;
}

/** Gathers what is posted in one tick, and sends it on together and in order. */
export function batched<T>(send: (items: T[]) => void): (item: T) => void {
  const waiting: T[] = [];
  return (item) => {
    if (waiting.push(item) === 1) Promise.resolve().then(() => send(waiting.splice(0)));
  };
}
