import type { Tool } from "../contract/tool.ts";
import type { Guardfile, ValueSource, Withheld } from "../guardfile/types.ts";
import type { Target } from "../policy/types.ts";

/** Why something is in no list, whoever asks. */
export interface Fault {
  kind: "drifted" | "invalid" | "absent" | "unlocked" | "out_of_service";
  reason: string;
}

interface OfApp {
  readonly app: string;
  readonly guardfile: Guardfile;
}

/** What a guardfile allows of its upstream. */
export type Allowed = OfApp & { readonly source: "upstream"; readonly tool: string };

/** A tool that weir answers itself. */
export type OwnTool =
  & { readonly tool: string; readonly contract: Tool }
  & (
    | { readonly source: "native"; readonly app: null; readonly guardfile?: undefined }
    | OfApp & { readonly source: "info" }
    | OfApp & { readonly source: "withheld"; readonly withheld: Withheld }
  );

interface Named extends Target {
  /** The name on the wire. */
  readonly name: string;
}

/** An entry that can be listed and called. */
export type ServedEntry = Named & (Allowed | OwnTool) & {
  /** As locked. */
  readonly contract: Tool;
  /** As listed, before any gate. */
  readonly definition: Tool;
  readonly fault?: undefined;
};

export type FaultyEntry = Named & Allowed & {
  /** Undefined when the lock has none. */
  readonly contract: Tool | undefined;
  readonly definition?: undefined;
  readonly fault: Fault;
};

/** One thing that a catalog holds, told apart by its `source` and by whether it has a `fault`. */
export type Entry = ServedEntry | FaultyEntry;

const NO_PINS: ReadonlyMap<string, ValueSource> = new Map();

/** The pinned arguments, by name. */
export function pinsOf({ guardfile, tool }: Entry): ReadonlyMap<string, ValueSource> {
  return guardfile?.pins.get(tool) ?? NO_PINS;
}
