// The Approvals tab. A request that has ended keeps its place until the tab is opened again.
import type { Requests, ShownRequest } from "../routes.ts";
import { loader } from "./api.ts";
import { byId, el, keepDrawn, marked } from "./dom.ts";
import { RequestCard } from "./request_card.ts";
import { statusLines } from "./request_status.ts";

/** By reference. */
const cards = new Map<string, RequestCard>();

function drop(ref: string): void {
  cards.get(ref)!.element.remove();
  cards.delete(ref);
}

function endedRow(request: ShownRequest): HTMLElement {
  const { ref, user, tool } = request;
  return el(
    "li",
    {},
    el("p", {}, el("code", {}, marked(tool)), el("span.soft", {}, ` · ${user} · ${ref}`)),
    statusLines(request),
  );
}

function draw({ requests, ended }: Requests): void {
  const refs = new Set(requests.map(({ ref }) => ref));
  for (const ref of cards.keys()) if (!refs.has(ref)) drop(ref);
  for (const request of requests) {
    if (!cards.has(request.ref)) {
      // An answer from before the tab was opened again may leave out the call, without which nobody should decide.
      if (!request.call && request.standing?.state !== "active") continue;
      cards.set(request.ref, new RequestCard(request, reload));
      byId("requests").append(cards.get(request.ref)!.element);
    }
    cards.get(request.ref)!.show(request);
  }
  byId("no-requests").hidden = cards.size > 0;
  byId("ended").hidden = ended.length === 0;
  keepDrawn(byId("ended-rows"), ended.map((request) => [request, () => endedRow(request)]));
}

const askRequests = loader("GET api/requests", draw);

function reload(settled?: () => void): Promise<void> {
  return askRequests({ showing: [...cards.keys()].join() }, settled);
}

export function load(): Promise<void> {
  return reload();
}

/** Holds and approvals run out without a row in the log, so each pulse asks again. */
export function stamp(): unknown {
  return performance.now();
}

export function enter(): void {
  for (const [ref, card] of cards) if (!card.isOpen) drop(ref);
}
