import { MIB } from "./limits.ts";
import { QueuedWriter } from "./queued_writer.ts";
import { visibleLines } from "./text.ts";

const stderr = new QueuedWriter(Deno.stderr);

/** Writes a line to stderr. Some clients never read it, so a full pipe drops lines and stalls nothing. */
export function log(message: string): void {
  if (stderr.backlog < MIB) stderr.write(`weir: ${visibleLines(message)}\n`);
}

export function logDrained(): Promise<void> {
  return stderr.drained();
}
