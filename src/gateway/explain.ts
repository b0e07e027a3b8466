// What a call would meet at each gate. It starts no upstream, and spends and writes nothing.
import { formatDuration } from "../base/duration.ts";
import { WeirError } from "../base/errors.ts";
import { likelyWord } from "../base/suggest.ts";
import { quote } from "../base/text.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Entry } from "../catalog/entry.ts";
import { justificationField, qualify } from "../catalog/names.ts";
import type { View } from "../catalog/view.ts";
import { resolveValue } from "../guardfile/providers.ts";
import type { Subject } from "../policy/types.ts";
import { describeVerdict, type RuleResult } from "../policy/verdict.ts";
import { Approvals } from "../store/approvals.ts";
import type { Database } from "../store/sqlite/database.ts";
import { bucketOf } from "../store/rate.ts";
import type { JsonObject } from "../wire/json.ts";
import { throttledText, TOO_MANY_PENDING } from "./answers.ts";
import {
  callKey,
  decide,
  decideResolved,
  type Decision,
  type Gate,
  GATES,
  lacksJustification,
  type Passed,
  type Refused,
} from "./decide.ts";
import { masked } from "./stages/pins.ts";

/** The gates that follow {@link GATES}, in the order in which a call meets them. */
const LATER_GATES = ["justification", "rate-limit", "approval", "audit"] as const;

export interface Step {
  gate: Gate | typeof LATER_GATES[number];
  /** `hold`: the call goes on once it has a justification, or a person's approval. */
  result: "pass" | "hold" | "refuse";
  detail: string;
}

export interface Explanation {
  /** The full name, if there is such a tool. */
  tool: string;
  outcome: "allowed" | "gated" | "refused";
  /** Up to the first that refuses. */
  steps: Step[];
  /** The rule, or the guardfile's `confirm`, that decided. */
  rule?: { name: string; where: string };
  /** Each rule that matches the tool and the subject, if the call comes as far as the policy. */
  findings: readonly RuleResult[];
  /** JSON text of what would be forwarded, with pinned values masked. */
  args?: string;
  /** Why a real call may fare otherwise. */
  caveat?: string;
}

type Result = Omit<Step, "gate">;

const pass = (detail: string): Result => ({ result: "pass", detail });
const hold = (detail: string): Result => ({ result: "hold", detail });
const refuse = (detail: string): Result => ({ result: "refuse", detail });

function passedDetail(gate: Gate, { app, tool, name, fullName, source, hint, guardfile }: Entry): string {
  if (gate === "name") {
    const origin = app === null ? "a native tool" : `${tool} of ${app}, bound by a role`;
    return name === fullName ? origin : `${origin}, listed as ${name}`;
  }
  if (gate === "contract" && source !== "upstream") return "weir's own";
  if (gate === "contract") return hint ? `locked as ${hint}, with no known drift` : "a real call would lock it first";
  if (gate === "arguments") return "every name is accepted";
  return [...guardfile?.pins.get(tool)?.keys() ?? []].join(", ") || "none";
}

function refusedDetail({ setup, inventory }: Catalog, name: string, { reason, concealed, entry }: Refused): string {
  const parts = [reason.replace(/\.$/, "")];
  const broken = entry
    ? undefined
    : setup.apps.find((app) => app.fault && name.startsWith(qualify(app.config.name, "")));
  const unprefixed = inventory.find(({ tool }) => tool === name)?.fullName;
  const likely = entry ? undefined : unprefixed ?? likelyWord(name, inventory.map(({ fullName }) => fullName));
  if (broken) parts.push(`${broken.config.name} is out of service: ${broken.fault}`);
  if (concealed) parts.push("the client is told that there is no such tool");
  if (likely && !broken) parts.push(`did you mean ${quote(likely)}?`);
  return parts.join("; ");
}

function justificationGate(view: View, passed: Passed): Result {
  if (!lacksJustification(passed)) return pass(passed.hold?.needsJustification ? "given" : "not needed");
  return hold(`the call is refused until it carries ${justificationField(view.options.nativeApp)}`);
}

async function rateGate(db: Database, { guardfile, source }: Entry): Promise<Result> {
  const bucket = source === "upstream" && bucketOf(db, guardfile!);
  if (!bucket) return pass("none");
  const waitMs = await db.read(() => bucket.peek());
  return waitMs > 0 ? refuse(throttledText(bucket.limit, waitMs)) : pass("a token is available");
}

async function approvalGate(approvals: Approvals, view: View, passed: Passed): Promise<Result> {
  if (!passed.hold) return pass("not needed");
  const standing = await approvals.standing(callKey(view, passed));
  if (standing?.state === "approved") return pass(`it would spend the grant ${standing.ref}`);
  if (standing?.state === "denied") return refuse(`a person denied this call (${standing.ref})`);
  if (!standing && await approvals.isAtLimit(view.subject.user)) return refuse(TOO_MANY_PENDING);
  const request = standing ? `join the pending request ${standing.ref}` : "open a request";
  return hold(`it would ${request}, and wait ${formatDuration(passed.hold.holdMs)} for a person`);
}

async function laterSteps(db: Database, view: View, passed: Passed): Promise<Step[]> {
  const gates = {
    justification: () => Promise.resolve(justificationGate(view, passed)),
    "rate-limit": () => rateGate(db, passed.entry),
    approval: () => approvalGate(new Approvals(db), view, passed),
    audit: () => db.read(() => pass("a row would be committed before the call is forwarded")),
  };
  const steps: Step[] = [];
  for (const gate of LATER_GATES) {
    const result = await gates[gate]().catch((error) => {
      if (error instanceof WeirError) return refuse(error.message);
      throw error;
    });
    steps.push({ gate, ...result });
    if (result.result === "refuse") break;
  }
  return steps;
}

/** A real call would lock a new tool and go on, so here an open contract stands in for the missing one. */
function decideOffline(catalog: Catalog, view: View, name: string, args: JsonObject): Decision {
  const entry = view.resolve(name);
  if (entry?.fault?.kind !== "unlocked") {
    return decide(view, name, args, { find: (name) => catalog.find(name), resolve: resolveValue });
  }
  const contract = { name: entry.tool, inputSchema: { type: "object" } };
  return decideResolved(view, { ...entry, contract, definition: contract, fault: undefined }, args, resolveValue);
}

function caveatAbout(entry: Entry | undefined): string | undefined {
  if (entry?.fault?.kind !== "unlocked") return undefined;
  return "its contract is not locked yet, so any arguments pass here and every hint matches; " +
    `for the exact answer, run weir accept ${entry.app}`;
}

/** `asked` is a tool's name on the wire, or its full name. */
export async function explainCall(
  catalog: Catalog,
  db: Database,
  subject: Subject,
  asked: string,
  args: JsonObject,
): Promise<Explanation> {
  const name = catalog.inventory.find(({ fullName }) => fullName === asked)?.name ?? asked;
  const view = catalog.viewOf(subject);
  const decision = decideOffline(catalog, view, name, args);
  const caveat = caveatAbout(view.tier1.bound.get(name));
  const { entry, findings = [] } = decision;
  const tool = entry?.fullName ?? asked;
  const steps = GATES.slice(0, GATES.indexOf(decision.passed ? "policy" : decision.gate))
    .map((gate): Step => ({ gate, ...pass(passedDetail(gate, entry!)) }));
  if (!decision.passed) {
    steps.push({ gate: decision.gate, ...refuse(refusedDetail(catalog, name, decision)) });
    return { tool, outcome: "refused", steps, rule: decision.rule, findings, caveat };
  }

  steps.push({ gate: "policy", ...pass(describeVerdict(decision.verdict)) }, ...await laterSteps(db, view, decision));
  const meets = (result: Step["result"]): boolean => steps.some((step) => step.result === result);
  return {
    tool,
    outcome: meets("refuse") ? "refused" : meets("hold") ? "gated" : "allowed",
    steps,
    rule: decision.hold ? { name: decision.hold.rule, where: decision.hold.where } : decision.verdict.rule,
    findings,
    args: JSON.stringify(masked(entry, decision.args)),
    caveat,
  };
}
