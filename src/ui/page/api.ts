// Paths are relative, so each request carries the token in the page's address.
import type { Answer, Api, Query } from "../routes.ts";

const GONE = "weir ui is not running at this address. Start it again, and open the address that it prints.";

export type Asked<R extends keyof Api> = Query<R, string | number | boolean>;

export async function ask<R extends keyof Api>(route: R, query: Asked<R>): Promise<Answer<R>> {
  const [method, path] = route.split(" ");
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  // Under the page's no-referrer policy, a browser may send a POST's Origin as "null".
  const response = await fetch(`${path}?${search}`, { method, referrerPolicy: "strict-origin" }).catch(() => undefined);
  if (!response || response.status === 401) throw new Error(GONE);
  if (!response.ok) throw new Error((await response.text()).replace(/^weir: /, "").trim());
  return response.json();
}

/** Gives a function that asks `route` and draws the answer, unless a later question has overtaken it. */
export function loader<R extends keyof Api>(
  route: R,
  draw: (answer: Answer<R>, askedAt: number) => void,
): (query: Asked<R>) => Promise<void> {
  let latest = 0;
  return async (query) => {
    const [own, askedAt] = [++latest, performance.now()];
    const answer = await ask(route, query);
    if (own === latest) draw(answer, askedAt);
  };
}

export function messageOf(error: unknown): string {
  return (error as Error).message;
}
