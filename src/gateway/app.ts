import { settlesWithin } from "../base/async.ts";
import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import { notifyDesktop } from "../base/notify.ts";
import { plural, quote } from "../base/text.ts";
import { diffCommand } from "../catalog/inventory.ts";
import type { Layout } from "../catalog/layout.ts";
import { qualify } from "../catalog/names.ts";
import type { AppFiles, LoadedApp } from "../config/setup.ts";
import { adopt, DRIFT_CAUSES } from "../contract/drift.ts";
import { type DriftNote, entryMark, writeDriftNote } from "../contract/drift_note.ts";
import { type Lock, lockText, unlocked } from "../contract/lock.ts";
import { updateLock } from "../contract/lock_file.ts";
import type { Tool } from "../contract/tool.ts";
import type { Store } from "../store/store.ts";
import type { InstancePool } from "../upstream/pool.ts";
import type { SupervisorEvents, UpstreamSpec } from "../upstream/supervisor.ts";

/** Clients allow as little as 10 s for start-up. */
const LIST_WAIT_MS = 8000;
/** An app with no lock has no tool to call, so no later use would start it again. */
const LOCK_RETRY_MS = [2000, 10_000, 60_000];

export interface AppContext {
  /** Never write a lock. */
  frozen: boolean;
  store: Store;
  clock: Clock;
  pool: InstancePool;
  layout: Layout;
  /** The app's files, as held in memory, have changed. */
  changed(): void;
}

function isInService(files: AppFiles): files is LoadedApp {
  return files.state === "loaded" && files.config.enabled;
}

function specOf({ config, guardfile, lock }: LoadedApp): UpstreamSpec {
  const { endpoint, forwardRoots, can: allowed, volatile } = guardfile;
  return { guardfile: { endpoint, forwardRoots }, options: config, expected: { allowed, volatile, lock } };
}

function sameSpec(a: LoadedApp, b: LoadedApp): boolean {
  const text = (files: LoadedApp): string => JSON.stringify(specOf(files)) + lockText(files.lock);
  return text(a) === text(b);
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
  /** Tools whose lock entry was replaced under a running process, which may predate it. */
  #relocked: string[] = [];

  #events: SupervisorEvents = { checked: (drift, live) => this.#checked(drift, live), log: (line) => this.#log(line) };

  constructor(public files: AppFiles, private readonly context: AppContext) {
    if (isInService(files)) context.pool.set(files.config.name, specOf(files), this.#events);
  }

  get awaitsLock(): boolean {
    const { files } = this;
    return isInService(files) && !this.context.frozen && unlocked(files.lock, files.guardfile.can).length > 0;
  }

  /** Takes on files that were loaded anew. A running worker knows better than another process's drift note. */
  update(files: AppFiles): void {
    const before = this.files;
    const { pool } = this.context;
    const { name } = files.config;
    this.files = files;
    if (!isInService(files)) return pool.remove(name);
    const hasMoved = !(isInService(before) && sameSpec(before, files)) && pool.set(name, specOf(files), this.#events);
    // No call would show that the drift is gone, since a drifted tool is not listed.
    if (hasMoved && files.drift.size > 0) this.check();
    if (!pool.isRunning(name)) return;
    const isReplaced = (tool: string): boolean =>
      before.lock.entries.has(tool) && entryMark(before.lock, tool) !== entryMark(files.lock, tool);
    this.#relocked.push(...files.guardfile.can.filter(isReplaced));
    this.files = { ...files, drift: new Map([...before.drift].filter(([tool]) => !isReplaced(tool))) };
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

  async #check(): Promise<void> {
    try {
      using upstream = await this.context.pool.acquire(this.files.config.name);
      await upstream.inspect();
      await this.#locking;
    } catch (error) {
      if (this.problem !== messageOf(error)) this.#log(`cannot be checked: ${messageOf(error)}`);
      this.problem = messageOf(error);
      this.#retryLock();
    }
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

  #checked(drift: DriftNote, live?: Tool[]): void {
    this.problem = undefined;
    const outdated = this.#relocked.splice(0).some((tool) => drift.has(tool));
    if (outdated && this.files.guardfile!.endpoint.transport === "stdio") {
      this.#log("restarting it, since it does not offer what was just accepted");
      return this.context.pool.restart(this.files.config.name);
    }
    if (!sameDrift(drift, this.files.drift)) this.#noteDrift(drift);
    if (live && this.awaitsLock) this.#locking ??= this.#lock(live).finally(() => this.#locking = undefined);
  }

  #noteDrift(drift: DriftNote): void {
    const { config: { name: app }, guardfile, lock, drift: before } = this.files;
    this.files = { ...this.files, drift };
    this.context.changed();
    const review = diffCommand(this.files, this.context.layout) ?? "weir diff";
    for (const tool of new Set([...before.keys(), ...drift.keys()])) {
      const kind = drift.get(tool);
      if (kind === before.get(tool)) continue;
      this.#log(
        kind ? `drift in ${quote(tool)}: ${DRIFT_CAUSES[kind]}; run ${review}` : `${quote(tool)} fits its lock again`,
      );
      this.context.store.append([{ event: "drift", decision: kind ?? "reverted", app, tool: qualify(app, tool) }])
        .catch((error) => log(messageOf(error)));
    }
    const fresh = [...drift.keys()].filter((tool) => !before.has(tool)).length;
    if (fresh > 0) {
      notifyDesktop(
        `weir: drift in ${app}`,
        `${plural(fresh, "tool")} changed and will not run. Review with: ${review}`,
      );
    }
    try {
      if (guardfile!.path) writeDriftNote(guardfile!.path, lock, drift);
    } catch (error) {
      this.#log(messageOf(error));
    }
  }

  async #lock(live: Tool[]): Promise<void> {
    const { path, can } = this.files.guardfile!;
    // An entry that another process wrote in the meantime stands.
    const snapshot = (current: Lock): Lock => adopt(current, unlocked(current, can), live);
    try {
      const lock = path ? await updateLock(path, snapshot) : snapshot(this.files.lock);
      if (path !== this.files.guardfile!.path) return;
      this.update({ ...this.files, lock });
      this.context.changed();
    } catch (error) {
      this.problem = messageOf(error);
      this.#log(`cannot be locked: ${this.problem}`);
    }
  }

  #log(line: string): void {
    log(`${this.files.config.name}: ${line}`);
  }
}
