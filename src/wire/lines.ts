import { MAX_MESSAGE_BYTES, MIB } from "../base/limits.ts";
import { free } from "../base/output.ts";
import { LARGE_BYTES } from "./bulk.ts";

export interface LineHandlers {
  line(text: string): void;
  /** Is offered a long line first. If it takes the line, the bytes are its own. */
  longLine?(bytes: Uint8Array): boolean;
  /** A line passed the limit and was dropped. Its first and last bytes may still tell whose it was. */
  overflow(head: string, tail: string): void;
}

const NEWLINE = 10;
const EDGE_BYTES = 256;
const NOTHING = new Uint8Array();
const decoder = new TextDecoder();

/** Cuts a byte stream into lines in linear time, and never holds more than `maxBytes` of one. Skips blank lines. */
export class LineSplitter {
  #held = NOTHING;
  #size = 0;
  #overflowHead: string | undefined;

  constructor(private readonly maxBytes: number, private readonly handlers: LineHandlers) {}

  /** The caller may reuse `chunk` afterwards. */
  push(chunk: Uint8Array): void {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      const part = chunk.subarray(start, end);
      const isWhole = this.#size === 0 && part.length <= Math.min(this.maxBytes, LARGE_BYTES);
      if (isWhole) this.#give(decoder.decode(part));
      else this.#hold(part).flush();
    }
    if (start < chunk.length) this.#hold(chunk.subarray(start));
  }

  /** Ends the current line, as the end of the stream does. */
  flush(): void {
    const [bytes, head] = [this.#held.subarray(0, this.#size), this.#overflowHead];
    this.#held = NOTHING;
    this.#size = 0;
    this.#overflowHead = undefined;
    if (head === undefined && bytes.length > LARGE_BYTES && this.handlers.longLine?.(bytes)) return;
    const text = decoder.decode(bytes);
    free(bytes);
    if (head === undefined) this.#give(text);
    else this.handlers.overflow(head, text.trim());
  }

  #give(line: string): void {
    const text = line.trim();
    if (text !== "") this.handlers.line(text);
  }

  #hold(part: Uint8Array): this {
    const size = this.#size + part.length;
    if (size > this.#held.length) this.#grow(size);
    this.#held.set(part, this.#size);
    this.#size = size;
    if (size <= this.maxBytes && this.#overflowHead === undefined) return this;
    const held = this.#held.subarray(0, size);
    this.#overflowHead ??= decoder.decode(held.subarray(0, EDGE_BYTES));
    this.#held = held.slice(-EDGE_BYTES);
    this.#size = this.#held.length;
    free(held);
    return this;
  }

  /** A very large block costs only the pages that are written, is never moved, and goes straight back to the system. */
  #grow(size: number): void {
    const before = this.#held;
    this.#held = new Uint8Array(size > MIB ? Math.max(2 * size, MAX_MESSAGE_BYTES + MIB) : 2 * size);
    this.#held.set(before.subarray(0, this.#size));
    free(before);
  }
}
