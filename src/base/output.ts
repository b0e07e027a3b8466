// Text on its way out. The large part of a result stays the bytes that arrived, and is never decoded or copied.

/** The bytes belong to whoever holds this, and are freed once they are written. */
export interface Spliced {
  head: string;
  bytes: Uint8Array;
  tail: string;
}

export type Output = string | Spliced;

/** In characters for text, and in bytes for the rest. */
export function sizeOf(output: Output): number {
  return typeof output === "string" ? output.length : output.head.length + output.bytes.length + output.tail.length;
}

export function between(before: string, output: Output, after: string): Output {
  if (typeof output === "string") return before + output + after;
  return { head: before + output.head, bytes: output.bytes, tail: output.tail + after };
}

export function asText(output: Output): string {
  return typeof output === "string" ? output : output.head + new TextDecoder().decode(output.bytes) + output.tail;
}

/** Gives the memory back now. The garbage collector may not come by for minutes in a process that is idle. */
export function free({ buffer }: Uint8Array): void {
  if (buffer.byteLength > 0) (buffer as ArrayBuffer).transfer(0);
}
