// What the user has switched off outside a server's own entry, and helpers for the readers of each client's settings.
import type { JsonObject } from "../../../wire/json.ts";

export interface Switches {
  off?: boolean;
  /** A project, profile or agent with choices of its own for this server, which one role cannot mirror. */
  differsIn?: string;
  /** A file with another entry of the same name, which the client merges with this one. */
  mergedWith?: string;
  /** Default: all. */
  enabledTools?: string[];
  /** Globs. */
  deniedTools?: string[];
  /** Whether a rule that asks before a call names it or one of its tools. */
  asks?: boolean;
  /** The limits that the client sets for all its servers. */
  timeoutMs?: number;
  connectTimeoutMs?: number;
  /** Variables that the client's settings give to the client itself, and so to all its servers. */
  variables?: Record<string, string>;
  /** The settings for each server that the client runs in a sandbox. */
  sandbox?: unknown;
}

/** The list of servers whose switches are read. */
export interface SwitchSource {
  file: string;
  project?: string;
  /** Whether the list is the file's own, and not one that the file keeps for a project. */
  isMain: boolean;
  /** The client's file for all projects. */
  userFile: string;
  /** The files whose settings apply to the list. The later one prevails. */
  files: string[];
  /** Parses a file by its extension. A missing file is empty. */
  read(file: string): JsonObject;
}

/** Reads the files once, and gives each server's switches by its name. */
export type SwitchReader = (source: SwitchSource) => (server: string) => Switches;

/** The last of `values` that is a positive number, or the text of one. */
export function lastAmount(values: unknown[], unitMs = 1): number | undefined {
  return values.map((value) => Number(value) * unitMs).findLast((amount) => amount > 0);
}

/** A server's name as clients put it into a tool's. */
export function inToolName(server: string): string {
  return server.replace(/[^\w-]/g, "_");
}

/** The globs that match a tool's own name exactly where `glob` matches it behind `prefix`. */
export function globsAfter(prefix: string, glob: string): string[] {
  // Each state is how much of the glob has been matched. A star may match nothing.
  const skippingStars = (at: number): number[] => glob[at] === "*" ? [at, ...skippingStars(at + 1)] : [at];
  let states = [0];
  for (const char of prefix.split("")) {
    const next = states.flatMap(skippingStars).flatMap((at) =>
      glob[at] === "*" ? [at] : glob[at] === char || glob[at] === "?" ? [at + 1] : []
    );
    states = [...new Set(next)];
  }
  // weir's globs have no `?`. A star in its place switches off more, and never less.
  return states.map((at) => glob.slice(at).replaceAll("?", "*")).filter((rest) => rest !== "");
}
