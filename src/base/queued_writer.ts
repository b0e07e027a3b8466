import { free, type Output, sizeOf } from "./output.ts";

export interface ByteSink {
  /** Resolves to the number of bytes taken, which may be fewer than given. */
  write(bytes: Uint8Array): Promise<number>;
}

/** Text that waits for its reader, who takes it as bytes. */
export interface OutputQueue {
  /** In bytes, or in characters for text that is not encoded yet. */
  readonly size: number;
  push(output: Output): void;
  /** The next slice, or undefined when the queue is empty. The slices of spliced bytes last only until the next call. */
  shift(): Uint8Array | undefined;
  clear(): void;
}

/** Output is handed on in slices, so that what a pipe or a socket has not taken stays counted. */
export const SLICE_BYTES = 256 * 1024;

const encoder = new TextEncoder();
const NOTHING = new Uint8Array();

export class MemoryQueue implements OutputQueue {
  size = 0;
  /** What is left of the part that is going out. */
  #current: Uint8Array = NOTHING;
  #isSpliced = false;
  #parts: (string | Uint8Array)[] = [];

  push(output: Output): void {
    this.size += sizeOf(output);
    const last = this.#parts.at(-1);
    if (typeof output !== "string") this.#parts.push(output.head, output.bytes, output.tail);
    else if (typeof last === "string" && last.length < SLICE_BYTES) this.#parts[this.#parts.length - 1] += output;
    else this.#parts.push(output);
  }

  shift(): Uint8Array | undefined {
    while (this.#current.length === 0) {
      const part = this.#parts.shift();
      if (part === undefined) return undefined;
      this.#current = typeof part === "string" ? encoder.encode(part) : part;
      this.#isSpliced = typeof part !== "string";
      this.size += this.#current.length - part.length;
    }
    const bytes = this.#current;
    const isLast = bytes.length <= SLICE_BYTES;
    this.size -= Math.min(bytes.length, SLICE_BYTES);
    this.#current = isLast ? NOTHING : bytes.subarray(SLICE_BYTES);
    if (!isLast) return bytes.subarray(0, SLICE_BYTES);
    if (!this.#isSpliced) return bytes;
    // The reader has written the slices before this one, so nothing needs the large block any more.
    const copy = bytes.slice();
    free(bytes);
    return copy;
  }

  clear(): void {
    this.#current = NOTHING;
    this.#parts = [];
    this.size = 0;
  }
}

/** Writes text in order without ever blocking, and knows how far its reader is behind. */
export class QueuedWriter {
  #writing = 0;
  #writes: Promise<void> | undefined;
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

  write(output: Output): void {
    if (this.#broken) return;
    this.queue.push(output);
    this.#writes ??= this.#writeAll();
  }

  drained(): Promise<void> {
    return this.#writes ?? Promise.resolve();
  }

  async #writeAll(): Promise<void> {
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
    this.#writes = undefined;
  }
}
