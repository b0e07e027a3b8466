// The Drift tab: a card for each app, with the review that accepting would lock.
import type { AppDrift, Pulse } from "../routes.ts";
import { ask, loader, messageOf } from "./api.ts";
import { button, byId, type Child, el, keepDrawn, marked, plural, sentence, time } from "./dom.ts";
import { acceptedBy, countOf, isWaiting, sectionElement } from "./review.ts";

const FAILED = { check: "The check failed at ", accept: "Accepting failed at " };

let apps: AppDrift[] = [];
/** In the order in which they first showed, so that none moves. */
const cards = new Map<string, HTMLElement>();
/** By app: the review that is on the screen, and the request under way: "check", "all" or the changes to accept. */
const reading = new Map<string, string>();
const pressed = new Map<string, string>();
/** By app: why a request got no answer. The server's own state replaces it. */
const unanswered = new Map<string, string>();

async function send(app: string, what: string): Promise<void> {
  if (pressed.has(app)) return;
  pressed.set(app, what);
  draw();
  try {
    const change = what === "all" ? undefined : what;
    const answer = what === "check"
      ? await ask("POST api/check", { app })
      : await ask("POST api/accept", { app, review: reading.get(app), change });
    reading.set(app, answer.id);
  } catch (error) {
    unanswered.set(app, messageOf(error));
  }
  // If there is no answer, the next pulse says why.
  await loadApps({ reading: [...reading.values()].join() }, () => pressed.delete(app)).catch(() => {});
  draw();
}

function summary({ name, fault, failure, noted, unlocked, review, needsCheck }: AppDrift): Child {
  const checked = review && el("span.soft", {}, "checked ", time(review.checkedAt));
  if (fault) return el("span.tag.plain", {}, "cannot be loaded");
  if (review?.outdated) return [el("span.tag.plain", {}, "out of date"), checked];
  const waiting = review?.sections.filter(isWaiting) ?? [];
  const labels = [...waiting.map(({ tool }) => tool), ...noted];
  if (labels.length > 0) return [el("span.tag.stop", {}, `${countOf(labels)} to review`), checked];
  if (pressed.has(name) || needsCheck) return el("span.soft", {}, "Checking…");
  if (failure || unanswered.has(name)) return el("span.tag.plain", {}, "not checked");
  if (review?.unchecked.length) return [el("span.tag.wait", {}, "partly checked"), checked];
  if (review) return [el("span.tag.go", {}, "no drift"), checked];
  return el("span.soft", {}, unlocked > 0 ? `${plural(unlocked, "definition")} not locked yet` : "No drift on record");
}

function failureText({ name, fault, failure }: AppDrift): Child {
  const message = fault ?? unanswered.get(name);
  if (message) return sentence(message);
  return failure && [FAILED[failure.action], time(failure.at), ". ", marked(sentence(failure.message))];
}

function head(app: AppDrift): HTMLElement {
  const { name, review, fault } = app;
  const checker = button("button", review ? "Check again" : "Check", () => send(name, "check"), {
    disabled: pressed.has(name) || Boolean(fault),
    busy: pressed.get(name) === "check",
  });
  return el(
    "div.head",
    {},
    el(
      "header",
      {},
      el("h2", {}, name),
      el("div.summary.grow", { role: "status" }, app.paused && el("span.tag.plain", {}, "disabled"), summary(app)),
      checker,
    ),
    el("p.failure", { role: "alert" }, failureText(app)),
  );
}

function foot({ name, review, noted }: AppDrift): HTMLElement {
  if (!review) return el("div");
  const changes = review.sections.filter((each) => each.section === "change");
  const locked = changes.filter((each) => !isWaiting(each)).map(({ tool }) => tool);
  const left = changes.filter((each) => isWaiting(each) && each.acceptable).length;
  const listed = (text: string, names: readonly string[]): Child =>
    names.length > 0 && el("p.note", {}, text, el("code", {}, marked(names.join(", "))));
  const all = left > 1 && button("button.primary", `Accept all ${left} as shown`, () => send(name, "all"), {
    disabled: pressed.has(name) || review.outdated,
    busy: pressed.get(name) === "all",
  });
  const note = locked.length > 0 && `Locked ${countOf(locked)}. Running gateways pick the new lock up.`;
  return el(
    "div",
    {},
    changes.length > 0 && el("footer", {}, el("span.soft.grow", { role: "status" }, note), all),
    listed("Changed since this check, and still to review: ", review.outdated ? [] : noted),
    listed("The server failed to list these kinds, so they were not checked: ", review.unchecked),
    listed("New, and not allowed by the guardfile: ", review.newTools),
  );
}

function drawCard(card: HTMLElement, app: AppDrift): void {
  const { name, review } = app;
  const state = [pressed.get(name), unanswered.get(name)];
  const disabled = pressed.has(name) || Boolean(review?.outdated);
  const brief = { ...app, review: review && { ...review, sections: review.sections.map(isWaiting) } };
  keepDrawn(card, [
    [["head", brief, state], () => head(app)],
    ...(review?.sections ?? []).map((section, place) => {
      const own = acceptedBy(section, review!.sections).join();
      const busy = pressed.get(name) === own;
      const render = (): HTMLElement => sectionElement(section, own, () => send(name, own), { disabled, busy });
      return [[place, section, own, own && disabled, busy], render] as const;
    }),
    [["foot", brief, state], () => foot(app)],
  ]);
}

function draw(): void {
  for (const [name, card] of cards) {
    if (apps.some((app) => app.name === name)) continue;
    card.remove();
    cards.delete(name);
  }
  for (const app of apps.toSorted((a, b) => b.drifted.length - a.drifted.length)) {
    const { name } = app;
    if (!cards.has(name)) {
      cards.set(name, byId("drift-apps").appendChild(el("article.card.drift", { "aria-label": name })));
    }
    drawCard(cards.get(name)!, app);
  }
  byId("no-apps").hidden = apps.length > 0;
}

const loadApps = loader("GET api/drift", (answer) => {
  apps = answer;
  unanswered.clear();
  for (const { name, review } of apps) if (review) reading.set(name, review.id);
  draw();
  for (const { name, needsCheck } of apps) if (needsCheck) send(name, "check");
});

export function load(): Promise<void> {
  return loadApps({ reading: [...reading.values()].join() });
}

export function stamp({ files, reviews }: Pulse): unknown {
  return [files, reviews];
}

byId("check-all").addEventListener("click", () => {
  for (const { name, fault, paused } of apps) if (!fault && !paused) send(name, "check");
});
