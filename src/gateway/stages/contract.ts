import type { ServedEntry } from "../../catalog/entry.ts";
import { type Call, type Check, type NamedCall, pass, type Refusal, refuse } from "../call.ts";

function withContract(call: NamedCall, entry: ServedEntry): Call {
  return { ...call, entry, justification: null, verdict: { effect: "allow" }, ruleResults: [] };
}

export function driftRefusal(name: string, reason: string): Refusal {
  return { decision: "drifted", reason, told: `${name} was not called because of drift: ${reason}.` };
}

/** Refuses what has no locked contract that is known to hold. The worker checks once more for itself. */
export const contract: Check<NamedCall> = {
  gate: "contract",
  check(call) {
    const { entry, asked, lockProblem } = call;
    if (!entry.fault) return pass(withContract(call, entry));
    const { kind, reason } = entry.fault;
    if (kind === "drifted") return refuse(driftRefusal(asked.name, reason));
    if (kind !== "unlocked") return refuse({ decision: "unavailable", reason, concealed: kind !== "out_of_service" });
    if (lockProblem !== undefined) return refuse({ decision: "unavailable", reason: `${reason}: ${lockProblem}` });
    // A real call would lock it and go on, so an open contract stands in for the missing one.
    const open = { name: entry.tool, inputSchema: { type: "object" } };
    const served = { ...entry, contract: open, definition: open, fault: undefined };
    return pass(withContract(call, served), "a real call would lock it first");
  },
  describe: ({ entry }) => entry.source === "upstream" ? `locked as ${entry.hint}, with no known drift` : "weir's own",
};
