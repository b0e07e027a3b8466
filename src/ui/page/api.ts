// Paths are relative, so each request carries the token in the page's address.
import type { Api, ApiAnswer, Query } from "../routes.ts";
import { IS_TEAM_PAGE } from "./viewer.ts";

const GONE = IS_TEAM_PAGE
  ? "The gateway cannot be reached."
  : "weir ui is not running at this address. Start it again, and open the address that it prints.";
const NOT_ADMITTED = IS_TEAM_PAGE
  ? "You are no longer signed in. Reload the page to sign in again."
  : "weir ui was restarted, and has a new address. Open the one that it printed.";

/** Nothing is known of what became of the request. */
export class NoAnswer extends Error {}

export type Asked<R extends keyof Api> = Query<R, string | number | boolean>;

export async function ask<R extends keyof Api>(route: R, query: Asked<R>): Promise<ApiAnswer<R>> {
  const [method, path] = route.split(" ");
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  // Under the page's no-referrer policy, a browser may send a POST's Origin as "null".
  const sent = method === "GET"
    ? fetch(`${path}?${search}`)
    : fetch(path, { method, body: search, referrerPolicy: "strict-origin" });
  const response = await sent.catch(() => undefined);
  // A proxy answers so for a gateway that is away.
  if (!response || response.status === 502 || response.status === 504) throw new NoAnswer(GONE);
  if (response.status === 401) throw new NoAnswer(NOT_ADMITTED);
  if (!response.ok) throw new Error((await response.text()).replace(/^weir: /, "").trim());
  return response.json();
}

/**
 * Gives a function that asks `route` and draws the answer, unless the answer to a later question is already drawn. Its
 * `settled` runs before that, whether or not there is an answer.
 */
export function loader<R extends keyof Api>(
  route: R,
  draw: (answer: ApiAnswer<R>) => void,
): (query: Asked<R>, settled?: () => void) => Promise<void> {
  let [asked, drawn] = [0, 0];
  return async (query, settled) => {
    const own = ++asked;
    const answer = await ask(route, query).finally(settled);
    if (own < drawn) return;
    drawn = own;
    draw(answer);
  };
}

export function messageOf(error: unknown): string {
  return (error as Error).message;
}
