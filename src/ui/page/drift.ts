// The Drift tab: a card for each app, with the review that accepting would lock.
import type { AppDrift, Pulse, ShownChange, ShownField, ShownReview } from "../routes.ts";
import { ask, loader, messageOf } from "./api.ts";
import { button, byId, type Child, el, fill, marked, plural, sentence, time } from "./dom.ts";
import { diffWords, type Run } from "./word_diff.ts";

interface App extends Omit<AppDrift, "reviews"> {
  card: HTMLElement;
  review?: ShownReview;
  busy?: string;
  note?: string;
  failure?: string;
  checkedAt: number;
  workedAt: number;
}

const apps = new Map<string, App>();

function side(tag: "del" | "ins", label: string, runs: Run[]): Child {
  const words = runs.map(({ text, changed }) => changed ? el(tag, {}, marked(text)) : marked(text));
  const value = runs.length > 0 ? el("pre", {}, words) : el("i.soft", {}, "no such field");
  return el(`div.side.${label}`, {}, el("span", {}, label), value);
}

function fieldDiff({ path, locked = "", live = "" }: ShownField, kind: string): Child {
  const [before, after] = diffWords(locked, live);
  // Of a tool that was never locked, every field is new.
  const lockedSide = (locked || kind === "changed") && side("del", "locked", before);
  return el("div.field", {}, el("code", {}, marked(path)), lockedSide, side("ins", "live", after));
}

function changeSection(app: App, { tool, kind, cause, acceptable, fields }: ShownChange, index: number): Child {
  const action = acceptable
    ? button("button", "Accept", () => accept(app, index))
    : el("span.soft", {}, "The server has to settle on one.");
  if (acceptable) action.ariaLabel = `Accept ${tool}`;
  const tag = el(kind === "unlocked" ? "span.tag.plain" : "span.tag.stop", {}, kind);
  return el(
    "section.change",
    {},
    el("header", {}, el("h4", {}, marked(tool)), tag, el("span.soft.grow", {}, sentence(cause)), action),
    fields.map((field) => fieldDiff(field, kind)),
  );
}

function summary({ busy, fault, drifted, unlocked, review, checkedAt }: App): Child {
  if (busy) return el("span.soft", {}, busy);
  if (fault) return el("span.tag.plain", {}, "unavailable");
  if (!review && drifted.length === 0) {
    return el("span.soft", {}, unlocked > 0 ? `${plural(unlocked, "tool")} not locked yet` : "No drift on record");
  }
  const count = review ? review.changes.length : drifted.length;
  const tag = count > 0
    ? el("span.tag.stop", {}, `${plural(count, "tool")} to review`)
    : el("span.tag.go", {}, "no drift");
  return [tag, review && el("span.soft", {}, "checked ", time(checkedAt))];
}

function drawApp(app: App): void {
  const { card, name, review, busy, fault, failure, note } = app;
  const hadFocus = card.contains(document.activeElement);
  const acceptable = review?.changes.filter((change) => change.acceptable).length ?? 0;
  const checker = button("button", review ? "Check again" : "Check", () => check(app));
  fill(
    card,
    el("header", {}, el("h2", {}, name), el("div.summary.grow", { role: "status" }, summary(app)), !fault && checker),
    (fault ?? failure) && el("p.failure", { role: "alert" }, sentence((fault ?? failure)!)),
    note && el("p.note", { role: "status" }, note),
    review?.changes.map((change, index) => changeSection(app, change, index)),
    review && review.newTools.length > 0 &&
      el("p.note", {}, "New, and not allowed by the guardfile: ", el("code", {}, marked(review.newTools.join(", ")))),
    acceptable > 1 &&
      el("footer", {}, button("button.primary", `Accept all ${acceptable} as shown`, () => accept(app))),
  );
  for (const each of card.querySelectorAll("button")) each.disabled = Boolean(busy);
  if (hadFocus) card.focus({ preventScroll: true });
}

async function work(app: App, busy: string, task: () => Promise<void>): Promise<void> {
  if (app.busy || app.fault) return;
  Object.assign(app, { busy, failure: undefined, note: undefined });
  drawApp(app);
  try {
    await task();
  } catch (error) {
    Object.assign(app, { review: undefined, failure: messageOf(error) });
  }
  Object.assign(app, { busy: undefined, workedAt: performance.now() });
  drawApp(app);
}

function check(app: App): Promise<void> {
  return work(app, "Checking…", async () => {
    app.review = await ask("POST api/check", { app: app.name });
    app.checkedAt = Date.now();
  });
}

function accept(app: App, change?: number): Promise<void> {
  return work(app, "Locking…", async () => {
    const before = app.review!.changes.length;
    app.review = await ask("POST api/accept", { app: app.name, review: app.review!.id, change });
    app.note = `Locked ${plural(before - app.review.changes.length, "tool")}. Running gateways pick the new lock up.`;
  });
}

function newApp(name: string): App {
  const card = el("article.card.drift", { tabindex: -1, "aria-label": name });
  return { name, card: byId("drift-apps").appendChild(card), drifted: [], unlocked: 0, checkedAt: 0, workedAt: 0 };
}

function draw(overview: AppDrift[], askedAt: number): void {
  for (const [name, { card }] of apps) {
    if (overview.some((app) => app.name === name)) continue;
    card.remove();
    apps.delete(name);
  }
  const driftedFirst = overview.toSorted((a, b) => b.drifted.length - a.drifted.length);
  for (const { name, fault, drifted, unlocked, reviews } of driftedFirst) {
    if (!apps.has(name)) apps.set(name, newApp(name));
    const app = apps.get(name)!;
    // An answer to a question from before the app's last check knows nothing of that check.
    if (app.busy || app.workedAt > askedAt) continue;
    // A review that is being read stays as it is for as long as it can be accepted.
    if (app.review && reviews.includes(app.review.id) && (app.review.changes.length > 0 || drifted.length === 0)) {
      continue;
    }
    Object.assign(app, { fault, drifted, unlocked, review: undefined, note: undefined });
    drawApp(app);
    if (drifted.length > 0 && !app.failure) check(app);
  }
  byId("no-apps").hidden = apps.size > 0;
}

const askApps = loader("GET api/drift", draw);

export function load(): Promise<void> {
  return askApps({});
}

export function stamp(pulse: Pulse): unknown {
  return pulse.files;
}

byId("check-all").addEventListener("click", () => apps.forEach(check));
