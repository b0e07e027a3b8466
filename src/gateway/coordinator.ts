import { log } from "../base/log.ts";
import { Catalog } from "../catalog/catalog.ts";
import { type Layout, MERGED } from "../catalog/layout.ts";
import type { View } from "../catalog/view.ts";
import type { Setup } from "../config/setup.ts";
import type { Config } from "../config/types.ts";
import { Approvals } from "../store/approvals.ts";
import { AuditLog } from "../store/audit.ts";
import { Database } from "../store/sqlite/database.ts";
import { App, type AppContext } from "./app.ts";
import { type Principal, sessionPrincipal } from "./principal.ts";

const COALESCE_MS = 50;
/** Known drift is checked again this long after a list, which therefore never waits for an upstream. */
const DRIFT_RECHECK_MS = 1000;

export interface CoordinatorOptions {
  /** Never write a lock. Default: false. */
  frozen?: boolean;
  /** Default: all apps in one list. */
  layout?: Layout;
}

/** A running gateway: the apps, the catalog that they add up to, and the state that all sessions share. */
export class Coordinator {
  readonly db = new Database();
  readonly audit = new AuditLog(this.db);
  readonly approvals = new Approvals(this.db);
  readonly apps = new Map<string, App>();
  readonly frozen: boolean;
  config: Config;
  readonly layout: Layout;
  #catalogs = new Map<Layout, Catalog>();
  #principals = new Map<string, Principal>();
  #listeners = new Set<() => void>();
  #stopping = new Set<Promise<void>>();
  #timers: { announce?: ReturnType<typeof setTimeout>; recheck?: ReturnType<typeof setTimeout> } = {};

  constructor(setup: Setup, { frozen = false, layout = MERGED }: CoordinatorOptions = {}) {
    this.frozen = frozen;
    this.config = setup.config;
    this.layout = layout;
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
      const stopped = app.stop().finally(() => this.#stopping.delete(stopped));
      this.#stopping.add(stopped);
    }
    const context: AppContext = {
      frozen: this.frozen,
      audit: this.audit,
      layout: this.layout,
      changed: () => this.#changed(),
    };
    for (const files of apps) {
      const { name, start } = files.config;
      const known = this.apps.get(name);
      if (files.fault && files.fault !== known?.files.fault) log(`${name} is out of service: ${files.fault}`);
      const app = known ?? new App(files, context);
      this.apps.set(name, app);
      known?.update(files);
      // A client that has its list already would never ask for the tool that an edit has just allowed.
      const wanted = start === "eager" ? !app.running : this.#listeners.size > 0 && app.awaitsLock;
      if (wanted && !files.fault) app.check();
    }
    this.#changed();
  }

  viewOf(session: string): View {
    return this.catalog.viewFor(this.principalOf(session));
  }

  principalOf(session: string): Principal {
    return this.#principals.getOrInsertComputed(session, () => sessionPrincipal(session, () => this.config));
  }

  /** Makes a session's next list complete, unless an upstream that has no lock yet is slow. */
  async lockWhatIsNew(view: View): Promise<void> {
    const pending = new Set<App>();
    for (const { app, fault } of view.tier1.bound.values()) {
      if (fault?.kind === "unlocked") pending.add(this.apps.get(app!)!);
      if (fault?.kind === "drifted") this.#timers.recheck ??= setTimeout(() => this.#recheckDrift(), DRIFT_RECHECK_MS);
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
    clearTimeout(this.#timers.recheck);
    await Promise.all([...this.apps.values().map((app) => app.stop()), ...this.#stopping]);
    await this.audit.settled();
    this.db[Symbol.dispose]();
  }

  #changed(): void {
    this.#catalogs.clear();
    if (this.#listeners.size === 0) return;
    this.#timers.announce ??= setTimeout(() => {
      this.#timers.announce = undefined;
      this.#listeners.forEach((listener) => listener());
    }, COALESCE_MS);
  }

  #recheckDrift(): void {
    this.#timers.recheck = undefined;
    for (const app of this.apps.values()) if (app.files.drift.size > 0) app.check();
  }
}
