import type { Expected } from "../contract/drift.ts";
import type { Lock } from "../contract/lock.ts";
import type { Guardfile } from "./types.ts";

/** What a guardfile and its lock hold the upstream to. */
export function expectedOf(guardfile: Guardfile, lock: Lock): Required<Expected> {
  const { can: allowed, volatile, prompts, resources, forwardInstructions: instructions } = guardfile;
  return { allowed, volatile, prompts, resources, instructions, views: true, lock };
}
