import type { CatalogOptions } from "../config/types.ts";
import type { Tool } from "../contract/tool.ts";
import type { RuleFinder } from "../policy/match.ts";
import type { Entry } from "./entry.ts";
import { PagedList } from "./paged_list.ts";
import type { Tier1 } from "./tier1.ts";
import { buildOverlay, type Overlay } from "./overlay.ts";

/** The tools or the prompts of a Tier 1, under the rules that apply to some subject. */
export class Selection {
  readonly overlay: Overlay;
  /** In byte order of name. */
  readonly list: PagedList<Tool>;

  constructor(readonly tier1: Tier1, findRules: RuleFinder, options: CatalogOptions) {
    const { hidden, swaps } = this.overlay = buildOverlay(tier1, findRules, options);
    const items: Tool[] = [];
    for (const { name, definition } of tier1.bound.values()) {
      if (definition && !hidden.has(name)) items.push(swaps.get(name) ?? definition);
    }
    this.list = new PagedList(items, options.pageSize);
  }

  /** What is behind a wire name, unless it is nonexistent, unbound or hidden. */
  resolve(name: string): Entry | undefined {
    return this.overlay.hidden.has(name) ? undefined : this.tier1.bound.get(name);
  }
}
