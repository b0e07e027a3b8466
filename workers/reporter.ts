import { type Drift, type Expected, hasNewToLock } from "../src/contract/drift.ts";
import type { Resource } from "../src/contract/kinds.ts";
import type { Listing } from "../src/contract/listing.ts";
import { offeredWhenLocked } from "../src/contract/lock.ts";
import type { CheckerEvents } from "./contract_checker.ts";
import type { Outbox } from "./outbox.ts";

/** Tells the supervisor what the checks find. Lists are large, so each goes only when it is of use. */
export class Reporter implements CheckerEvents {
  revision = 0;
  #firstNames: Set<string> | undefined;
  #lastSent: { lateTools: string; resources?: string } = { lateTools: "[]" };

  constructor(private readonly outbox: Outbox) {}

  checked(expected: Expected, listing: Listing, drift: Drift): void {
    // A lock made from an empty list would hold every tool for absent.
    const isEmpty = listing.tools.length === 0 && expected.allowed.length > 0;
    const live = !isEmpty && hasNewToLock(expected, listing) ? JSON.stringify(listing) : undefined;
    this.outbox.post({ type: "checked", revision: this.revision, drift, live });
    const first = this.#firstNames ??= new Set(listing.tools.map(({ name }) => name));
    const known = offeredWhenLocked(expected.lock);
    const late = listing.tools.filter(({ name }) => !first.has(name) || known.size > 0 && !known.has(name));
    if (late.length > 0) this.#send("lateTools", late);
  }

  resources(resources: Resource[] | undefined): void {
    if (resources) this.#send("resources", resources);
  }

  #send(list: "lateTools" | "resources", items: object[]): void {
    const text = JSON.stringify(items);
    if (text !== this.#lastSent[list]) this.outbox.post({ type: "listed", list, text });
    this.#lastSent[list] = text;
  }
}
