import { log } from "../base/log.ts";
import { buildInventory } from "../catalog/inventory.ts";
import { MERGED } from "../catalog/layout.ts";
import { unmatchedRules } from "../config/rule_reach.ts";
import type { Coordinator } from "./coordinator.ts";

/** Gives a function that logs each deny or approve rule that guards nothing, once for as long as that lasts. */
export function announcerOfUnmatchedRules(gateway: Coordinator): () => void {
  let announced = new Set<string>();
  return () => {
    const { setup, layout } = gateway;
    if (setup.config.rules.length === 0) return;
    const inventory = layout === MERGED ? gateway.catalog.inventory : buildInventory(setup, MERGED);
    const messages = new Set(unmatchedRules(setup, inventory).map(({ message }) => message));
    for (const message of messages.difference(announced)) log(`warning: ${message}`);
    announced = messages;
  };
}
