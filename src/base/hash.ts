import { sha256 } from "@noble/hashes/sha2.js";

/** node:crypto is five times as fast, but takes 15 ms and 6 MB to load, so only a busy process changes over to it. */
export const HASHES_BEFORE_NATIVE = 1000;

const encoder = new TextEncoder();
let hashes = 0;
let native: typeof import("node:crypto") | undefined;

/** The SHA-256 of `text` as UTF-8, in hex. */
export function hashOf(text: string): string {
  if (++hashes > HASHES_BEFORE_NATIVE) native ??= process.getBuiltinModule("node:crypto");
  return native ? native.hash("sha256", text) : sha256(encoder.encode(text)).toHex();
}

export function randomHex(bytes: number): string {
  return crypto.getRandomValues(new Uint8Array(bytes)).toHex();
}
