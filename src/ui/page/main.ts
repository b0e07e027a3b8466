// The tabs, and the pulse that tells the open one when to load again.
import type { Pulse, TabName } from "../routes.ts";
import { ask, messageOf } from "./api.ts";
import * as approvals from "./approvals.ts";
import * as audit from "./audit.ts";
import { showProblems, showStale } from "./banner.ts";
import * as catalog from "./catalog.ts";
import * as connections from "./connections.ts";
import { byId } from "./dom.ts";
import * as drift from "./drift.ts";
import { IS_TEAM_PAGE, viewer } from "./viewer.ts";

/** A team's gateway has many pages to answer. */
const PULSE_MS = IS_TEAM_PAGE ? 2000 : 700;
const PATIENCE_MS = 2500;
const SILENT = IS_TEAM_PAGE
  ? "The gateway is not answering."
  : "weir ui is not answering. If you suspended it with Ctrl-Z, run fg in its terminal.";

interface Tab {
  load(): Promise<void>;
  /** Differs when it must load again. */
  stamp(pulse: Pulse): unknown;
  enter?(): void;
}

const TABS: Record<TabName, Tab> = { catalog, approvals, connections, drift, audit };
const NAMES = Object.keys(TABS) as TabName[];

/** Undefined until the first pulse has said which tabs the viewer has. */
let open: TabName | undefined;
let loadedStamp: string | undefined;

/** Gives the tab that is open. */
function showViewer(latest: Pulse["viewer"]): TabName {
  Object.assign(viewer, latest);
  for (const name of NAMES) byId(`${name}-tab`).hidden = !viewer.tabs.includes(name);
  document.body.dataset.viewer = viewer.kind;
  byId("user").textContent = viewer.user ?? "";
  return open && viewer.tabs.includes(open) ? open : showTab(location.hash.slice(2));
}

async function beat(): Promise<void> {
  let problems: string[] = [];
  const silence = setTimeout(() => showStale(SILENT), PATIENCE_MS);
  try {
    const pulse = await ask("GET api/pulse", {});
    problems = pulse.problems;
    const name = showViewer(pulse.viewer);
    byId("pending-count").textContent = String(pulse.pending.length || "");
    byId("drifted-count").textContent = String(pulse.drifted || "");
    document.title = pulse.pending.length > 0 ? `(${pulse.pending.length}) weir` : "weir";
    const stamp = `${name} ${TABS[name].stamp(pulse)}`;
    if (stamp !== loadedStamp) await TABS[name].load();
    loadedStamp = stamp;
    showProblems(problems);
  } catch (error) {
    loadedStamp = undefined;
    showStale(messageOf(error), problems);
  }
  clearTimeout(silence);
}

function showTab(asked: string): TabName {
  const name = open = viewer.tabs.find((each) => each === asked) ?? NAMES[0];
  loadedStamp = undefined;
  for (const each of NAMES) {
    byId(each).hidden = each !== name;
    Object.assign(byId(`${each}-tab`), { ariaSelected: String(each === name), tabIndex: each === name ? 0 : -1 });
  }
  history.replaceState(null, "", `#/${name}`);
  TABS[name].enter?.();
  return name;
}

function openTab(name: string): void {
  if (open) showTab(name);
  else history.replaceState(null, "", `#/${name}`);
  beat();
}

for (const name of NAMES) {
  byId(`${name}-tab`).addEventListener("click", () => openTab(name));
  byId(`${name}-tab`).addEventListener("keydown", (event) => {
    const index = viewer.tabs.indexOf(name);
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    openTab(viewer.tabs.at(to % viewer.tabs.length)!);
    byId(`${open}-tab`).focus();
  });
}

byId("sign-out").addEventListener("click", async () => {
  await ask("POST api/sign-out", {});
  location.replace("signed-out");
});

const { style } = document.documentElement;
style.colorScheme = sessionStorage.getItem("look") ?? "";
byId("look").addEventListener("click", () => {
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  sessionStorage.setItem("look", style.colorScheme);
});

// A load that a control started has failed. The next pulse tries again, and says why.
addEventListener("unhandledrejection", () => {
  loadedStamp = undefined;
});
addEventListener("hashchange", () => openTab(location.hash.slice(2)));
document.addEventListener("visibilitychange", beat);

await beat();
// A beat that gets no answer is not repeated, since a suspended server would collect them all.
while (true) {
  await new Promise((wake) => setTimeout(wake, PULSE_MS));
  await beat();
}
