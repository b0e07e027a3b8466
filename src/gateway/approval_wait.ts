// Holding a gated call until a person decides.
import { sleep } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import { escapeUnseen, visible } from "../base/text.ts";
import type { Approval, ApprovalStatus } from "../store/approvals.ts";
import { toolWithApp } from "../store/audit.ts";
import type { Store } from "../store/store.ts";
import type { Caller } from "../upstream/caller.ts";
import type { InputRequest } from "../wire/eras.ts";
import { objectOrEmpty } from "../wire/json.ts";
import type { Hold } from "./call.ts";
import type { Coordinator } from "./coordinator.ts";

const POLL_MS = 100;
const PROGRESS_MS = 2000;
/** A client's dialog may cut longer arguments short, and nobody should approve what they cannot see. */
const MAX_DIALOG_CHARS = 4000;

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
  store: Store,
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
  await store.decide(approval.ref, { state: "approved", where: "the client" }).catch((error) => log(messageOf(error)));
}

/** Waits until a request is no longer pending, `clock.elapsed()` is `until` or the caller has gone, and gives its state then. */
export async function awaitDecision(
  { store, clock }: Pick<Coordinator, "store" | "clock">,
  ref: string,
  until: number,
  caller: Caller,
): Promise<ApprovalStatus | undefined> {
  for (let noticeAt = 0;; await sleep(clock, Math.min(POLL_MS, until - clock.elapsed()))) {
    const approval = await store.approvalStatus(ref);
    if (approval?.state !== "pending" || caller.signal.aborted || clock.elapsed() >= until) return approval;
    if (clock.elapsed() < noticeAt) continue;
    noticeAt = clock.elapsed() + PROGRESS_MS;
    caller.waiting(`waiting for a person to approve ${ref}`);
  }
}
