import { messageOf } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { log } from "../../base/log.ts";
import type { Config } from "../../config/types.ts";
import { resolveValue } from "../../guardfile/providers.ts";

/** How soon a rotated token file is picked up. */
const REFRESH_MS = 1000;

/** Tells which session a bearer token selects. It looks up hashes, so timing says nothing about a token. */
export class Bearers {
  #byHash = new Map<string, string | undefined>();
  #built: { from: Config; at: number } | undefined;
  #reported = new Set<string>();

  constructor(private readonly current: () => Config) {}

  /** How many sessions can be reached. */
  get size(): number {
    return [...this.#table().values()].filter(Boolean).length;
  }

  sessionOf(token: string): string | undefined {
    return this.#table().get(hashOf(token));
  }

  #table(): Map<string, string | undefined> {
    const config = this.current();
    if (this.#built?.from === config && Date.now() - this.#built.at < REFRESH_MS) return this.#byHash;
    this.#built = { from: config, at: Date.now() };
    this.#byHash = new Map();
    for (const { name, token } of config.sessions.values()) {
      try {
        const hash = token && hashOf(resolveValue(token));
        if (!hash) continue;
        const isShared = this.#byHash.has(hash);
        this.#byHash.set(hash, isShared ? undefined : name);
        if (isShared) this.#report(name, "another session has the same token, so neither gets it; give each its own");
      } catch (error) {
        this.#report(name, messageOf(error));
      }
    }
    return this.#byHash;
  }

  #report(session: string, problem: string): void {
    const line = `session ${session} cannot be reached over HTTP: ${problem}`;
    if (!this.#reported.has(line)) log(line);
    this.#reported.add(line);
  }
}
