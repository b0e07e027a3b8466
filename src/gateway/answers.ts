// The words in which weir itself answers a call.
import { formatDuration } from "../base/duration.ts";
import type { Entry } from "../catalog/entry.ts";
import type { RateLimit } from "../guardfile/types.ts";
import { MAX_PENDING_PER_USER } from "../store/approvals.ts";
import type { Failure } from "../upstream/mailbox.ts";
import { type Answer, failure, INVALID_PARAMS, success } from "../wire/jsonrpc.ts";
import type { Refused } from "./decide.ts";

export const TOO_MANY_PENDING =
  `this user is at the limit of ${MAX_PENDING_PER_USER} pending approval requests; have them decide some with weir approvals`;

export function throttledText({ count, perMs }: RateLimit, waitMs: number): string {
  const rate = `${count}/${formatDuration(perMs)}`;
  return `its upstream is at its rate limit of ${rate}. Try again in ${formatDuration(waitMs)}`;
}

export function unjustifiedText(rule: string, field: string): string {
  return `it needs a person's approval (rule "${rule}"). Call it again with ${field} saying why it is needed`;
}

export function pendingText(ref: string): string {
  return `approval is pending under the reference ${ref}. ` +
    `Ask the user to run weir approve ${ref}, then make the identical call again`;
}

export function deniedText(ref: string): string {
  return `a person denied this call (${ref}). Do not retry it`;
}

export function toolError(text: string): Answer {
  return success({ content: [{ type: "text", text: `weir: ${text}` }], isError: true });
}

export function structured(value: object, isError?: true): Answer {
  return success({ content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value, isError });
}

export function unknownToolText(name: string): string {
  return `unknown tool "${name.slice(0, 1000)}"`;
}

function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

export function refusalAnswer(name: string, { concealed, decision, reason, entry, rule }: Refused): Answer {
  if (concealed) return failure(INVALID_PARAMS, unknownToolText(name));
  switch (decision) {
    case "withheld": {
      const { alternative = null } = entry!.guardfile!.withhold.get(entry!.tool)!;
      return structured({ error: "verb_withheld", reason, alternative }, true);
    }
    case "drifted":
      return toolError(`${name} was not called because of drift: ${reason}.`);
    case "denied": {
      const retry = rule && !rule.when ? "Do not retry it" : "Do not retry it with these arguments";
      return toolError(
        `${name} ${rule ? "is" : "was not called:"} ${sentence(reason)} ${retry}; only the user can change the policy.`,
      );
    }
    default:
      return toolError(`${name} was not called: ${sentence(reason)}`);
  }
}

export function failureAnswer({ name, app }: Entry, { cause, mayHaveRun }: Failure): Answer {
  const next = mayHaveRun
    ? "The call may have taken effect, and weir will not repeat it; check before you try again."
    : "The call was not sent; try again later, or have the user read weir's log.";
  return toolError(`${name} got no answer from the upstream ${app}: ${sentence(cause)} ${next}`);
}
