export interface ByteSink {
  /** Resolves to the number of bytes taken, which may be fewer than given. */
  write(bytes: Uint8Array): Promise<number>;
}

const encoder = new TextEncoder();
const BATCH_CHARS = 256 * 1024;

/** Writes text in order without ever blocking, and knows how far its reader is behind. */
export class QueuedWriter {
  /** Characters that were handed over and are not yet written. */
  backlog = 0;
  #queue: string[] = [];
  #pumping: Promise<void> | undefined;
  #broken = false;

  constructor(private readonly sink: ByteSink, private readonly onBroken: () => void = () => {}) {}

  write(text: string): void {
    if (this.#broken) return;
    this.backlog += text.length;
    const last = this.#queue.length - 1;
    if (last >= 0 && this.#queue[last].length < BATCH_CHARS) this.#queue[last] += text;
    else this.#queue.push(text);
    this.#pumping ??= this.#pump();
  }

  drained(): Promise<void> {
    return this.#pumping ?? Promise.resolve();
  }

  async #pump(): Promise<void> {
    // One tick lets the answers of one batch share a write.
    await undefined;
    try {
      for (let text; (text = this.#queue.shift()) !== undefined; this.backlog -= text.length) {
        let bytes = encoder.encode(text);
        while (bytes.length > 0) bytes = bytes.subarray(await this.sink.write(bytes));
      }
    } catch {
      this.#broken = true;
      this.#queue = [];
      this.backlog = 0;
      this.onBroken();
    }
    this.#pumping = undefined;
  }
}
