// What reaches a client outside its requests.
import type { Addressee } from "../upstream/caller.ts";
import { canAnswer, LOG_LEVELS } from "../wire/eras.ts";
import type { JsonObject } from "../wire/json.ts";
import { notificationText } from "../wire/jsonrpc.ts";
import type { Peer } from "./peer.ts";

/** Whether a notice is a log message that is less severe than `least`. */
export function isBelowLevel(method: string, { level }: JsonObject, least: unknown): boolean {
  return method === "notifications/message" &&
    LOG_LEVELS.indexOf(level as string) < LOG_LEVELS.indexOf(least as string);
}

/** Only a legacy client can be reached there. */
export function betweenCalls(peer: Peer): Addressee {
  return {
    client: peer.parked,
    canAnswer: (question) => canAnswer(peer.agreed?.capabilities ?? {}, question),
    ask: (question, signal) => peer.questions.ask(question, signal, peer.push),
    notify(method, params): void {
      if (!isBelowLevel(method, params, peer.logLevel ?? "debug")) peer.push(notificationText(method, params));
    },
  };
}
