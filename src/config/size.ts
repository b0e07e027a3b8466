import type { Field } from "../kdl/reader.ts";

const UNIT_BYTES: Record<string, number> = { b: 1, kb: 1000, kib: 1024 };
/** What one field of an audit row holds. */
const MAX_BYTES = 8 * UNIT_BYTES.kib;

/** Bytes of a result to keep. */
export function readSize(field: Field): number {
  const [, count, unit = ""] = /^(\d+(?:\.\d+)?) ?(ki?b|b)$/i.exec(field.text()) ?? [];
  const bytes = Math.round(Number(count) * UNIT_BYTES[unit.toLowerCase()]);
  return bytes <= MAX_BYTES ? bytes : field.fail(`keep-results must be a size such as "500B" or "2kB", at most "8KiB"`);
}
