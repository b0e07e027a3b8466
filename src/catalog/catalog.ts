import { compareText } from "../base/text.ts";
import type { Setup } from "../config/setup.ts";
import { appliesTo } from "../policy/match.ts";
import type { Subject } from "../policy/types.ts";
import type { ServerIdentity } from "../wire/eras.ts";
import type { Entry } from "./entry.ts";
import { buildInventory } from "./inventory.ts";
import { type Layout, MERGED } from "./layout.ts";
import { buildTier1, type Tier1 } from "./tier1.ts";
import { Selection, subjectKey, View } from "./view.ts";

/** Both tiers of one state of the files. It does no I/O, and any change makes a new one. */
export class Catalog {
  readonly inventory: readonly Entry[];
  #tiers = new Map<string, Tier1>();
  #selections = new Map<string, Selection>();
  #views = new Map<string, View>();
  #byPrincipal = new WeakMap<object, View>();

  constructor(readonly setup: Setup, readonly layout: Layout = MERGED) {
    this.inventory = buildInventory(setup, layout);
  }

  tier1Of(roles: readonly string[]): Tier1 {
    const set = [...new Set(roles)].sort();
    return this.#tiers.getOrInsertComputed(
      JSON.stringify(set),
      () => buildTier1(this.inventory, set.flatMap((role) => this.setup.config.roles.get(role) ?? [])),
    );
  }

  viewOf(subject: Subject): View {
    return this.#views.getOrInsertComputed(subjectKey(subject), () => new View(subject, this.#selectionFor(subject)));
  }

  /** Like {@link viewOf}, and quick enough for every call. A principal that has no subject any more gets nothing. */
  viewFor(principal: { id: string; subject: Subject | undefined }): View {
    return this.#byPrincipal.getOrInsertComputed(principal, () => {
      const { id: user, subject } = principal;
      if (subject) return this.viewOf(subject);
      const nobody = { user, roles: [], type: "agent", agency: "autonomous", attestation: "none" } as const;
      return new View(nobody, new Selection({ bound: new Map() }, [], this.setup.config.catalog));
    });
  }

  /** Only apps of which the view has something add their instructions. */
  identityFor(view: View): ServerIdentity {
    const seen = new Set<string | null>();
    for (const { name, app } of view.tier1.bound.values()) if (!seen.has(app) && view.resolve(name)) seen.add(app);
    const apps = this.setup.apps.filter(({ config }) => config.enabled && seen.has(config.name));
    return this.layout.identity(this.setup, apps.sort((a, b) => compareText(a.config.name, b.config.name)));
  }

  /** Any tool by wire name, whoever may see it. */
  find(name: string): Entry | undefined {
    return this.inventory.find((entry) => entry.name === name);
  }

  #selectionFor(subject: Subject): Selection {
    const { rules, catalog } = this.setup.config;
    const applies = rules.map((rule) => appliesTo(rule, subject));
    return this.#selections.getOrInsertComputed(
      JSON.stringify([subject.roles.toSorted(), applies]),
      () => new Selection(this.tier1Of(subject.roles), rules.filter((_, index) => applies[index]), catalog),
    );
  }
}
