import { formatDuration } from "../../base/duration.ts";
import type { Approval } from "../../store/approvals.ts";
import { announce, callKey, gatedCall, TOO_MANY_PENDING } from "../approval_request.ts";
import { askInClient, awaitDecision } from "../approval_wait.ts";
import { type Action, type Call, type CallContext, type Hold, pass, type Refusal, refuse, refused } from "../call.ts";
import { bucketFor, throttled } from "./rate_limit.ts";

function deniedBefore({ ref }: Approval): Refusal {
  return { decision: "denied", reason: `a person denied this call (${ref}). Do not retry it`, ref };
}

function stillPending({ ref }: Approval): Refusal {
  const reason = `approval is pending under the reference ${ref}. ` +
    `Ask the user to run weir approve ${ref}, then make the identical call again`;
  return { decision: "pending", reason, ref };
}

/** Tells whether the request was decided in time. */
async function isDecided(
  { store, view }: Call,
  hold: Hold,
  approval: Approval,
  context: CallContext,
): Promise<boolean> {
  const { caller, done, access: { gateway } } = context;
  const { clock } = gateway;
  const dialog = new AbortController();
  // A call that lost its grant to an identical one has a new request, which needs a question of its own.
  const hasTime = done.holdEnds === undefined ? hold.holdMs > 0 : clock.elapsed() < done.holdEnds;
  if (hasTime && view.subject.type === "human") {
    const asked = askInClient(store, approval, hold, caller, dialog.signal);
    if (caller.pausesToAsk) await asked;
  }
  done.holdEnds ??= clock.elapsed() + hold.holdMs;
  const latest = await awaitDecision(gateway, approval.ref, done.holdEnds, caller).finally(() => dialog.abort());
  return latest?.state !== "pending" && !caller.signal.aborted;
}

/** Holds a gated call until a person decides. */
export const approval: Action = {
  gate: "approval",
  async check(call) {
    const { hold, store, view } = call;
    if (!hold) return pass(call, "not needed");
    const found = await store.approvalInForce(callKey(call));
    if (found?.state === "approved") return pass(call, `it would spend the grant ${found.ref}`);
    if (found?.state === "denied") {
      return refuse({ ...deniedBefore(found), reason: `a person denied this call (${found.ref})` });
    }
    if (!found && await store.isAtPendingLimit(view.subject.user)) return refuse(TOO_MANY_PENDING);
    const request = found ? `join the pending request ${found.ref}` : "open a request";
    return {
      result: "hold",
      call,
      detail: `it would ${request}, and wait ${formatDuration(hold.holdMs)} for a person`,
    };
  },
  async run(call, next, context) {
    const { hold, store } = call;
    const { caller, done } = context;
    if (!hold) return await next();
    const gated = gatedCall(call, hold);
    if (done.approval?.key === gated.key) return await next();
    const needed = bucketFor(call);
    const bucket = done.bucket === needed?.id ? undefined : needed;
    const admission = await store.admit(gated, { claim: !caller.signal.aborted, bucket });
    if (admission.kind === "throttled") return refused(call, throttled(bucket!, admission.waitMs));
    if (admission.kind === "too-many-pending") return refused(call, TOO_MANY_PENDING);
    const { kind, approval } = admission;
    if (kind === "granted") {
      done.approval = { key: gated.key, ref: approval.ref };
      done.bucket = needed?.id;
      return await next();
    }
    if (approval.state === "denied") return refused(call, deniedBefore(approval));
    if (kind === "opened") announce(approval);
    return await isDecided(call, hold, approval, context) ? { kind: "again" } : refused(call, stillPending(approval));
  },
};
