// The entry point of an upstream's Web Worker.
import { batched } from "../src/base/async.ts";
import { dropRuntimeSpans } from "../src/base/runtime_spans.ts";
import type { FromWorker, ToWorker } from "../src/upstream/mailbox.ts";
import { Actor } from "./actor.ts";
import { Outbox } from "./outbox.ts";

dropRuntimeSpans();

const mailbox = self as unknown as {
  onmessage: (event: MessageEvent<ToWorker[]>) => void;
  postMessage(messages: FromWorker[], transfer: ArrayBufferLike[]): void;
};

/** The bulk of a result changes hands, and is not copied. */
function blockOf(message: FromWorker): ArrayBufferLike[] {
  return message.type === "answer" && message.answer.bulk ? [message.answer.bulk.bytes.buffer] : [];
}

const outbox = new Outbox(batched((messages) => mailbox.postMessage(messages, messages.flatMap(blockOf))));
let actor: Actor;
mailbox.onmessage = ({ data }) => {
  for (const message of data) {
    if (message.type === "connect") actor = new Actor(message.plan, outbox);
    else actor.receive(message);
  }
};
