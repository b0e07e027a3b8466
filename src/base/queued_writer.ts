export interface ByteSink {
  /** Resolves to the number of bytes taken, which may be fewer than given. */
  write(bytes: Uint8Array): Promise<number>;
}

/** Text that waits for its reader, who takes it as bytes. */
export interface OutputQueue {
  /** In bytes, or in characters for text that is not encoded yet. */
  readonly size: number;
  push(text: string): void;
  /** The next slice, or undefined when the queue is empty. */
  shift(): Uint8Array | undefined;
  clear(): void;
}

/** Output is handed on in slices, so that what a pipe or a socket has not taken stays counted. */
export const SLICE_BYTES = 256 * 1024;

const encoder = new TextEncoder();
const NOTHING = new Uint8Array();

export class MemoryQueue implements OutputQueue {
  #encoded = NOTHING;
  #texts: string[] = [];
  #characters = 0;

  get size(): number {
    return this.#encoded.length + this.#characters;
  }

  push(text: string): void {
    this.#characters += text.length;
    const last = this.#texts.length - 1;
    if (last >= 0 && this.#texts[last].length < SLICE_BYTES) this.#texts[last] += text;
    else this.#texts.push(text);
  }

  shift(): Uint8Array | undefined {
    if (this.#encoded.length === 0) {
      const text = this.#texts.shift();
      if (text === undefined) return undefined;
      this.#characters -= text.length;
      this.#encoded = encoder.encode(text);
    }
    const bytes = this.#encoded;
    const isLast = bytes.length <= SLICE_BYTES;
    this.#encoded = isLast ? NOTHING : bytes.subarray(SLICE_BYTES);
    return isLast ? bytes : bytes.subarray(0, SLICE_BYTES);
  }

  clear(): void {
    this.#encoded = NOTHING;
    this.#texts = [];
    this.#characters = 0;
  }
}

/** Writes text in order without ever blocking, and knows how far its reader is behind. */
export class QueuedWriter {
  #writing = 0;
  #pumping: Promise<void> | undefined;
  #broken = false;

  constructor(
    private readonly sink: ByteSink,
    private readonly onBroken: () => void = () => {},
    private readonly queue: OutputQueue = new MemoryQueue(),
  ) {}

  /** How much was handed over and is not yet written. */
  get backlog(): number {
    return this.queue.size + this.#writing;
  }

  write(text: string): void {
    if (this.#broken) return;
    this.queue.push(text);
    this.#pumping ??= this.#pump();
  }

  drained(): Promise<void> {
    return this.#pumping ?? Promise.resolve();
  }

  async #pump(): Promise<void> {
    // One tick lets the answers of one batch share a write.
    await undefined;
    try {
      for (let bytes; (bytes = this.queue.shift());) {
        while ((this.#writing = bytes.length) > 0) bytes = bytes.subarray(await this.sink.write(bytes));
      }
    } catch {
      this.#broken = true;
      this.queue.clear();
      this.#writing = 0;
      this.onBroken();
    }
    this.#pumping = undefined;
  }
}
