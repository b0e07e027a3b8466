const MAX_COOKIES = 50;

/**
 * The cookies of one session with one origin, by which a load balancer may route it. Every request goes to that origin
 * for the same purpose, so domains and paths do not matter.
 */
export class CookieJar {
  #cookies = new Map<string, { value: string; expiresAt: number }>();

  store(setCookie: string, now: number): void {
    const [, name, value] = /^\s*([^=;\s]+)\s*=\s*([^;]*)/.exec(setCookie) ?? [];
    if (!name) return;
    const maxAge = /;\s*max-age\s*=\s*(-?\d+)/i.exec(setCookie)?.[1];
    const expires = Date.parse(/;\s*expires\s*=([^;]+)/i.exec(setCookie)?.[1] ?? "");
    const expiresAt = maxAge ? now + Number(maxAge) * 1000 : Number.isNaN(expires) ? Infinity : expires;
    this.#cookies.delete(name);
    this.#cookies.set(name, { value: value.trim(), expiresAt });
    if (this.#cookies.size > MAX_COOKIES) this.#cookies.delete(this.#cookies.keys().next().value!);
  }

  /** The Cookie header, empty if there is none. `own` is the guardfile's, whose cookies win. */
  header(now: number, own = ""): string {
    const pairs = own ? own.split(/;\s*/) : [];
    for (const [name, { value, expiresAt }] of this.#cookies) {
      if (expiresAt > now && !pairs.some((pair) => pair.startsWith(`${name}=`))) pairs.push(`${name}=${value}`);
    }
    return pairs.join("; ");
  }
}
