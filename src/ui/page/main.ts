// The tabs, and the pulse that tells the open one when to load again.
import type { Pulse } from "../routes.ts";
import { ask, messageOf } from "./api.ts";
import * as approvals from "./approvals.ts";
import * as audit from "./audit.ts";
import { showProblems, showStale } from "./banner.ts";
import * as catalog from "./catalog.ts";
import { byId } from "./dom.ts";
import * as drift from "./drift.ts";

const PULSE_MS = 700;
const PATIENCE_MS = 2500;
const SILENT = "weir ui is not answering. If you suspended it with Ctrl-Z, run fg in its terminal.";

interface Tab {
  load(): Promise<void>;
  /** Differs when it must load again. */
  stamp(pulse: Pulse): unknown;
  enter?(): void;
}

const TABS: Record<string, Tab> = { catalog, approvals, drift, audit };
const NAMES = Object.keys(TABS);

let open: string;
let loadedStamp: string | undefined;

async function beat(): Promise<void> {
  const name = open;
  let problems: string[] = [];
  const silence = setTimeout(() => showStale(SILENT), PATIENCE_MS);
  try {
    const pulse = await ask("GET api/pulse", {});
    problems = pulse.problems;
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

function openTab(name: string): void {
  open = NAMES.includes(name) ? name : NAMES[0];
  loadedStamp = undefined;
  for (const each of NAMES) {
    byId(each).hidden = each !== open;
    Object.assign(byId(`${each}-tab`), { ariaSelected: String(each === open), tabIndex: each === open ? 0 : -1 });
  }
  history.replaceState(null, "", `#/${open}`);
  TABS[open].enter?.();
  beat();
}

for (const [index, name] of NAMES.entries()) {
  byId(`${name}-tab`).addEventListener("click", () => openTab(name));
  byId(`${name}-tab`).addEventListener("keydown", (event) => {
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    openTab(NAMES.at(to % NAMES.length)!);
    byId(`${open}-tab`).focus();
  });
}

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

openTab(location.hash.slice(2));
// A beat that gets no answer is not repeated, since a suspended server would collect them all.
while (true) {
  await new Promise((wake) => setTimeout(wake, PULSE_MS));
  await beat();
}
