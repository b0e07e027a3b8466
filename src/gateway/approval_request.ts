// The request that a gated call opens.
import { hashOf } from "../base/hash.ts";
import { log } from "../base/log.ts";
import { notifyDesktop } from "../base/notify.ts";
import { cutToBytes, visible } from "../base/text.ts";
import { pinsOf } from "../catalog/entry.ts";
import { canonicalJson, contractHash } from "../contract/canonical.ts";
import { type Approval, type GatedCall, MAX_PENDING_PER_USER } from "../store/approvals.ts";
import { toolWithApp } from "../store/audit.ts";
import type { Call, Hold, Refusal } from "./call.ts";
import { masked } from "./call_event.ts";

const MAX_JUSTIFICATION_BYTES = 2000;

export const TOO_MANY_PENDING: Refusal = {
  decision: "throttled",
  reason:
    `this user is at the limit of ${MAX_PENDING_PER_USER} pending approval requests; have them decide some with weir approvals`,
};

/**
 * What an approval is bound to: the user, app, tool, contract and canonical arguments. The whole endpoint counts too,
 * since a test server and the real one may differ in one variable or header. It holds sources, and no resolved secret.
 */
export function callKey({ view, entry: { app, tool, contract, guardfile }, args }: Call): string {
  return hashOf(canonicalJson([view.subject.user, app, guardfile?.endpoint, tool, contractHash(contract), args]));
}

/** What a standing approval is bound to: the same, but of the arguments only those that the user has pinned. */
export function scopeKey(call: Call): string {
  const pinned = [...pinsOf(call.entry).keys()].map((name) => [name, call.args[name]]);
  return callKey({ ...call, args: Object.fromEntries(pinned) });
}

export function gatedCall(call: Call, hold: Hold): GatedCall {
  const { session, view, entry, args, justification } = call;
  return {
    key: callKey(call),
    scope: scopeKey(call),
    session,
    user: view.subject.user,
    owner: view.subject.user,
    because: [],
    approvers: [],
    app: entry.app,
    tool: entry.fullName,
    args: JSON.stringify(masked(entry, args)),
    justification: justification && cutToBytes(justification, MAX_JUSTIFICATION_BYTES),
    rule: hold.rule,
    message: hold.message ?? null,
    maxForMs: hold.maxForMs,
  };
}

export function announce(approval: Approval): void {
  const { ref, user } = approval;
  const tool = toolWithApp(approval);
  log(`${user} asks to call ${visible(tool)}; decide with weir approve ${ref} or weir deny ${ref}`);
  notifyDesktop("weir: a call needs your approval", `weir approve ${ref}: ${user} asks to call ${tool}`);
}
