// The Audit tab: the rows that fit the filter, newest first.
import type { AuditPage, Pulse, ShownRow } from "../routes.ts";
import { ask, type Asked } from "./api.ts";
import { rowElement } from "./audit_row.ts";
import { chainBreak, type ChainListener, doubt, verifyIfDue } from "./chain.ts";
import { byId, el, keepDrawn, plural } from "./dom.ts";

/** So many rows above the break are shown with it. */
const ROWS_ABOVE_BREAK = 5;
const PAGE_ROWS = 100;
/** When more than this have piled up above a row that is being read, the list stops following the log. */
const MAX_NEW_ROWS = 1000;

const form = byId<HTMLFormElement>("audit-filter");
const list = byId("audit-rows");

let total = 0;
let lastRow = 0;
/** What the user has asked for: rows below one number, down to another, and so many more. */
let span: { below?: number; oldest?: number; extra?: number } = {};
let asked = 0;

function filter(): Asked<"GET api/audit"> {
  const typed = Object.fromEntries(new FormData(form)) as Record<string, string>;
  const instant = (text: string): number | undefined => new Date(text).getTime() || undefined;
  // The row that breaks the chain may be an outcome's.
  return { ...typed, since: instant(typed.since), before: instant(typed.before), results: chainBreak() && true };
}

function drawnRows(): HTMLDetailsElement[] {
  return [...list.children] as HTMLDetailsElement[];
}

function seqOf(element: HTMLElement | undefined): number | undefined {
  return element && Number(element.dataset.seq);
}

/** The row that the reader is looking at: an open one in view, or else the first in view once they have scrolled. */
function rowBeingRead(): HTMLDetailsElement | undefined {
  const inView = drawnRows().filter((row) => {
    const { top, bottom } = row.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  return inView.find(({ open }) => open) ?? (list.getBoundingClientRect().top < 0 ? inView[0] : undefined);
}

function offerChoices({ decisions }: AuditPage): void {
  const choices = { event: Object.keys(decisions), decision: [...new Set(Object.values(decisions).flat())].sort() };
  for (const [name, words] of Object.entries(choices)) {
    const select = form.elements.namedItem(name) as HTMLSelectElement;
    if (select.length === 1) select.append(...words.map((word) => el("option", {}, word)));
  }
}

function draw(rows: ShownRow[], more: boolean): void {
  const anchor = rowBeingRead();
  const top = anchor?.getBoundingClientRect().top;
  const open = new Set(drawnRows().filter(({ open }) => open).map(seqOf));
  const broken = chainBreak();
  keepDrawn(
    list,
    rows.map((row) => {
      const cause = broken && (row.outcome?.seq ?? row.seq) >= broken.seq ? broken : undefined;
      return [[row, cause], () => Object.assign(rowElement(row, cause), { open: open.has(row.seq) })];
    }),
  );
  const all = plural(total, "row");
  byId("row-count").textContent = rows.length < total ? `${rows.length.toLocaleString("en")} of ${all}` : all;
  byId("folded").hidden = rows.some(({ event }) => event === "result") || !rows.some(({ outcome }) => outcome);
  byId("audit-heads").hidden = rows.length === 0;
  byId("no-rows").hidden = rows.length > 0;
  byId("older").hidden = !more;
  byId("newest").hidden = span.below === undefined;
  const after = anchor && list.querySelector(`[data-seq="${seqOf(anchor)}"]`);
  if (after) scrollBy(0, after.getBoundingClientRect().top - top!);
}

/** Asks for all that is to be shown anew, so that no row on the screen is older than the last answer. */
async function loadRows(): Promise<void> {
  const own = ++asked;
  const drawn = drawnRows();
  const read = rowBeingRead() ?? drawn.find(({ open }) => open);
  const { extra = 0, oldest = read ? seqOf(drawn.at(-1))! : Infinity } = span;
  if (
    oldest < Infinity && drawn.length > 0 && Math.max(lastRow - seqOf(drawn[0])!, drawn.indexOf(read!)) > MAX_NEW_ROWS
  ) {
    span.below ??= seqOf(drawn[0])! + 1;
  }
  const kept = (rows: ShownRow[]): number => rows.findLastIndex(({ seq }) => seq >= oldest) + 1;
  const pages = oldest === Infinity ? 1 : Math.ceil((drawn.length + extra + 1) / PAGE_ROWS);
  let page = await ask("GET api/audit", { ...filter(), below: span.below, pages });
  const { rows } = page;
  while (own === asked && page.more && rows.length < kept(rows) + Math.max(extra, 1)) {
    page = await ask("GET api/audit", { ...filter(), below: rows.at(-1)!.seq, pages });
    rows.push(...page.rows);
  }
  if (own !== asked) return;
  const shown = rows.slice(0, Math.max(PAGE_ROWS, kept(rows) + extra));
  if (extra > 0) span = { below: span.below, oldest: shown.at(-1)?.seq };
  // Rows do not leave a log that is left alone.
  if (page.total < total) doubt(listener);
  total = page.total;
  offerChoices(page);
  draw(shown, page.more || shown.length < rows.length);
}

function startOver(below?: number): Promise<void> {
  [span, total] = [{ below }, 0];
  list.replaceChildren();
  return loadRows();
}

const listener: ChainListener = {
  changed(): void {
    total = 0;
    loadRows();
  },
  showRow(seq): void {
    form.reset();
    startOver(seq + 1 + ROWS_ABOVE_BREAK);
  },
};

export function load(): Promise<void> {
  return loadRows();
}

export function stamp(pulse: Pulse): unknown {
  if ((pulse.lastRow ?? 0) < lastRow) doubt(listener);
  else verifyIfDue(listener);
  lastRow = pulse.lastRow ?? 0;
  return [pulse.lastRow, pulse.lastHash];
}

export function enter(): void {
  doubt(listener);
}

form.addEventListener("input", () => startOver());
byId("newest").addEventListener("click", () => startOver());
byId("older").addEventListener("click", () => {
  span = { below: span.below, oldest: seqOf(drawnRows().at(-1)), extra: PAGE_ROWS };
  loadRows();
});
byId("verify").addEventListener("click", enter);
