import { MAX_NESTING } from "../base/limits.ts";
import { type InputRequest, legacyQuestion } from "../wire/eras.ts";
import { isObject, type JsonObject, nestsDeeperThan } from "../wire/json.ts";
import { type IdText, notificationText, requestText } from "../wire/jsonrpc.ts";

/** The requests that weir has sent to one legacy client and that await its answer. */
export class LegacyQuestions {
  nextId = 1;
  #awaited = new Map<IdText, (answer: JsonObject | undefined) => void>();

  ask(request: InputRequest, signal: AbortSignal, send: (text: string) => void): Promise<JsonObject | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    const id = this.nextId++;
    signal.addEventListener("abort", () => {
      if (this.answer(String(id), undefined)) send(notificationText("notifications/cancelled", { requestId: id }));
    });
    send(requestText(id, request.method, JSON.stringify(legacyQuestion(request))));
    return new Promise((resolve) => this.#awaited.set(String(id), resolve));
  }

  /** Tells whether the question was still open. */
  answer(id: IdText, result: unknown): boolean {
    this.#awaited.get(id)?.(isObject(result) && !nestsDeeperThan(result, MAX_NESTING) ? result : undefined);
    return this.#awaited.delete(id);
  }

  abandon(): void {
    for (const id of this.#awaited.keys()) this.answer(id, undefined);
  }
}
