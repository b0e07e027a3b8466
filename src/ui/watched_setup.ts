import { messageOf } from "../base/errors.ts";
import { statIfPresent } from "../base/files.ts";
import { Catalog } from "../catalog/catalog.ts";
import { unmatchedRules } from "../config/rule_reach.ts";
import { type AppFiles, expectNotEmpty, loadSetup, type Setup } from "../config/setup.ts";
import { driftNotePath } from "../contract/drift_note.ts";
import { lockPaths } from "../contract/lock_file.ts";

const KEPT = "Running gateways keep the last state that loaded, and so does this page.";

function keptGuardfile(app: string): string {
  return `Running gateways keep the last good files of ${app}, so its tools still run there. One that starts now goes without them.`;
}

/** One state of the user's files. */
export class Snapshot {
  #catalogs = new Map<boolean, Catalog>();
  #problems: string[] | undefined;

  constructor(
    /** Differs after any edit. */
    readonly version: number,
    /** The last one that loaded, if any has. */
    readonly setup: Setup | undefined,
    /** As a running gateway has them: an app that has stopped loading is as it was before. */
    readonly servedApps: AppFiles[],
    /** What does not load now. */
    private readonly faults: string[],
  ) {}

  get problems(): string[] {
    if (!this.setup) return this.faults;
    const { setup, inventory } = this.catalog(this.setup.config.catalog.policyFilter);
    return this.#problems ??= [...this.faults, ...unmatchedRules(setup, inventory).map(({ message }) => message)];
  }

  /** The catalog that a gateway would build if the file set `policy-filter` so. Needs a setup. */
  catalog(policyFilter: boolean): Catalog {
    const { config } = this.setup!;
    return this.#catalogs.getOrInsertComputed(
      policyFilter,
      () => new Catalog({ apps: this.servedApps, config: { ...config, catalog: { ...config.catalog, policyFilter } } }),
    );
  }
}

/** The user's files, loaded again whenever one of them has changed since they were last asked for. */
export class WatchedSetup {
  #stamp = "";
  #setup: Setup | undefined;
  #served: AppFiles[] = [];
  /** The gateway file and what it includes, whether or not that loads. */
  #gatewayFiles: string[] = [];
  /** Two replicas count from different numbers. */
  #version = Math.floor(Math.random() * 2 ** 40);
  #snapshot!: Promise<Snapshot>;

  constructor(readonly path: string) {}

  current(): Promise<Snapshot> {
    // Taken before the files are read, so that an edit made meanwhile shows next time.
    const stamp = this.#paths().map((path) => {
      const info = statIfPresent(path);
      return [path, info?.ino, info?.size, info?.mtime?.getTime(), info?.ctime?.getTime()];
    }).join();
    if (stamp !== this.#stamp) this.#snapshot = this.#load(++this.#version);
    this.#stamp = stamp;
    return this.#snapshot;
  }

  #paths(): string[] {
    const guardfiles = this.#setup?.apps.map(({ config }) => config.guardfile) ?? [];
    return [
      this.path,
      ...this.#gatewayFiles,
      ...guardfiles.flatMap((path) => [path, ...Object.values(lockPaths(path)), driftNotePath(path)]),
    ];
  }

  async #load(version: number): Promise<Snapshot> {
    const read: string[] = [];
    try {
      const setup = await loadSetup(this.path, (path) => read.push(path));
      if (this.#setup) expectNotEmpty(setup.config);
      const { apps } = this.#setup = setup;
      this.#served = apps.map((app) => {
        const before = this.#served.find(({ config }) => config.guardfile === app.config.guardfile);
        if (app.state === "loaded" || before?.state !== "loaded") return app;
        // A sound guardfile applies even while its lock is damaged.
        return { ...before, config: app.config, guardfile: app.guardfile ?? before.guardfile };
      });
      const faults = apps.flatMap(({ fault, config }) => fault ? `${fault}\n${keptGuardfile(config.name)}` : []);
      return new Snapshot(version, this.#setup, this.#served, faults);
    } catch (error) {
      return new Snapshot(version, this.#setup, this.#served, [messageOf(error) + (this.#setup ? `\n${KEPT}` : "")]);
    } finally {
      this.#gatewayFiles = read;
    }
  }
}
