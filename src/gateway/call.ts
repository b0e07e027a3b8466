// The call path: name → contract → arguments → pins → policy → rate limit → approval → audit → worker.
import { WeirError } from "../base/errors.ts";
import { log } from "../base/log.ts";
import { driftReason } from "../catalog/inventory.ts";
import { justificationField } from "../catalog/names.ts";
import type { Approval } from "../store/approvals.ts";
import type { AuditEvent } from "../store/audit.ts";
import { bucketOf } from "../store/rate.ts";
import type { Caller } from "../upstream/caller.ts";
import type { JsonObject } from "../wire/json.ts";
import type { Answer } from "../wire/jsonrpc.ts";
import {
  deniedText,
  failureAnswer,
  pendingText,
  refusalAnswer,
  throttledText,
  TOO_MANY_PENDING,
  toolError,
  unjustifiedText,
} from "./answers.ts";
import { announce, askInClient, awaitDecision, gatedCall } from "./approval_wait.ts";
import type { Coordinator } from "./coordinator.ts";
import { lacksJustification, type Passed, type Refused } from "./decide.ts";
import { callEvent, judge, recordQuietly, recordRefusal } from "./judge.ts";
import { runNativeTool } from "./native/tools.ts";

let callsInFlight = 0;

/** One `tools/call`, from its name to its answer. */
class Call {
  #holdEnds: number | undefined;

  constructor(
    readonly gateway: Coordinator,
    readonly session: string,
    private readonly name: string,
    private readonly given: JsonObject | undefined,
    readonly caller: Caller,
  ) {}

  async run(): Promise<Answer> {
    // After a wait for a person everything is judged again, since the files may have changed meanwhile.
    for (;;) {
      const decision = await judge(this.gateway, this.session, this.name, this.given ?? {});
      if (!decision.passed) return await this.#refuse(decision);
      const { entry: { guardfile, source }, hold } = decision;

      if (lacksJustification(decision)) {
        const field = justificationField(this.gateway.config.catalog.nativeApp);
        return await this.#stop(decision, "unjustified", unjustifiedText(hold!.rule, field));
      }

      const { db, approvals } = this.gateway;
      const bucket = source === "upstream" ? bucketOf(db, guardfile!) : undefined;
      if (!hold) {
        const waitMs = bucket && await db.write(() => bucket.take());
        if (waitMs) return await this.#stop(decision, "throttled", throttledText(bucket!.limit, waitMs));
        return await this.#forward(decision);
      }

      const call = gatedCall(this.session, this.gateway.viewOf(this.session), decision);
      const { approval, opened, waitMs } = await approvals.admit(call, { claim: !this.caller.signal.aborted, bucket });
      if (waitMs) return await this.#stop(decision, "throttled", throttledText(bucket!.limit, waitMs));
      if (!approval) return await this.#stop(decision, "throttled", TOO_MANY_PENDING);
      const { ref, state } = approval;
      if (state === "used") return await this.#forward(decision, ref);
      if (state === "denied") return await this.#stop(decision, "denied", deniedText(ref), ref);
      if (opened) announce(approval);
      if (!await this.#hold(decision, approval)) return await this.#stop(decision, "pending", pendingText(ref), ref);
    }
  }

  /** Tells whether the request was decided in time. */
  async #hold({ hold }: Passed, approval: Approval): Promise<boolean> {
    const { gateway, caller } = this;
    const dialog = new AbortController();
    // A call that lost its grant to an identical one has a new request, which needs a question of its own.
    const hasTime = this.#holdEnds === undefined ? hold!.holdMs > 0 : Date.now() < this.#holdEnds;
    if (hasTime && gateway.viewOf(this.session).subject.type === "human") {
      const asked = askInClient(gateway.approvals, approval, hold!, caller, dialog.signal);
      if (caller.pausesToAsk) await asked;
    }
    this.#holdEnds ??= Date.now() + hold!.holdMs;
    const latest = await awaitDecision(gateway.approvals, approval.ref, this.#holdEnds, caller).finally(() =>
      dialog.abort()
    );
    return latest?.state !== "pending" && !caller.signal.aborted;
  }

  async #forward(passed: Passed, ref?: string): Promise<Answer> {
    const { entry, args, verdict, hold } = passed;
    const event = this.#event(passed, { decision: "allowed", rule: hold?.rule ?? verdict.rule?.name, ref });
    const record = (): Promise<void> => this.gateway.audit.record(event, { expectsMore: callsInFlight > 1 });
    // A lone call is recorded while its worker wakes. No upstream is started for a call that is not on record.
    const goesAhead = callsInFlight === 1 && entry.source === "upstream" &&
      this.gateway.apps.get(entry.app!)?.supervisorFor(this.session).running;
    if (!goesAhead) await record();
    if (entry.source !== "upstream") return await runNativeTool(this, passed);

    const app = this.gateway.apps.get(entry.app!);
    if (!app) return failureAnswer(entry, { cause: "it was just removed from the gateway file", mayHaveRun: false });
    const isAbsent = !this.given && Object.keys(args).length === 0;
    const supervisor = app.supervisorFor(this.session);
    const row = goesAhead ? Promise.withResolvers<void>() : undefined;
    const outcome = supervisor.call(entry.tool, isAbsent ? undefined : args, this.caller, row?.promise);
    row?.resolve(record());
    await row?.promise;
    const { answer, failure } = await outcome;
    if (answer) return answer;
    if (!failure.drift) return failureAnswer(entry, failure);
    const reason = driftReason(failure.drift, app.files, this.gateway.layout);
    return await this.#refuse({
      passed: false,
      gate: "contract",
      decision: "drifted",
      reason,
      concealed: false,
      entry,
    });
  }

  async #refuse(refused: Refused): Promise<Answer> {
    await recordRefusal(this.gateway, this.session, this.name, this.given ?? {}, refused);
    return refusalAnswer(this.name, refused);
  }

  async #stop(passed: Passed, decision: AuditEvent["decision"], reason: string, ref?: string): Promise<Answer> {
    await recordQuietly(this.gateway, this.#event(passed, { decision, reason, ref, rule: passed.hold?.rule }));
    return toolError(`${this.name} was not called: ${reason}.`);
  }

  #event(passed: Passed, outcome: Pick<AuditEvent, "decision" | "reason" | "rule" | "ref">): AuditEvent {
    return callEvent(this.gateway, this.session, this.name, passed.args, passed, outcome);
  }
}

export async function callTool(
  gateway: Coordinator,
  session: string,
  name: string,
  args: JsonObject | undefined,
  caller: Caller,
): Promise<Answer> {
  callsInFlight++;
  try {
    return await new Call(gateway, session, name, args, caller).run();
  } catch (error) {
    // The state database failed, so the call can be neither checked nor recorded.
    if (!(error instanceof WeirError)) throw error;
    log(error.message);
    return toolError(`${name} was not called: ${error.message}.`);
  } finally {
    callsInFlight--;
  }
}
