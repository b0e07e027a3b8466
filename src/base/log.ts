import { MIB } from "./limits.ts";
import { LogFile } from "./log_file.ts";
import { QueuedWriter } from "./queued_writer.ts";
import { visibleLines } from "./text.ts";

const stderr = new QueuedWriter(Deno.stderr);
let file: LogFile | undefined;

/**
 * Writes a line to stderr. Some clients never read it, so a full pipe drops lines and stalls nothing. A message about
 * an app starts with that app's name, by which `weir logs APP` finds it.
 */
export function log(message: string): void {
  const text = visibleLines(message);
  if (stderr.backlog < MIB) stderr.write(`weir: ${text}\n`);
  file?.add(text);
}

/** For a message that has reached stderr by another way. */
export function logToFile(message: string): void {
  file?.add(visibleLines(message));
}

/** From now on, lines also go to the file that `weir logs` reads. */
export function keepLog(): void {
  file ??= new LogFile();
}

export function logDrained(): Promise<void> {
  return stderr.drained();
}
