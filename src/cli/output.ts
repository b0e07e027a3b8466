// Results go to stdout, and all else to stderr. Whatever is printed here cannot steer a terminal.
import { WeirError } from "../base/errors.ts";
import { escapeUnseen, visible, visibleLines } from "../base/text.ts";

let isPipeBroken = false;

/** False once the reader of the output has gone, so that a command which follows a log can end. */
export function hasReader(): boolean {
  return !isPipeBroken;
}

function writeAll(stream: typeof Deno.stdout, text: string): void {
  try {
    for (let bytes = new TextEncoder().encode(text); bytes.length > 0;) bytes = bytes.subarray(stream.writeSync(bytes));
  } catch (error) {
    // A reader such as `head` has what it wanted.
    if (!(error instanceof Deno.errors.BrokenPipe)) throw error;
    isPipeBroken = true;
  }
}

/** Line breaks pass, so someone else's text goes through `visible` or `quote` first. */
export function print(text: string): void {
  writeAll(Deno.stdout, `${visibleLines(text)}\n`);
}

export function printJson(value: unknown, { oneLine = false } = {}): void {
  writeAll(Deno.stdout, `${escapeUnseen(JSON.stringify(value, null, oneLine ? 0 : 2))}\n`);
}

export function tell(text: string): void {
  writeAll(Deno.stderr, `${visibleLines(text)}\n`);
}

/** Rows in aligned columns, each on one line. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(visible));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column].length), 0)
  );
  return cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column])).join("  ").trimEnd()).join("\n");
}

/** Returns if the user agrees, or has passed `--yes`. */
export function confirmOrThrow(question: string, yes: boolean): void {
  if (yes) return;
  if (!Deno.stdin.isTerminal()) {
    throw new WeirError("nothing was changed: there is no terminal to confirm in; add --yes");
  }
  writeAll(Deno.stderr, `${visible(question)} [y/N] `);
  const typed = new Uint8Array(256);
  const answer = new TextDecoder().decode(typed.subarray(0, Deno.stdin.readSync(typed) ?? 0));
  if (!/^y(es)?$/i.test(answer.trim())) throw new WeirError("nothing was changed");
}
