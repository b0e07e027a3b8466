import { justificationField } from "../../catalog/names.ts";
import { earlierCallsText } from "../../store/marks.ts";
import { type Check, pass } from "../call.ts";

/** A call that a rule gates has to say why it is needed. */
export const justification: Check = {
  gate: "justification",
  check(call) {
    const { hold, tier2 } = call;
    if (!hold?.needsJustification) return pass(call, "not needed");
    if (call.justification) return pass(call, "given");
    const field = justificationField(tier2.options.nativeApp);
    const cause = [`rule "${hold.rule}"`, earlierCallsText(hold.because)].filter(Boolean).join(", ");
    const reason = `it needs a person's approval (${cause}). Call it again with ${field} saying why it is needed`;
    const refusal = { decision: "unjustified", reason, rule: { name: hold.rule, where: hold.where } } as const;
    return { result: "hold", call, detail: `the call is refused until it carries ${field}`, refusal };
  },
};
