// The tools that weir serves itself. None can approve, reveal a hidden tool, or read another user's request.
import * as z from "zod/mini";
import { WEIR } from "../../base/version.ts";
import { justificationField } from "../../catalog/names.ts";
import { MAX_WAIT_SECONDS } from "../../catalog/native.ts";
import type { ApprovalStatus } from "../../store/approvals.ts";
import type { Caller } from "../../upstream/caller.ts";
import { isObject, type JsonObject } from "../../wire/json.ts";
import type { Answer } from "../../wire/jsonrpc.ts";
import { refusalAnswer, structured, TOO_MANY_PENDING, toolError, unknownToolText } from "../answers.ts";
import { announce, awaitDecision, gatedCall } from "../approval_wait.ts";
import type { Coordinator } from "../coordinator.ts";
import type { Passed } from "../decide.ts";
import { callEvent, judge, recordQuietly, recordRefusal } from "../judge.ts";

interface Context {
  gateway: Coordinator;
  session: string;
  caller: Caller;
}

const RequestInput = z.object({
  tool: z.string(),
  args: z.custom<JsonObject>(isObject),
  reason: z.string().check(z.trim(), z.minLength(1)),
});
const Seconds = z.pipe(
  z.transform((value) => JSON.isRawJSON(value) ? Number(value.rawJSON) : value),
  z.number().check(z.minimum(0), z.maximum(MAX_WAIT_SECONDS)),
);
const AwaitInput = z.object({ ref: z.string(), max_wait_seconds: z.optional(Seconds) });

/** Says nothing of the call itself, since another session of the same user may not see its tool. */
function statusOf({ ref, state, expiresAt }: ApprovalStatus): Answer {
  return structured({ ref, status: state, expires_at: new Date(expiresAt).toISOString() });
}

async function request({ gateway, session }: Context, input: JsonObject): Promise<Answer> {
  const { data } = RequestInput.safeParse(input);
  if (!data) return toolError("approval_request needs tool (a name), args (an object) and reason (not empty).");
  const args = { ...data.args, [justificationField(gateway.config.catalog.nativeApp)]: data.reason };
  const decision = await judge(gateway, session, data.tool, args);
  if (!decision.passed) {
    await recordRefusal(gateway, session, data.tool, data.args, decision);
    return decision.concealed ? toolError(unknownToolText(data.tool)) : refusalAnswer(data.tool, decision);
  }
  if (!decision.hold) return structured({ ref: null, status: "not_needed", expires_at: null });
  const call = gatedCall(session, gateway.viewOf(session), decision);
  const { approval, opened } = await gateway.approvals.admit(call, { claim: false });
  if (opened) announce(approval);
  if (approval) return statusOf(approval);
  const outcome = { decision: "throttled", reason: TOO_MANY_PENDING, rule: decision.hold.rule } as const;
  await recordQuietly(gateway, callEvent(gateway, session, data.tool, decision.args, decision, outcome));
  return toolError(`${TOO_MANY_PENDING}.`);
}

async function status({ gateway, session, caller }: Context, input: JsonObject, waits: boolean): Promise<Answer> {
  const { data, error } = AwaitInput.safeParse(input);
  if (error?.issues[0].path[0] === "ref") return toolError("ref must be a string.");
  if (!data) return toolError(`max_wait_seconds must be a number from 0 to ${MAX_WAIT_SECONDS}.`);
  const found = await gateway.approvals.status(data.ref);
  if (found?.user !== gateway.viewOf(session).subject.user) {
    return toolError("that request was not found; check the reference.");
  }
  const until = Date.now() + (waits ? data.max_wait_seconds ?? MAX_WAIT_SECONDS : 0) * 1000;
  return statusOf(await awaitDecision(gateway.approvals, data.ref, until, caller) ?? found);
}

export function runNativeTool(context: Context, { entry, args }: Passed): Answer | Promise<Answer> {
  const view = context.gateway.viewOf(context.session);
  if (entry.source === "info") {
    const tools = view.list().map(({ name }) => name);
    return structured({ name: entry.app, upstream: entry.guardfile!.name, weir: WEIR.version, tools });
  }
  if (entry.tool === "whoami") return structured({ session: context.session, ...view.subject });
  if (entry.tool === "approval_request") return request(context, args);
  return status(context, args, entry.tool === "approval_await");
}
