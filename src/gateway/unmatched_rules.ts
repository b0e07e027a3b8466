import { log } from "../base/log.ts";
import { buildInventory } from "../catalog/inventory.ts";
import { MERGED } from "../catalog/layout.ts";
import { unmatchedRules } from "../config/rule_reach.ts";
import type { Coordinator } from "./coordinator.ts";

/** So that the first look does not delay the first list. */
const FIRST_LOOK_MS = 750;

/** Logs each deny or approve rule that guards nothing, once for as long as that lasts. */
export class UnmatchedRules {
  #announced: Set<string> | undefined;
  #timer: Disposable;

  constructor(private readonly gateway: Coordinator) {
    this.#timer = gateway.clock.after(FIRST_LOOK_MS, () => this.announce());
  }

  announce(): void {
    const { setup, layout, catalog } = this.gateway;
    const inventory = layout === MERGED ? catalog.inventory : buildInventory(setup, MERGED);
    const messages = new Set(unmatchedRules(setup, inventory).map(({ message }) => message));
    for (const message of messages) if (!this.#announced?.has(message)) log(`warning: ${message}`);
    this.#announced = messages;
  }

  [Symbol.dispose](): void {
    this.#timer[Symbol.dispose]();
    if (!this.#announced) this.announce();
  }
}
