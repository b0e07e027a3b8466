// The words in which weir itself answers a call.
import type { Entry } from "../catalog/entry.ts";
import type { Failure } from "../upstream/request.ts";
import { type Answer, failure, INVALID_PARAMS, success } from "../wire/jsonrpc.ts";
import type { Invocation, Refusal } from "./call.ts";

export function toolError(text: string): Answer {
  return success({ content: [{ type: "text", text: `weir: ${text}` }], isError: true });
}

export function structured(value: object, isError?: true): Answer {
  return success({ content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value, isError });
}

export function unknownToolText(name: string): string {
  return `unknown tool "${name.slice(0, 1000)}"`;
}

export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

export function refusalAnswer({ name }: Invocation, { concealed, reason, told }: Refusal): Answer {
  if (concealed) return failure(INVALID_PARAMS, unknownToolText(name));
  return typeof told === "object" ? told : toolError(told ?? `${name} was not called: ${sentence(reason)}`);
}

export function failureAnswer({ name, app }: Entry, { cause, mayHaveRun }: Failure): Answer {
  const next = mayHaveRun
    ? "The call may have taken effect, and weir will not repeat it; check before you try again."
    : `The call was not sent; try again later, or have the user run weir logs ${app}.`;
  return toolError(`${name} got no answer from the upstream ${app}: ${sentence(cause)} ${next}`);
}
