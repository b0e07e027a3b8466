import { type Clock, SYSTEM_CLOCK } from "../base/clock.ts";
import { log } from "../base/log.ts";
import { Catalog } from "../catalog/catalog.ts";
import { type Layout, MERGED } from "../catalog/layout.ts";
import type { View } from "../catalog/view.ts";
import type { AppFiles, Setup } from "../config/setup.ts";
import type { Config } from "../config/types.ts";
import type { Store } from "../store/store.ts";
import { InstancePool } from "../upstream/pool.ts";
import { App, type AppContext } from "./app.ts";
import { type Principal, sessionPrincipal } from "./principal.ts";

const COALESCE_MS = 50;
/** Known drift is checked again this long after a list, which therefore never waits for an upstream. */
const DRIFT_RECHECK_MS = 1000;

/** An eager server is started when it is new, or its guardfile names another, and not by any other edit. */
function startsEagerly(before: AppFiles | undefined, now: AppFiles): boolean {
  const eagerEndpoint = (files?: AppFiles): string | false =>
    files?.state === "loaded" && files.config.enabled && files.config.start === "eager" &&
    JSON.stringify(files.guardfile.endpoint);
  return eagerEndpoint(now) !== false && eagerEndpoint(now) !== eagerEndpoint(before);
}

export interface CoordinatorOptions {
  /** Whoever opened it closes it, after the gateway. */
  store: Store;
  /** Default: the system's. */
  clock?: Clock;
  /** Default: one that starts real servers. */
  pool?: InstancePool;
  /** Never write a lock. Default: false. */
  frozen?: boolean;
  /** Default: all apps in one list. */
  layout?: Layout;
}

/** A running gateway: the apps, the catalog that they add up to, and the state that all sessions share. */
export class Coordinator {
  readonly store: Store;
  readonly clock: Clock;
  readonly pool: InstancePool;
  readonly apps = new Map<string, App>();
  readonly frozen: boolean;
  config: Config;
  callsInFlight = 0;
  readonly layout: Layout;
  #catalogs = new Map<Layout, Catalog>();
  #principals = new Map<string, Principal>();
  #listeners = new Set<() => void>();
  #timers: { announce?: Disposable; recheck?: Disposable } = {};

  constructor(setup: Setup, options: CoordinatorOptions) {
    const { store, clock = SYSTEM_CLOCK, pool = new InstancePool({ clock }), frozen = false, layout = MERGED } =
      options;
    this.store = store;
    this.clock = clock;
    this.pool = pool;
    this.frozen = frozen;
    this.layout = layout;
    this.config = setup.config;
    this.apply(setup);
  }

  get setup(): Setup {
    return { config: this.config, apps: [...this.apps.values()].map((app) => app.files) };
  }

  get catalog(): Catalog {
    return this.catalogIn(this.layout);
  }

  catalogIn(layout: Layout): Catalog {
    return this.#catalogs.getOrInsertComputed(layout, () => new Catalog(this.setup, layout));
  }

  /** Puts a new state of the files in force. */
  apply({ config, apps }: Setup): void {
    this.config = config;
    for (const [name, app] of this.apps) {
      if (config.apps.has(name)) continue;
      this.apps.delete(name);
      app.stop();
    }
    const { frozen, store, clock, pool, layout } = this;
    const context: AppContext = { frozen, store, clock, pool, layout, changed: () => this.#changed() };
    for (const files of apps) {
      const { name } = files.config;
      const known = this.apps.get(name);
      if (files.fault && files.fault !== known?.files.fault) log(`${name} is out of service: ${files.fault}`);
      const isDue = startsEagerly(known?.files, files);
      const app = known ?? new App(files, context);
      this.apps.set(name, app);
      known?.update(files);
      // A client that has its list already would never ask for the tool that an edit has just allowed.
      if (isDue || (this.#listeners.size > 0 && app.awaitsLock)) app.check();
    }
    this.#changed();
  }

  /** Why an app that was asked for its contracts still has none locked. */
  lockProblemOf(app: string): string {
    if (this.frozen) return "--frozen forbids locking it; have the user run weir accept";
    return this.apps.get(app)?.problem ?? "try again";
  }

  principalOf(session: string): Principal {
    return this.#principals.getOrInsertComputed(session, () => sessionPrincipal(session, () => this.config));
  }

  /** Makes a session's next list complete, unless an upstream that has no lock yet is slow. */
  async lockWhatIsNew(view: View): Promise<void> {
    const pending = new Set<App>();
    for (const { app, fault } of view.tier1.bound.values()) {
      if (fault?.kind === "unlocked") pending.add(this.apps.get(app!)!);
      if (fault?.kind === "drifted") {
        this.#timers.recheck ??= this.clock.after(DRIFT_RECHECK_MS, () => this.#recheckDrift());
      }
    }
    for (const app of this.frozen ? pending : []) {
      log(`${app.files.config.name}: --frozen leaves out tools that have no lock entry; run weir accept`);
    }
    if (!this.frozen) await Promise.all([...pending].map((app) => app.checkBriefly()));
  }

  /** Calls `listener`, coalesced, whenever some list may have changed. */
  onChange(listener: () => void): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => this.#listeners.delete(listener) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#listeners.clear();
    this.#timers.recheck?.[Symbol.dispose]();
    await Promise.all([...this.apps.values().map((app) => app.stop()), this.pool[Symbol.asyncDispose]()]);
  }

  #changed(): void {
    this.#catalogs.clear();
    if (this.#listeners.size === 0) return;
    this.#timers.announce ??= this.clock.after(COALESCE_MS, () => {
      this.#timers.announce = undefined;
      this.#listeners.forEach((listener) => listener());
    });
  }

  #recheckDrift(): void {
    this.#timers.recheck = undefined;
    for (const app of this.apps.values()) if (app.files.drift.size > 0) app.check();
  }
}
