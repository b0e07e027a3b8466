import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import type { AuditEvent } from "./audit.ts";
import type { AppendOptions } from "./store.ts";

/** Long enough for a busy client's next call to share its commit. */
const LATER_MS = 5;
const MAX_UNWRITTEN = 10_000;

export function endOfTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Writes the audit rows of concurrent calls in one commit. */
export class AppendQueue {
  #waiting: AuditEvent[] = [];
  #later: (() => AuditEvent)[] = [];
  #timer: Disposable | undefined;
  #next: Promise<number> | undefined;
  #previous: Promise<unknown> = Promise.resolve();

  /** `commit` gives the `seq` of the first row that it wrote. */
  constructor(private readonly commit: (events: AuditEvent[]) => Promise<number>, private readonly clock: Clock) {}

  async add(events: readonly AuditEvent[], { expectsMore = false }: AppendOptions = {}): Promise<number> {
    const later = this.#later.splice(0).map((event) => event());
    for (const event of later) this.#waiting.push(event);
    const offset = this.#waiting.length;
    for (const event of events) this.#waiting.push(event);
    if (!this.#next) {
      this.#next = (expectsMore ? this.#previous.then(endOfTurn) : this.#previous).then(() => {
        this.#next = undefined;
        return this.commit(this.#waiting.splice(0));
      });
      this.#previous = this.#next.catch(() => {});
    }
    try {
      return await this.#next + offset;
    } catch (error) {
      // Nobody else will try these again, so they go with the next commit.
      this.#later = [...later.map((event) => () => event), ...this.#later].slice(-MAX_UNWRITTEN);
      throw error;
    }
  }

  addLater(event: () => AuditEvent): void {
    this.#later.push(event);
    this.#timer ??= this.clock.after(LATER_MS, () => this.#flush());
  }

  /** Resolves once nothing is left to write. */
  async settled(): Promise<void> {
    this.#flush();
    await this.#previous;
  }

  #flush(): void {
    this.#timer?.[Symbol.dispose]();
    this.#timer = undefined;
    if (this.#later.length > 0) {
      this.add([]).catch((error) => log(`an outcome is not recorded yet: ${messageOf(error)}`));
    }
  }
}
