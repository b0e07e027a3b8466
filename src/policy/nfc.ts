/** Normalising sorts each run of combining marks in quadratic time. No language needs a run of more than 30. */
const LONG_RUN_OF_MARKS = /\p{M}{32}/u;

/** `text` in Unicode's composed form, in which "é" has one spelling. Undefined when that would be slow to find. */
export function toNfc(text: string): string | undefined {
  return LONG_RUN_OF_MARKS.test(text) ? undefined : text.normalize("NFC");
}
