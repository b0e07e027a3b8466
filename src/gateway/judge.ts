// Running the checks on a call to a running gateway.
import type { Access } from "./access.ts";
import type { Call, Check, Invocation, NewCall, Outcome } from "./call.ts";
import { CHECKS } from "./stages.ts";

export type Judgement = { kind: "passed"; call: Call } | Extract<Outcome, { kind: "refused" }>;

export async function runChecks(first: NewCall): Promise<Judgement> {
  // Each check gets what the one before has given, as the type of the list says.
  let call = first as Call;
  for (const stage of CHECKS as readonly Check[]) {
    const checked = await stage.check(call);
    if (checked.refusal) return { kind: "refused", call, refusal: checked.refusal };
    call = checked.call;
  }
  return { kind: "passed", call };
}

/** Judges a call under the files as they are now. */
export function judge(access: Access, asked: Invocation): Promise<Judgement> {
  const { gateway, catalog, view, principal } = access;
  const { app, fault } = view.tier1.bound.get(asked.name) ?? {};
  const lockProblem = fault && app ? gateway.lockProblemOf(app) : undefined;
  const { store } = gateway;
  return runChecks({ asked, session: principal.id, catalog, view, store, args: asked.args ?? {}, lockProblem });
}

/** Has the upstream checked first, if what is asked for is not locked yet or was last seen drifted. */
export function refreshContract({ gateway, view }: Access, { name }: Invocation): Promise<void> | undefined {
  const entry = view.tier1.bound.get(name);
  const app = entry?.fault && gateway.apps.get(entry.app);
  // Without a lock the tool's hint is unknown, and so is whether a rule hides it.
  const isDue = entry?.fault?.kind === "unlocked"
    ? app?.awaitsLock
    : entry?.fault?.kind === "drifted" && view.resolve(name);
  return isDue ? app?.check() : undefined;
}
