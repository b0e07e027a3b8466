import { asText } from "../../base/output.ts";
import { byteLength, cutToBytes } from "../../base/text.ts";
import { pinsOf } from "../../catalog/entry.ts";
import { resolveValue, sourcesOf } from "../../guardfile/providers.ts";
import { Secrets } from "../../guardfile/secrets.ts";
import { type AuditEvent, reasonWithKind } from "../../store/audit.ts";
import { earlierCallsText } from "../../store/marks.ts";
import type { ResultFigures } from "../../store/outcome.ts";
import { withBulk } from "../../wire/bulk.ts";
import type { Answer } from "../../wire/jsonrpc.ts";
import { type Action, type Call, type Outcome, pass } from "../call.ts";
import { callEvent } from "../call_event.ts";
import { isJudgedAlike } from "../judgement.ts";
import { marksSetBy } from "./marks.ts";

/** So that a secret which straddles the cut is still masked whole. */
const OVERLAP_CHARS = 16 * 1024;

interface Forwarding {
  /** Of the row that allowed the call. */
  seq: number;
  ms: number;
  wasCancelled: boolean;
  keepBytes: number;
  /** Taken at once, since the bulk of a result is freed when it has been written. */
  bulk?: { size: number; start: string };
}

/** Most results are not parsed, since they do not hold those words at all. */
function isError({ result }: Answer): boolean {
  return result === undefined || (/"isError"\s*:\s*true/.test(result) && JSON.parse(result).isError === true);
}

/** A server may repeat a pinned value or its own key, and the log holds neither. */
function keptStart({ entry }: Call, text: string, bytes: number): string {
  const secrets = new Secrets();
  const given = sourcesOf(entry.guardfile!.endpoint).filter(({ provider }) => provider !== "oauth2");
  for (const source of [...given, ...pinsOf(entry).values()]) {
    try {
      secrets.add(resolveValue(source));
    } catch {
      // What cannot be read now was not given to the server either.
    }
  }
  return cutToBytes(secrets.redact(text.slice(0, bytes + OVERLAP_CHARS)), bytes);
}

function measureBulk(outcome: Outcome, keepBytes: number): Forwarding["bulk"] {
  const whole = outcome.kind === "answered" && withBulk(outcome.answer.result ?? "", outcome.answer.bulk);
  if (typeof whole !== "object") return undefined;
  const size = byteLength(whole.head + whole.tail) + whole.bytes.length;
  return { size, start: asText({ ...whole, bytes: whole.bytes.subarray(0, keepBytes + OVERLAP_CHARS) }) };
}

function resultEvent(
  call: Call,
  outcome: Extract<Outcome, { kind: "answered" | "failed" }>,
  { seq, ms, wasCancelled, keepBytes, bulk }: Forwarding,
): AuditEvent {
  const { session, view: { subject: { user } }, entry: { app, kind, fullName: tool } } = call;
  const event = (decision: AuditEvent["decision"], bytes: number, reason: string | null): AuditEvent => {
    const figures: ResultFigures = { call: seq, ms, bytes };
    return {
      event: "result",
      decision,
      session,
      user,
      app,
      tool,
      reason: reasonWithKind(kind, reason),
      args: JSON.stringify(figures),
    };
  };
  if (outcome.kind === "failed") {
    const { cause, mayHaveRun } = outcome.failure;
    return event(wasCancelled ? "cancelled" : "failed", 0, `${cause} (${mayHaveRun ? "it may have run" : "not sent"})`);
  }
  const text = outcome.answer.result ?? outcome.answer.error;
  const kept = keepBytes > 0 ? keptStart(call, bulk?.start ?? text, keepBytes) : null;
  return event(isError(outcome.answer) ? "error" : "ok", bulk?.size ?? byteLength(text), kept);
}

/** Nothing is forwarded, and no upstream is started, before its row is committed. No answer waits for its outcome's row. */
export const audit: Action = {
  gate: "audit",
  async check(call) {
    await call.store.head();
    return pass(call, "a row would be committed before the call is forwarded");
  },
  async run(call, next, { done, access, caller }) {
    if (!done.row || !isJudgedAlike(done.row.call, call)) {
      const { hold, verdict, entry } = call;
      const rule = hold?.rule ?? verdict.rule?.name;
      const event = callEvent(call, entry, {
        decision: "allowed",
        rule,
        reason: earlierCallsText(hold?.because),
        ref: hold && done.approval?.ref,
      });
      event.marks = marksSetBy(call);
      const seq = await call.store.append([event], { expectsMore: access.gateway.callsInFlight > 1 });
      done.row = { seq, call };
    }
    const { clock } = access.gateway;
    const [seq, start] = [done.row.seq, clock.elapsed()];
    const outcome = await next();
    if (call.entry.source === "upstream" && (outcome.kind === "answered" || outcome.kind === "failed")) {
      const ms = Math.round(clock.elapsed() - start);
      const keepBytes = access.gateway.config.apps.get(call.entry.app)?.keepResultBytes ?? 0;
      const forwarding = {
        seq,
        ms,
        keepBytes,
        bulk: measureBulk(outcome, keepBytes),
        wasCancelled: caller.signal.aborted,
      };
      call.store.appendLater(() => resultEvent(call, outcome, forwarding));
    }
    return outcome;
  },
};
