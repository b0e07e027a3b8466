// Deciding a call against a running gateway, and putting the decision on record.
import { messageOf } from "../base/errors.ts";
import { MAX_NESTING } from "../base/limits.ts";
import { log } from "../base/log.ts";
import type { Entry } from "../catalog/entry.ts";
import { justificationField } from "../catalog/names.ts";
import { resolveValue } from "../guardfile/providers.ts";
import type { AuditEvent } from "../store/audit.ts";
import { keptArguments } from "../store/kept_arguments.ts";
import { isObject, type JsonObject, nestsDeeperThan, without } from "../wire/json.ts";
import type { Coordinator } from "./coordinator.ts";
import { decide, type Decision, type Refused } from "./decide.ts";
import { masked } from "./stages/pins.ts";

/** Decides a call. A tool that is not locked yet, or was last seen drifted, has its upstream checked first. */
export async function judge(gateway: Coordinator, session: string, name: string, args: JsonObject): Promise<Decision> {
  const { app: appName, fault } = gateway.viewOf(session).tier1.bound.get(name) ?? {};
  const app = fault && gateway.apps.get(appName!)!;
  const isHidden = app && !gateway.viewOf(session).resolve(name);
  // Without a lock the tool's hint is unknown, and so is whether a rule hides it.
  if (fault?.kind === "unlocked" ? app!.awaitsLock : fault?.kind === "drifted" && !isHidden) await app!.check();
  const decision = decide(gateway.viewOf(session), name, args, {
    find: (name) => gateway.catalog.find(name),
    resolve: resolveValue,
  });
  if (decision.passed || decision.entry?.fault?.kind !== "unlocked") return decision;
  const cause = gateway.frozen
    ? "--frozen forbids locking it; have the user run weir accept"
    : app?.problem ?? "try again";
  return { ...decision, reason: `${decision.reason}: ${cause}` };
}

/** `approval_request` carries another tool's arguments, and those may be pinned. */
function audited(gateway: Coordinator, entry: Entry | undefined, args: JsonObject): JsonObject {
  if (entry?.source !== "native" || !isObject(args.args)) return masked(entry, args);
  const target = gateway.catalog.find(args.tool as string);
  return { ...args, args: masked(target, args.args) };
}

export function callEvent(
  gateway: Coordinator,
  session: string,
  name: string,
  args: JsonObject,
  { entry }: Decision,
  outcome: Pick<AuditEvent, "decision" | "reason" | "rule" | "ref">,
): AuditEvent {
  const { subject, options } = gateway.viewOf(session);
  const kept = nestsDeeperThan(args, MAX_NESTING)
    ? null
    : keptArguments(audited(gateway, entry, without(args, justificationField(options.nativeApp))));
  return {
    event: "call",
    session,
    user: subject.user,
    app: entry?.app,
    tool: entry?.fullName ?? name,
    args: kept,
    ...outcome,
  };
}

/** A refusal stands whether or not it could be written down. */
export function recordQuietly(gateway: Coordinator, event: AuditEvent): Promise<void> {
  return gateway.audit.record(event).catch((error) => log(messageOf(error)));
}

export function recordRefusal(
  gateway: Coordinator,
  session: string,
  name: string,
  args: JsonObject,
  refused: Refused,
): Promise<void> {
  const { decision, reason, rule } = refused;
  return recordQuietly(
    gateway,
    callEvent(gateway, session, name, args, refused, { decision, reason, rule: rule?.name }),
  );
}
