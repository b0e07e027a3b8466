// The Catalog tab: the choice of session, and the heads of the three columns.
import type { CatalogData, Pulse, SharedTier, ShownSession } from "../routes.ts";
import { ask, type Asked } from "./api.ts";
import { byId, type Child, el, fill, plural, sentence } from "./dom.ts";
import { drawLanes } from "./lanes.ts";

/** What the user has chosen. Until then the files decide. */
const choice: Asked<"GET api/catalog"> = { session: sessionStorage.getItem("session") ?? undefined };
const search = byId<HTMLInputElement>("tool-search");
const policyFilter = byId<HTMLInputElement>("policy-filter");
let data: CatalogData;
let isCatalogDue = true;
let asked = 0;
const seen = new Set<string>();

function sessionCard({ id, name, subject, listed }: ShownSession, tierSize: number): Child {
  const radio = el("input", { type: "radio", name: "session", value: id, "aria-label": name });
  radio.checked = id === data.session.id;
  const traits = [
    subject.user !== name && subject.user,
    subject.type,
    subject.agency !== "interactive" && subject.agency,
    subject.attestation !== "none" && subject.attestation,
  ];
  const share = el("span.share");
  share.style.setProperty("--share", `${tierSize && 100 * listed / tierSize}%`);
  return el(
    "label.session",
    {},
    radio,
    el("strong", {}, name),
    el("span.listed", {}, `lists ${listed.toLocaleString("en")}`),
    el("span.soft.traits", {}, traits.filter(Boolean).join(" · ")),
    share,
  );
}

function rolesText(roles: readonly string[]): string {
  return roles.join(" + ") || "no role";
}

function tierCard({ roles, size, sessions }: SharedTier): Child {
  return el(
    "div.tier",
    {},
    el("p", {}, el("strong", {}, rolesText(roles)), el("span.soft", {}, `one Tier 1 of ${plural(size, "tool")}`)),
    el("div", {}, sessions.map((session) => sessionCard(session, size))),
  );
}

function stage(count: number, title: string, whose: string, note: string): Child {
  return el(
    "div.stage",
    { role: "columnheader" },
    el("span.total", {}, count.toLocaleString("en")),
    el("strong", {}, title, whose && el("span.whose", {}, ` · ${whose}`)),
    el("span.soft", {}, note),
  );
}

function drawStages(): void {
  const lanes = data.apps.flatMap((app) => app.lanes);
  const reaching = (column: number): number => lanes.filter(({ reach }) => reach >= column).length;
  const { roles, sessions } = data.tiers.find((tier) => tier.sessions.some(({ id }) => id === data.session.id))!;
  const { searches, tools, size, advice } = data.list;
  const sharing = sessions.length > 1 ? `shared by ${sessions.length} sessions` : "bound by role";
  fill(
    byId("stages"),
    stage(reaching(1), "Candidates", "", "allowed by the guardfiles"),
    stage(reaching(2), "Tier 1", rolesText(roles), sharing),
    searches
      ? stage(reaching(3), "Searchable", data.session.name, `${plural(tools, "tool")} listed, ${size}`)
      : stage(reaching(3), "tools/list", data.session.name, `after the rules, ${size}`),
  );
  byId("advice").textContent = advice ? `This list is large. ${sentence(advice)}.` : "";
}

function draw(answer: CatalogData | null): void {
  byId("no-catalog").hidden = Boolean(answer);
  byId("catalog-body").hidden = !answer;
  if (!answer) return;
  data = answer;
  const hadFocus = byId("tiers").contains(document.activeElement);
  fill(byId("tiers"), data.tiers.map(tierCard));
  if (hadFocus) byId("tiers").querySelector<HTMLElement>(":checked")?.focus({ preventScroll: true });
  const { shown, inFile } = data.policyFilter;
  policyFilter.checked = shown;
  byId("preview").textContent = shown === inFile ? "" : `Preview: the file has it ${inFile ? "on" : "off"}`;
  drawStages();
}

/** The rows are drawn together with their ranking, so that they do not change places a moment later. */
async function loadRows(needsCatalog: boolean): Promise<void> {
  const own = ++asked;
  const query = search.value.trim();
  isCatalogDue ||= needsCatalog;
  const [answer, ranked] = await Promise.all([
    isCatalogDue ? ask("GET api/catalog", choice) : undefined,
    // Names can be searched without the server.
    query ? ask("GET api/find", { ...choice, query }).catch(() => []) : [],
  ]);
  if (own !== asked) return;
  isCatalogDue = false;
  if (answer !== undefined) draw(answer);
  if (data) drawLanes(data, query, ranked);
}

export function load(): Promise<void> {
  return loadRows(true);
}

/** Replicas take turns to answer, each with a version of its own, so only a new one counts. */
export function stamp(pulse: Pulse): unknown {
  return seen.add(`${pulse.files} ${pulse.viewer.kind}`).size;
}

byId("tiers").addEventListener("change", ({ target }) => {
  choice.session = (target as HTMLInputElement).value;
  sessionStorage.setItem("session", choice.session);
  load();
});
policyFilter.addEventListener("change", () => {
  const { checked } = policyFilter;
  choice["policy-filter"] = checked === data.policyFilter.inFile ? undefined : checked;
  load();
});
search.value = sessionStorage.getItem("search") ?? "";
search.addEventListener("input", () => {
  sessionStorage.setItem("search", search.value);
  loadRows(false);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || byId("catalog").hidden || event.target === search) return;
  event.preventDefault();
  search.focus();
});
