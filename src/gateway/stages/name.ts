import { describeVerdict, listVerdict } from "../../policy/verdict.ts";
import { type Check, type NamedCall, type NewCall, pass, type Refusal, refuse } from "../call.ts";

function whyUnresolved({ asked: { name }, view, catalog }: NewCall): Refusal {
  const hidden = view.tier1.bound.get(name);
  if (hidden) {
    const verdict = listVerdict(view.findRules(hidden), hidden.native);
    return { decision: "hidden", reason: describeVerdict(verdict), entry: hidden, rule: verdict.rule };
  }
  const entry = catalog.find(name);
  return entry
    ? { decision: "unbound", reason: "no role of the session binds it", entry }
    : { decision: "unknown", reason: "no guardfile allows a tool of this name" };
}

/** Finds what is asked for in the session's view. Whatever is not there answers as if it did not exist. */
export const name: Check<NewCall, NamedCall> = {
  gate: "name",
  check(call) {
    const entry = call.view.resolve(call.asked.name);
    return entry ? pass({ ...call, entry }) : refuse({ ...whyUnresolved(call), concealed: true });
  },
  describe({ entry: { app, tool, name, fullName } }): string {
    const origin = app === null ? "a native tool" : `${tool} of ${app}, bound by a role`;
    return name === fullName ? origin : `${origin}, listed as ${name}`;
  },
};
