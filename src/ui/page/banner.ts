// What is wrong, fixed to the top of the window.
import { byId, type Child, el, fill, time } from "./dom.ts";

let answeredAt: number | undefined;
let shown = "";

function show(problems: string[], isStale: boolean): void {
  // Drawn again, an alert would be read aloud again.
  const key = JSON.stringify([problems, isStale]);
  if (key === shown) return;
  shown = key;
  const age: Child = isStale && answeredAt !== undefined &&
    [" What the page shows is from ", time(answeredAt), ", and may be out of date."];
  fill(byId("problems"), problems.map((problem, index) => el("p.problem", {}, problem, index === 0 && age)));
  document.body.classList.toggle("stale", isStale);
}

/** The page is up to date, and these are the problems of the files or the store. */
export function showProblems(problems: string[]): void {
  answeredAt = Date.now();
  show(problems, false);
}

/** The page cannot be brought up to date. */
export function showStale(cause: string, others: string[] = []): void {
  show([...new Set([cause.replace(/(?<![.?])$/, "."), ...others.filter((other) => other !== cause)])], true);
}

// Whatever else sticks to the top does so below the banner.
new ResizeObserver(([{ contentRect }]) => {
  document.documentElement.style.setProperty("--banner", `${contentRect.height}px`);
}).observe(byId("problems"));
