// The Audit tab: the newest rows, and whether their chain holds.
import type { AuditPage, Pulse, ShownChain, ShownRow } from "../routes.ts";
import { loader } from "./api.ts";
import { byId, el, fill, marked, plural, sentence, time } from "./dom.ts";

const DECISIONS: Record<string, string[]> = {
  go: ["allowed", "approved", "used", "reverted"],
  wait: ["requested", "pending", "unjustified", "throttled"],
  stop: ["denied", "hidden", "unbound", "unknown", "withheld", "invalid", "drifted"],
  plain: ["unavailable", "changed", "vanished", "appeared", "duplicated", "unlocked", "pruned"],
};
const DETAILS = ["at", "session", "app", "rule", "ref", "reason", "args", "hash"] as const;

const form = byId<HTMLFormElement>("audit-filter");

let pages = 1;
/** By content, so that a row stays open while new ones arrive above it. */
let drawn = new Map<string, HTMLElement>();

function toneOf(decision: string): string {
  return Object.keys(DECISIONS).find((tone) => DECISIONS[tone].includes(decision)) ?? "plain";
}

function rowElement(row: ShownRow): HTMLElement {
  const { seq, at, event, decision, user, tool, reason, args } = row;
  const summary = el(
    "summary",
    {},
    el("span.soft", {}, `#${seq}`),
    time(at),
    el("span.soft", {}, event),
    el(`span.tag.${toneOf(decision)}`, {}, decision),
    el("span", {}, user),
    el("code", {}, marked(tool ?? "")),
    el("span.soft.why", {}, marked((reason ?? args ?? "").slice(0, 300))),
  );
  const details = el("details", {}, summary);
  details.addEventListener("toggle", () => {
    const fields = DETAILS.filter((name) => row[name])
      .map((name) => [el("dt", {}, name), el("dd", {}, el("pre", {}, marked(row[name]!)))]);
    details.append(el("dl.arguments", {}, fields));
  }, { once: true });
  return details;
}

function draw({ rows, more }: AuditPage): void {
  const focused = document.activeElement as HTMLElement;
  const keys = rows.map((row) => JSON.stringify(row));
  drawn = new Map(keys.map((key, index) => [key, drawn.get(key) ?? rowElement(rows[index])]));
  fill(byId("audit-rows"), [...drawn.values()]);
  if (byId("audit-rows").contains(focused)) focused.focus({ preventScroll: true });
  byId("no-rows").hidden = rows.length > 0;
  byId("older").hidden = !more;
}

function drawChain(chain: ShownChain): void {
  if (!chain.ok) {
    return fill(byId("chain"), el("span.tag.stop", {}, "Chain broken"), el("span", {}, `${sentence(chain.problem)}.`));
  }
  const { rows, head } = chain;
  if (rows === 0) return fill(byId("chain"), el("span.tag.plain", {}, "No rows to verify"));
  fill(
    byId("chain"),
    el("span.tag.go", {}, "Chain intact"),
    el("span", {}, `${plural(rows, "row")} verified at `, time(Date.now())),
    el("code.soft", {}, `head ${head.hash}`),
  );
}

const askRows = loader("GET api/audit", draw);
const askChain = loader("GET api/chain", drawChain);

export function load(): Promise<void> {
  return askRows({ ...Object.fromEntries(new FormData(form)), pages });
}

export function stamp(pulse: Pulse): unknown {
  return pulse.lastRow;
}

/** Verifying reads the whole log, so it is not repeated for each new row. */
export function enter(): void {
  fill(byId("chain"), el("span.soft", {}, "Verifying the chain…"));
  askChain({}).catch((error) => fill(byId("chain"), el("span.tag.plain", {}, "Not verified"), sentence(error.message)));
}

form.decision.append(...Object.values(DECISIONS).flat().sort().map((name) => el("option", {}, name)));
form.addEventListener("input", () => {
  pages = 1;
  load();
});
byId("older").addEventListener("click", () => {
  pages++;
  load();
});
byId("verify").addEventListener("click", enter);
