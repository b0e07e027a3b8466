// A request that has ended keeps its place until the tab is opened again, so that no other slides under a click.
import type { Pulse, ShownApproval } from "../routes.ts";
import { ask, loader, messageOf } from "./api.ts";
import { button, byId, type Child, el, fill, marked, sentence, time } from "./dom.ts";

const OUTCOMES = { approved: ["span.tag.go", "Approved"], denied: ["span.tag.stop", "Denied"] } as const;

/** By reference. */
const cards = new Map<string, HTMLElement>();

function settle(card: HTMLElement, outcome: Child): void {
  const hadFocus = card.contains(document.activeElement);
  card.classList.add("settled");
  fill(card.querySelector(".actions")!, outcome);
  if (hadFocus) card.focus({ preventScroll: true });
}

async function decide(card: HTMLElement, ref: string, action: "approve" | "deny"): Promise<void> {
  if (card.ariaBusy) return;
  card.ariaBusy = "true";
  try {
    const [tag, label] = OUTCOMES[(await ask(`POST api/${action}`, { ref })).state];
    settle(card, el(tag, {}, label));
  } catch (error) {
    card.querySelector(".failure")!.textContent = sentence(messageOf(error));
  }
  card.ariaBusy = null;
}

function requestCard({ ref, user, tool, args, justification, rule, expiresAt }: ShownApproval): HTMLElement {
  const rows = args.map((
    { name, value = "" },
  ) => [el("dt", {}, marked(name)), el("dd", {}, el("pre", {}, marked(value)))]);
  const card: HTMLElement = el(
    "article.card.request",
    { tabindex: -1, "aria-label": `${user} asks to call ${tool}` },
    el(
      "header",
      {},
      el("h2", {}, `${user} asks to call `, el("code", {}, marked(tool))),
      el("span.tag.wait", { title: "What gates this call" }, rule),
    ),
    el("h3", {}, "Arguments"),
    rows.length > 0 ? el("dl.arguments", {}, rows) : el("p.soft", {}, "None."),
    justification && [el("h3", {}, "The caller’s own reason"), el("blockquote", {}, marked(justification))],
    el("p.failure", { role: "alert" }),
    el(
      "footer",
      {},
      el("span.soft", {}, el("code", {}, ref), " · open until ", time(expiresAt)),
      el(
        "div.actions",
        { role: "status" },
        button("button", "Deny", () => decide(card, ref, "deny")),
        button("button.primary", "Approve", () => decide(card, ref, "approve")),
      ),
    ),
  );
  return byId("requests").appendChild(card);
}

function draw(pending: ShownApproval[]): void {
  for (const request of pending) if (!cards.has(request.ref)) cards.set(request.ref, requestCard(request));
  for (const [ref, card] of cards) {
    const isOpen = card.ariaBusy || pending.some((request) => request.ref === ref);
    if (!isOpen && !card.classList.contains("settled")) settle(card, el("span.tag.plain", {}, "No longer pending"));
  }
  byId("no-requests").hidden = cards.size > 0;
}

const askPending = loader("GET api/approvals", draw);

export function load(): Promise<void> {
  return askPending({});
}

export function stamp(pulse: Pulse): unknown {
  return pulse.pending.join();
}

export function enter(): void {
  cards.clear();
  fill(byId("requests"));
}
