import type { AuditEvent } from "./audit.ts";
import type { AppendOptions } from "./store.ts";

export function endOfTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Writes the audit rows of concurrent calls in one commit. */
export class AppendQueue {
  #waiting: AuditEvent[] = [];
  #next: Promise<number> | undefined;
  #previous: Promise<unknown> = Promise.resolve();

  /** `commit` gives the `seq` of the first row that it wrote. */
  constructor(private readonly commit: (events: AuditEvent[]) => Promise<number>) {}

  async add(events: readonly AuditEvent[], { expectsMore = false }: AppendOptions = {}): Promise<number> {
    const offset = this.#waiting.length;
    for (const event of events) this.#waiting.push(event);
    if (!this.#next) {
      this.#next = (expectsMore ? this.#previous.then(endOfTurn) : this.#previous).then(() => {
        this.#next = undefined;
        return this.commit(this.#waiting.splice(0));
      });
      this.#previous = this.#next.catch(() => {});
    }
    return await this.#next + offset;
  }

  /** Resolves once nothing is left to write. */
  async settled(): Promise<void> {
    await this.#previous;
  }
}
