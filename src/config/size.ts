import type { Field } from "../kdl/reader.ts";

const UNIT_BYTES: Record<string, number> = { b: 1, kb: 1000, kib: 2 ** 10, mb: 1e6, mib: 2 ** 20 };

/** Bytes, up to 1 MiB. */
export function readSize(field: Field): number {
  const [, count, unit = ""] = /^(\d+(?:\.\d+)?) ?([km]i?b|b)$/i.exec(field.text()) ?? [];
  const bytes = Math.round(Number(count) * UNIT_BYTES[unit.toLowerCase()]);
  return bytes <= UNIT_BYTES.mib ? bytes : field.fail(`write a size such as "500B" or "2kB", at most "1MiB"`);
}
