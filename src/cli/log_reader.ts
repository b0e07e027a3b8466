// Reading the gateways' log while they write it.
import { statIfPresent } from "../base/files.ts";
import { logPaths } from "../base/log_file.ts";

export interface LogLine {
  at: string;
  pid: number;
  text: string;
}

function openIfPresent(path: string): Deno.FsFile | undefined {
  return statIfPresent(path) && Deno.openSync(path);
}

/** The whole lines from the file's position on, which then stands after the last of them. */
function readOn(file: Deno.FsFile | undefined): LogLine[] {
  if (!file) return [];
  const position = file.seekSync(0, Deno.SeekMode.Current);
  const { size } = file.statSync();
  const start = file.seekSync(size < position ? 0 : position, Deno.SeekMode.Start);
  const bytes = new Uint8Array(size - start);
  const length = bytes.subarray(0, file.readSync(bytes) ?? 0).lastIndexOf(0x0a) + 1;
  file.seekSync(start + length, Deno.SeekMode.Start);
  const lines = new TextDecoder().decode(bytes.subarray(0, length)).matchAll(/^(\S+) (\d+) (.*)$/gm);
  return Array.from(lines, ([, at, pid, text]) => ({ at, pid: Number(pid), text }));
}

export class LogReader implements Disposable {
  #older = openIfPresent(logPaths().older);
  #current = openIfPresent(logPaths().current);

  /** The lines that were not read yet, oldest first. */
  read(): LogLine[] {
    const { current } = logPaths();
    const wasReplaced = this.#current?.statSync().ino !== statIfPresent(current)?.ino;
    const lines = [...readOn(this.#older), ...readOn(this.#current)];
    if (!wasReplaced) return lines;
    this.#older?.close();
    [this.#older, this.#current] = [this.#current, openIfPresent(current)];
    return [...lines, ...readOn(this.#current)];
  }

  [Symbol.dispose](): void {
    this.#older?.close();
    this.#current?.close();
  }
}
