// One section of a review: what changed in one item, or in many tools alike.
import type { ChangeSection, ReviewSection, ShownField } from "../routes.ts";
import { button, type ButtonState, type Child, el, marked, plural, sentence } from "./dom.ts";
import { diffWords, type WordRun } from "./word_diff.ts";

export function isWaiting(section: ReviewSection): section is ChangeSection & { index: number } {
  return section.section === "change" && section.index !== undefined;
}

/** What a section's button accepts. That of a shared change takes the tools that have no other. */
export function acceptedBy(section: ReviewSection, all: ReviewSection[]): number[] {
  if (section.section === "change") return isWaiting(section) && section.acceptable ? [section.index] : [];
  const names = new Set(section.names);
  return all.filter(isWaiting)
    .filter(({ tool, fields, sharedPaths }) => names.has(tool) && fields.length === 0 && sharedPaths.length === 1)
    .map(({ index }) => index);
}

/** A label other than a tool's starts with its kind, as in `prompt review`. */
export function countOf(labels: string[]): string {
  return plural(labels.length, labels.some((label) => /^instructions$| /.test(label)) ? "change" : "tool");
}

function side(tag: "del" | "ins", label: string, runs: WordRun[]): Child {
  const words = runs.map(({ text, changed }) => changed ? el(tag, {}, marked(text)) : marked(text));
  const value = runs.length > 0 ? el("pre", {}, words) : el("i.soft", {}, "no such field");
  return el(`div.side.${label}`, {}, el("span", {}, label), value);
}

function fieldDiff({ path, locked = "", live = "" }: ShownField, kind: string): Child {
  const [before, after] = diffWords(locked, live);
  // Of what was never locked, every field is new.
  const lockedSide = (locked || kind === "changed") && side("del", "locked", before);
  return el("div.field", {}, el("code", {}, marked(path)), lockedSide, side("ins", "live", after));
}

function concernTag(concern: string | undefined): Child {
  return concern && el("span.tag.wait", {}, concern);
}

export function sectionElement(
  section: ReviewSection,
  indexes: string,
  accept: () => void,
  state: ButtonState,
): HTMLElement {
  if (section.section === "shared") {
    const { names, concern, field } = section;
    const count = indexes.split(",").length;
    const label = count === names.length ? `Accept these ${count}` : `Accept ${count} with only this`;
    return el(
      "section.change.shared",
      {},
      el(
        "header",
        {},
        el("h4", {}, `${plural(names.length, "tool")} share this change`),
        concernTag(concern),
        el("span.grow"),
        el("div.actions", {}, indexes && button("button", label, accept, state)),
      ),
      fieldDiff(field, "changed"),
      el("p.note", {}, el("code", {}, marked(names.join(", ")))),
    );
  }
  const { tool, kind, cause, acceptable, fields, concerns, sharedPaths, index } = section;
  const action = index === undefined
    ? el("span.tag.go", {}, "Accepted")
    : acceptable && button("button", "Accept", accept, { ...state, name: `Accept ${tool}` });
  const shared = `${fields.length > 0 ? "also" : "only"} the shared change to ${sharedPaths.join(", ")}`;
  const note = sharedPaths.length > 0 ? shared : acceptable ? cause : `${cause}, and has to settle on one`;
  return el(
    "section.change",
    {},
    el(
      "header",
      {},
      el("h4", {}, marked(tool)),
      el(kind === "unlocked" ? "span.tag.plain" : "span.tag.stop", {}, kind),
      concerns.map(concernTag),
      el("span.soft.grow", {}, marked(sentence(note))),
      el("div.actions", {}, action),
    ),
    fields.map((field) => fieldDiff(field, kind)),
  );
}
