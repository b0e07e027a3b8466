// Files that hold secrets, and who can read them.
import { statIfPresent } from "../../base/files.ts";
import { shellWord } from "../../base/shell.ts";
import type { ValueSource } from "../../guardfile/types.ts";
import { type Diagnosis, problem } from "./diagnosis.ts";

export function isReadableByOthers(path: string): boolean {
  return Deno.build.os !== "windows" && ((statIfPresent(path)?.mode ?? 0) & 0o077) !== 0;
}

export function openFileFindings(about: string, sources: ValueSource[]): Diagnosis[] {
  return sources.filter(({ provider, address }) => provider === "file" && isReadableByOthers(address))
    .map(({ address }) => problem(about, `other users can read ${address}`, `chmod 600 ${shellWord(address)}`));
}
