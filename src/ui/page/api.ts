// Paths are relative, so each request carries the token in the page's address.

const GONE = "weir ui is not running at this address. Start it again, and open the address that it prints.";

async function send(method, path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  // Under the page's no-referrer policy, a browser may send a POST's Origin as "null".
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, { method, referrerPolicy: "strict-origin" })
    .catch(() => undefined);
  if (!response || response.status === 401) throw new Error(GONE);
  if (!response.ok) throw new Error((await response.text()).replace(/^weir: /, "").trim());
  return response.json();
}

export function get(path, query = {}) {
  return send("GET", path, query);
}

export function post(path, query) {
  return send("POST", path, query);
}

/** Gives a function that asks `path` and draws the answer, unless a later question has overtaken it. */
export function loader(path, draw) {
  let latest = 0;
  return async (query) => {
    const [own, askedAt] = [++latest, performance.now()];
    const answer = await get(path, query);
    if (own === latest) draw(answer, askedAt);
  };
}
