import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import type { AuditEvent } from "./audit.ts";
import { Batches } from "./batches.ts";
import type { AppendOptions } from "./store.ts";

const MAX_UNWRITTEN = 10_000;

/** Writes the audit rows of concurrent calls in one commit. */
export class AppendQueue {
  readonly #batches: Batches<AuditEvent, number>;
  #later: (() => AuditEvent)[] = [];
  #timer: Disposable | undefined;

  /** `commit` gives the `seq` of the first row that it wrote. */
  constructor(
    commit: (events: AuditEvent[]) => Promise<number>,
    private readonly soon: (flush: () => void) => Disposable,
  ) {
    this.#batches = new Batches(commit);
  }

  async add(events: readonly AuditEvent[], { expectsMore }: AppendOptions = {}): Promise<number> {
    const later = this.#later.splice(0).map((event) => event());
    try {
      const { result, index } = await this.#batches.add(later.concat(events), expectsMore);
      return result + index + later.length;
    } catch (error) {
      // Nobody else will try these again, so they go with the next commit.
      this.#later = [...later.map((event) => () => event), ...this.#later].slice(-MAX_UNWRITTEN);
      throw error;
    }
  }

  addLater(event: () => AuditEvent): void {
    this.#later.push(event);
    this.#timer ??= this.soon(() => this.#flush());
  }

  /** Resolves once nothing is left to write. */
  settled(): Promise<void> {
    this.#flush();
    return this.#batches.settled();
  }

  #flush(): void {
    this.#timer?.[Symbol.dispose]();
    this.#timer = undefined;
    if (this.#later.length > 0) {
      this.add([]).catch((error) => log(`an outcome is not recorded yet: ${messageOf(error)}`));
    }
  }
}
