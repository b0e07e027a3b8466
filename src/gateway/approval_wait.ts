// Holding a gated call until a person decides.
import { delay } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import { notifyDesktop } from "../base/notify.ts";
import { cutToBytes, escapeUnseen, visible } from "../base/text.ts";
import type { View } from "../catalog/view.ts";
import { type Approval, type Approvals, type ApprovalStatus, type GatedCall } from "../store/approvals.ts";
import { toolWithApp } from "../store/audit.ts";
import type { Caller } from "../upstream/caller.ts";
import type { InputRequest } from "../wire/eras.ts";
import { objectOrEmpty } from "../wire/json.ts";
import { callKey, type Hold, type Passed } from "./decide.ts";
import { masked } from "./stages/pins.ts";

const POLL_MS = 100;
const PROGRESS_MS = 2000;
const MAX_JUSTIFICATION_BYTES = 2000;
/** A client's dialog may cut longer arguments short, and nobody should approve what they cannot see. */
const MAX_DIALOG_CHARS = 4000;

export function gatedCall(session: string, view: View, passed: Passed): GatedCall {
  const { entry, args, justification, hold } = passed;
  return {
    key: callKey(view, passed),
    session,
    user: view.subject.user,
    app: entry.app,
    tool: entry.fullName,
    args: JSON.stringify(masked(entry, args)),
    justification: justification && cutToBytes(justification, MAX_JUSTIFICATION_BYTES),
    rule: hold!.rule,
  };
}

export function announce(approval: Approval): void {
  const { ref, user } = approval;
  const tool = toolWithApp(approval);
  log(`${user} asks to call ${visible(tool)}; decide with weir approve ${ref} or weir deny ${ref}`);
  notifyDesktop("weir: a call needs your approval", `weir approve ${ref}: ${user} asks to call ${tool}`);
}

function questionAbout({ ref, app, tool, args, justification, rule }: Approval, { message }: Hold): InputRequest {
  const lines = [
    `weir: approve this call of ${visible(toolWithApp({ app, tool }))}? (${rule}, reference ${ref})`,
    message,
    `Arguments: ${escapeUnseen(args)}`,
    justification && `The model's reason: ${visible(justification)}`,
  ];
  const approve = { type: "boolean", title: "Approve this call" };
  const requestedSchema = { type: "object", properties: { approve }, required: ["approve"] };
  return { method: "elicitation/create", params: { message: lines.filter(Boolean).join("\n"), requestedSchema } };
}

/** Asks the person at the client. Some clients answer by themselves, so only an explicit yes decides anything. */
export async function askInClient(
  approvals: Approvals,
  approval: Approval,
  hold: Hold,
  caller: Caller,
  signal: AbortSignal,
): Promise<void> {
  if (escapeUnseen(approval.args.slice(0, MAX_DIALOG_CHARS + 1)).length > MAX_DIALOG_CHARS) return;
  const question = questionAbout(approval, hold);
  if (!caller.canAnswer(question)) return;
  const answer = await caller.ask(question, signal);
  if (answer?.action !== "accept" || objectOrEmpty(answer.content).approve !== true) return;
  await approvals.decide(approval.ref, "approved", "the client").catch((error) => log(messageOf(error)));
}

/** Waits until a request is no longer pending, the time is up or the caller has gone, and gives its state then. */
export async function awaitDecision(
  approvals: Approvals,
  ref: string,
  until: number,
  caller: Caller,
): Promise<ApprovalStatus | undefined> {
  for (let noticeAt = 0;; await delay(Math.min(POLL_MS, until - Date.now()))) {
    const approval = await approvals.status(ref);
    if (approval?.state !== "pending" || caller.signal.aborted || Date.now() >= until) return approval;
    if (Date.now() < noticeAt) continue;
    noticeAt = Date.now() + PROGRESS_MS;
    caller.waiting(`waiting for a person to approve ${ref}`);
  }
}
