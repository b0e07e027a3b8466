import { needsAccount } from "../auth/needs_account.ts";
import { settlesWithin } from "../base/async.ts";
import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import { notifyDesktop } from "../base/notify.ts";
import { plural, quote } from "../base/text.ts";
import { diffCommand } from "../catalog/fault.ts";
import type { Layout } from "../catalog/layout.ts";
import { qualify } from "../catalog/names.ts";
import type { AppFiles, LoadedApp } from "../config/setup.ts";
import type { Config } from "../config/types.ts";
import { DRIFT_CAUSES, type DriftKind, type Expected, lockNew, unlockedItems } from "../contract/drift.ts";
import { type DriftNote, entryMark, writeDriftNote } from "../contract/drift_note.ts";
import { ITEM_TYPES, itemOf, keyOf, labelOf, type Resource } from "../contract/kinds.ts";
import type { Listing } from "../contract/listing.ts";
import { type Lock, lockedOf, lockText } from "../contract/lock.ts";
import { updateLock } from "../contract/lock_file.ts";
import { expectedOf } from "../guardfile/expected.ts";
import type { Store } from "../store/store.ts";
import type { PersonalAccount } from "../upstream/connect_plan.ts";
import type { AppEvents, InstancePool } from "../upstream/pool.ts";
import type { UpstreamSpec } from "../upstream/supervisor.ts";
import { notifyWebhookOfDrift } from "./approval_webhook.ts";
import { AppResources } from "../upstream/app_resources.ts";

/** Clients allow as little as 10 s for start-up. */
const LIST_WAIT_MS = 8000;
/** An app with no lock has no tool to call, so no later use would start it again. */
const LOCK_RETRY_MS = [2000, 10_000, 60_000];

/** A server that tries hosts without end must not fill the audit log. */
const REFUSED_HOSTS = { count: 100, perMs: 60_000 };

export interface AppContext {
  /** Never write a lock. */
  frozen: boolean;
  store: Store;
  clock: Clock;
  pool: InstancePool;
  layout: Layout;
  config?(): Config;
  /** The app's files, as held in memory, have changed. */
  changed(): void;
}

function isInService(files: AppFiles): files is LoadedApp {
  return files.state === "loaded" && files.config.enabled;
}

/** The keys of the entries that `now` has in another form than `before`. */
function replacedEntries(before: Lock, now: Lock): string[] {
  if (before === now) return [];
  const keys = ITEM_TYPES.flatMap((type) => [...lockedOf(before, type).keys()].map((name) => keyOf(type, name)));
  return keys.filter((key) => entryMark(before, key) !== entryMark(now, key));
}

/** People's accounts may differ, so what one of them is shown takes nothing off the others' lists. */
function withoutSharedDrift(files: AppFiles): AppFiles {
  return files.config.perUser && files.drift.size > 0 ? { ...files, drift: new Map() } : files;
}

function resourcesFor(files: AppFiles): AppResources {
  if (!isInService(files)) return new AppResources(undefined);
  return new AppResources(files.guardfile, files.config.perUser && needsAccount(files.guardfile.endpoint));
}

function sameDrift(a: DriftNote, b: DriftNote): boolean {
  return a.size === b.size && [...a].every(([tool, kind]) => b.get(tool) === kind);
}

/** One app of a running gateway: keeps its lock and its known drift in step with what its worker finds. */
export class App {
  /** Why the last attempt to check or lock its contracts failed. */
  problem: string | undefined;
  #retry: { count: number; timer?: Disposable } = { count: 0 };
  #stopped = false;
  #checking: { done: Promise<void>; startedAt: number } | undefined;
  #locking: Promise<void> | undefined;
  /** The keys of the items whose lock entry was replaced under a running process, which may predate it. */
  #relocked: string[] = [];

  #wantsViews = false;
  /** The drift that people's own instances have reported, by item, kind and lock entry. */
  #personalDrift = new Set<string>();
  #refusedHosts = { since: -Infinity, addresses: new Set<string>() };
  /** What the pool was last given, as text. It is worked out at the first edit. */
  #specText: string | undefined;
  #resources: AppResources;

  #events: AppEvents = {
    accountOf: (id) => this.accountOf(id),
    checkedFor: (person, drift) => this.#notePersonalDrift(person, drift),
    checked: (drift, live) => this.#checked(drift, live),
    resources: (resources, owner) => this.#takeResources(resources, owner),
    refused: (address) => this.#noteRefusedHost(address),
    log: (line) => this.#log(line),
  };

  constructor(public files: AppFiles, private readonly context: AppContext) {
    this.files = withoutSharedDrift(files);
    this.#resources = resourcesFor(files);
    if (isInService(files)) context.pool.set(files.config.name, this.#specOf(files), this.#events);
  }

  /** Whether something that is allowed, other than a view, has no lock entry yet. */
  get awaitsLock(): boolean {
    const { files } = this;
    return isInService(files) && !this.context.frozen &&
      unlockedItems({ ...this.#expectedOf(files), views: false }).length > 0;
  }

  /** The allowed resources that everyone is shown. */
  get resources(): readonly Resource[] {
    return this.resourcesOf();
  }

  /** Those of a principal's own instance, where it has listed any. The array stays the same while they do. */
  resourcesOf(who?: { id: string }): readonly Resource[] {
    return this.#resources.of(who?.id) ?? [];
  }

  /** Whether the guardfile allows resources, and the server has never been asked for them. */
  get awaitsResources(): boolean {
    return this.#resources.of() === undefined;
  }

  /** Undefined unless the app takes each person's own credentials. */
  async accountOf(owner: string): Promise<PersonalAccount | undefined> {
    const { files, context: { store, clock, config } } = this;
    if (!isInService(files) || !files.config.perUser || !needsAccount(files.guardfile.endpoint)) return undefined;
    const { Account } = await import("../auth/account.ts");
    return new Account({
      store,
      clock,
      owner,
      config: config?.() ?? {},
      app: files.config,
      endpoint: files.guardfile.endpoint,
    });
  }

  /** Holds the server to its views from now on, and locks those that are new. */
  async lockViews(): Promise<void> {
    if (!this.#wantsViews) {
      this.#wantsViews = true;
      this.#specText = "";
      this.update(this.files);
    }
    if (!this.context.frozen) await this.checkBriefly();
  }

  /** Takes on files that were loaded anew. A running worker knows better than another process's drift note. */
  update(loaded: AppFiles): void {
    const files = withoutSharedDrift(loaded);
    const before = this.files;
    const { pool } = this.context;
    const { name } = files.config;
    this.#specText ??= isInService(before) ? this.#textOf(before) : undefined;
    this.files = files;
    if (
      files.guardfile !== before.guardfile || isInService(files) !== isInService(before) ||
      files.config.perUser !== before.config.perUser
    ) {
      this.#resources = resourcesFor(files);
    }
    if (!isInService(files)) {
      this.#specText = undefined;
      return pool.remove(name);
    }
    const spec = this.#specOf(files);
    const specText = this.#textOf(files);
    const hasMoved = specText !== this.#specText && pool.set(name, spec, this.#events);
    this.#specText = specText;
    // No call would show that the drift is gone, since a drifted tool is not listed.
    if (hasMoved && files.drift.size > 0) this.check();
    if (!pool.isRunning(name)) return;
    const replaced = replacedEntries(before.lock, files.lock);
    this.#relocked.push(...replaced);
    this.files = { ...files, drift: new Map([...before.drift].filter(([key]) => !replaced.includes(key))) };
    if (!sameDrift(this.files.drift, files.drift)) this.check();
  }

  /** Connects if need be, checks the contracts and locks those that are new. Never rejects. */
  check(): Promise<void> {
    return (this.#checking ??= { done: this.#check(), startedAt: this.context.clock.elapsed() }).done;
  }

  /** Like {@link check}, but gives up waiting on an upstream that is slow. */
  async checkBriefly(): Promise<void> {
    const done = this.check();
    await settlesWithin(done, Math.max(0, this.#checking!.startedAt + LIST_WAIT_MS - this.context.clock.elapsed()));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#retry.timer?.[Symbol.dispose]();
    this.context.pool.remove(this.files.config.name);
    await this.#locking;
  }

  #takeResources(listed: Resource[], owner?: string): void {
    this.#resources.take(listed, owner);
    this.context.changed();
  }

  /** A first lock takes in the views. An older one without them is left so until a client could use one. */
  #expectedOf({ guardfile, lock }: LoadedApp): Expected {
    const views = this.#wantsViews || lock.entries.size === 0 || lockedOf(lock, "view").size > 0;
    return { ...expectedOf(guardfile, lock), views };
  }

  #textOf(files: LoadedApp): string {
    return JSON.stringify(this.#specOf(files)) + lockText(files.lock);
  }

  #specOf(files: LoadedApp): UpstreamSpec {
    const { endpoint, forwardRoots, forwardSampling, maskSecrets, path } = files.guardfile;
    const pins = [...files.guardfile.pins.values()].flatMap((byArgument) => [...byArgument.values()]);
    const guardfile = { endpoint, forwardRoots, forwardSampling, maskSecrets, path };
    return { guardfile, options: files.config, expected: this.#expectedOf(files), pins };
  }

  async #check(): Promise<void> {
    try {
      using upstream = await this.context.pool.acquire(this.files.config.name);
      await upstream.inspect();
      await this.#locking;
      if (this.awaitsLock) this.problem ??= "it does not list all that is allowed yet; try again";
    } catch (error) {
      if (this.problem !== messageOf(error)) this.#log(`cannot be checked: ${messageOf(error)}`);
      this.problem = messageOf(error);
      this.#retryLock();
    }
    this.#resources.giveUp();
    this.#checking = undefined;
  }

  #retryLock(): void {
    this.#retry.timer?.[Symbol.dispose]();
    const pauseMs = LOCK_RETRY_MS[this.#retry.count];
    if (!pauseMs || this.#stopped) return;
    this.#retry.timer = this.context.clock.after(pauseMs, () => {
      if (!this.awaitsLock) return;
      this.#retry.count++;
      this.check();
    });
  }

  #checked(drift: DriftNote, live?: Listing): void {
    this.problem = undefined;
    const outdated = this.#relocked.splice(0).some((key) => drift.has(key));
    if (outdated && this.files.guardfile?.endpoint.transport === "stdio") {
      this.#log("restarting it, since it does not offer what was just accepted");
      return this.context.pool.restart(this.files.config.name);
    }
    if (!this.files.config.perUser && !sameDrift(drift, this.files.drift)) this.#noteDrift(drift);
    if (live && !this.context.frozen) this.#locking ??= this.#lock(live).finally(() => this.#locking = undefined);
  }

  /** Each person's worker refuses what has drifted for them. What an account only lacks is no news. */
  #notePersonalDrift(person: string, drift: DriftNote): void {
    const fresh: string[] = [];
    for (const [key, kind] of drift) {
      const news = JSON.stringify([key, kind, entryMark(this.files.lock, key)]);
      if (kind === "vanished" || this.#personalDrift.has(news)) continue;
      this.#personalDrift.add(news);
      this.#recordDrift(key, kind, person);
      fresh.push(key);
    }
    if (fresh.length > 0) this.#tellWebhook(fresh);
  }

  #tellWebhook(keys: string[]): void {
    const { store, config } = this.context;
    const names = keys.map((key) => labelOf(itemOf(key)));
    if (config) notifyWebhookOfDrift({ store, config: config() }, this.files.config.name, names);
  }

  #recordDrift(key: string, kind: DriftKind | undefined, session?: string): void {
    const [app, item] = [this.files.config.name, itemOf(key)];
    const label = quote(labelOf(item));
    const review = diffCommand(this.files, this.context.layout) ?? "weir diff";
    this.#log(kind ? `drift in ${label}: ${DRIFT_CAUSES[kind]}; run ${review}` : `${label} fits its lock again`);
    const tool = item.type === "tool" || item.type === "prompt" ? qualify(app, item.name) : item.name;
    const reason = item.type === "tool" ? undefined : `in its ${item.type}`;
    this.context.store.append([{ event: "drift", decision: kind ?? "reverted", session, app, tool, reason }])
      .catch((error) => log(messageOf(error)));
  }

  #noteDrift(drift: DriftNote): void {
    const { config: { name: app }, guardfile, lock, drift: before } = this.files;
    this.files = { ...this.files, drift };
    this.context.changed();
    const review = diffCommand(this.files, this.context.layout) ?? "weir diff";
    for (const key of new Set([...before.keys(), ...drift.keys()])) {
      if (drift.get(key) !== before.get(key)) this.#recordDrift(key, drift.get(key));
    }
    // What is missing is only unavailable, and may come back by itself.
    const fresh = [...drift].filter(([key, kind]) =>
      kind !== "vanished" && (before.get(key) ?? "vanished") === "vanished"
    );
    if (fresh.length > 0) {
      const what = fresh.every(([key]) => itemOf(key).type === "tool")
        ? `${plural(fresh.length, "tool")} changed and will not run`
        : `${plural(fresh.length, "definition")} changed and will not be used`;
      notifyDesktop(`weir: drift in ${app}`, `${what}. Review with: ${review}`);
      this.#tellWebhook(fresh.map(([key]) => key));
    }
    try {
      if (guardfile?.path) writeDriftNote(guardfile.path, lock, drift);
    } catch (error) {
      this.#log(messageOf(error));
    }
  }

  async #lock(live: Listing): Promise<void> {
    const { files } = this;
    if (!isInService(files)) return;
    const { path } = files.guardfile;
    // An entry that another process wrote in the meantime stands.
    const snapshot = (lock: Lock): Lock => lockNew({ ...this.#expectedOf(files), lock }, live);
    try {
      const lock = path ? await updateLock(path, snapshot) : snapshot(this.files.lock);
      if (path !== this.files.guardfile?.path) return;
      this.update({ ...this.files, lock });
      this.context.changed();
    } catch (error) {
      this.problem = messageOf(error);
      this.#log(`cannot be locked: ${this.problem}`);
    }
  }

  #noteRefusedHost(address: string): void {
    const now = this.context.clock.elapsed();
    if (now >= this.#refusedHosts.since + REFUSED_HOSTS.perMs) {
      this.#refusedHosts = { since: now, addresses: new Set() };
    }
    const { addresses } = this.#refusedHosts;
    if (addresses.has(address) || addresses.size >= REFUSED_HOSTS.count) return;
    addresses.add(address);
    const app = this.files.config.name;
    this.#log(`its sandbox refused ${address}; to allow that, run weir sandbox ${app}`);
    this.context.store.append([{ event: "sandbox", decision: "refused", app, reason: address }])
      .catch((error) => log(messageOf(error)));
  }

  #log(line: string): void {
    log(`${this.files.config.name}: ${line}`);
  }
}
