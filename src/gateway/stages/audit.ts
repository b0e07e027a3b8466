import { type Action, pass } from "../call.ts";
import { callEvent } from "../call_event.ts";
import { isJudgedAlike } from "../judgement.ts";

/** Nothing is forwarded, and no upstream is started, before its row is committed. */
export const audit: Action = {
  gate: "audit",
  async check(call) {
    await call.store.head();
    return pass(call, "a row would be committed before the call is forwarded");
  },
  async run(call, next, { done, access }) {
    if (!done.row || !isJudgedAlike(done.row.call, call)) {
      const { hold, verdict, entry } = call;
      const rule = hold?.rule ?? verdict.rule?.name;
      const event = callEvent(call, entry, { decision: "allowed", rule, ref: hold && done.approval?.ref });
      const seq = await call.store.append([event], { expectsMore: access.gateway.callsInFlight > 1 });
      done.row = { seq, call };
    }
    return await next();
  },
};
