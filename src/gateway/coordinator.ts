import { log } from "../base/log.ts";
import { WEIR } from "../base/version.ts";
import { Catalog } from "../catalog/catalog.ts";
import { Selection, View } from "../catalog/view.ts";
import type { Setup } from "../config/setup.ts";
import type { Config } from "../config/types.ts";
import { Approvals } from "../store/approvals.ts";
import { AuditLog } from "../store/audit.ts";
import { Database } from "../store/sqlite/database.ts";
import type { ServerIdentity } from "../wire/eras.ts";
import { App, type AppContext } from "./app.ts";

const COALESCE_MS = 50;
/** Known drift is checked again this long after a list, which therefore never waits for an upstream. */
const DRIFT_RECHECK_MS = 1000;

export interface CoordinatorOptions {
  /** Never write a lock. Default: false. */
  frozen?: boolean;
}

/** A running gateway: the apps, the catalog that they add up to, and the state that all sessions share. */
export class Coordinator {
  readonly db = new Database();
  readonly audit = new AuditLog(this.db);
  readonly approvals = new Approvals(this.db);
  readonly apps = new Map<string, App>();
  readonly frozen: boolean;
  config: Config;
  #standalone: boolean;
  #catalog: Catalog | undefined;
  #views = new Map<string, View>();
  #listeners = new Set<() => void>();
  #stopping = new Set<Promise<void>>();
  #timers: { announce?: ReturnType<typeof setTimeout>; recheck?: ReturnType<typeof setTimeout> } = {};

  constructor(setup: Setup, { frozen = false }: CoordinatorOptions = {}) {
    this.frozen = frozen;
    this.config = setup.config;
    this.#standalone = setup.standalone ?? false;
    this.apply(setup);
  }

  get setup(): Setup {
    return { config: this.config, apps: [...this.apps.values()].map((app) => app.files), standalone: this.#standalone };
  }

  get catalog(): Catalog {
    return this.#catalog ??= new Catalog(this.setup);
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
    const context: AppContext = { frozen: this.frozen, audit: this.audit, changed: () => this.#changed() };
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

  /** A session that an edit has removed keeps its connection, and has no tools. */
  viewOf(session: string): View {
    return this.#views.getOrInsertComputed(session, () => {
      const subject = this.config.sessions.get(session)?.subject;
      if (subject) return this.catalog.viewOf(subject);
      const nobody = { user: session, roles: [], type: "agent", agency: "autonomous", attestation: "none" } as const;
      return new View(nobody, new Selection({ bound: new Map() }, [], this.config.catalog));
    });
  }

  /** Makes a session's next list complete, unless an upstream that has no lock yet is slow. */
  async lockWhatIsNew(session: string): Promise<void> {
    const pending = new Set<App>();
    for (const { app, fault } of this.viewOf(session).tier1.bound.values()) {
      if (fault?.kind === "unlocked") pending.add(this.apps.get(app!)!);
      if (fault?.kind === "drifted") this.#timers.recheck ??= setTimeout(() => this.#recheckDrift(), DRIFT_RECHECK_MS);
    }
    for (const app of this.frozen ? pending : []) {
      log(`${app.files.config.name}: --frozen leaves out tools that have no lock entry; run weir accept`);
    }
    if (!this.frozen) await Promise.all([...pending].map((app) => app.checkBriefly()));
  }

  /** How weir introduces itself to a session. Only apps that the session can see add their instructions. */
  identityFor(session: string): ServerIdentity {
    const view = this.viewOf(session);
    if (this.#standalone) {
      const [{ files: { config, guardfile } }] = this.apps.values();
      const { description, icons, instructions } = guardfile!;
      return {
        info: { ...WEIR, name: config.name, description, icons: icons.length ? icons : undefined },
        instructions,
      };
    }
    const lines = new Map<string | null, string>();
    for (const { name, app, guardfile } of view.tier1.bound.values()) {
      if (guardfile?.instructions && view.resolve(name)) lines.set(app, `${app}: ${guardfile.instructions}`);
    }
    return { info: WEIR, instructions: [...lines.values()].join("\n") || undefined };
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
    this.#catalog = undefined;
    this.#views.clear();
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
