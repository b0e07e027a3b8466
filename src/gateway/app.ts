import { settlesWithin } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { log } from "../base/log.ts";
import { notifyDesktop } from "../base/notify.ts";
import { plural, quote } from "../base/text.ts";
import { diffCommand } from "../catalog/inventory.ts";
import type { Layout } from "../catalog/layout.ts";
import { qualify } from "../catalog/names.ts";
import type { AppFiles } from "../config/setup.ts";
import { adopt, DRIFT_CAUSES } from "../contract/drift.ts";
import { type DriftNote, entryMark, writeDriftNote } from "../contract/drift_note.ts";
import { type Lock, lockText, unlocked } from "../contract/lock.ts";
import { updateLock } from "../contract/lock_file.ts";
import type { Tool } from "../contract/tool.ts";
import type { AuditLog } from "../store/audit.ts";
import { Supervisor, type UpstreamSpec } from "../upstream/supervisor.ts";

/** Clients allow as little as 10 s for start-up. */
const LIST_WAIT_MS = 8000;
/** An app with no lock has no tool to call, so no later use would start it again. */
const LOCK_RETRY_MS = [2000, 10_000, 60_000];

export interface AppContext {
  /** Never write a lock. */
  frozen: boolean;
  audit: AuditLog;
  layout: Layout;
  /** The app's files, as held in memory, have changed. */
  changed(): void;
}

function specOf({ config, guardfile, lock }: AppFiles): UpstreamSpec {
  const { endpoint, forwardRoots, can: allowed, volatile } = guardfile!;
  return { guardfile: { endpoint, forwardRoots }, options: config, expected: { allowed, volatile, lock } };
}

function sameSpec(a: AppFiles, b: AppFiles): boolean {
  const text = (files: AppFiles): string => JSON.stringify(specOf(files)) + lockText(files.lock);
  return text(a) === text(b);
}

function sameDrift(a: DriftNote, b: DriftNote): boolean {
  return a.size === b.size && [...a].every(([tool, kind]) => b.get(tool) === kind);
}

/** One app of a running gateway: keeps its lock and its known drift in step with what its worker finds. */
export class App {
  /** Why the last attempt to check or lock its contracts failed. */
  problem: string | undefined;
  /** The one that all sessions share, and after it any that a session has to itself. */
  #supervisors: Supervisor[] = [];
  /** The sessions that have called an app with `forward-roots`. Each has the supervisor at its place here. */
  #rootOwners: string[] = [];
  /** Counts the edits that have pointed the app at another server. */
  #moves = 0;
  #retry: { count: number; timer?: ReturnType<typeof setTimeout> } = { count: 0 };
  #stopped = false;
  #checking: { done: Promise<void>; startedAt: number } | undefined;
  #locking: Promise<void> | undefined;
  /** Tools whose lock entry was replaced under a running process, which may predate it. */
  #relocked: string[] = [];

  constructor(public files: AppFiles, private readonly context: AppContext) {}

  /** Only for an app that is in service. A server remembers roots, so one that is given them serves one session. */
  supervisorFor(session: string): Supervisor {
    if (!this.files.guardfile!.forwardRoots) return this.#supervisor(0);
    if (!this.#rootOwners.includes(session)) this.#rootOwners.push(session);
    return this.#supervisor(this.#rootOwners.indexOf(session));
  }

  get running(): boolean {
    return this.#supervisors.some(({ running }) => running);
  }

  get awaitsLock(): boolean {
    const { fault, lock, guardfile } = this.files;
    return !fault && !this.context.frozen && unlocked(lock, guardfile!.can).length > 0;
  }

  /** Takes on files that were loaded anew. A running worker knows better than another process's drift note. */
  update(files: AppFiles): void {
    const before = this.files;
    this.files = files;
    if (this.#supervisors.length === 0 || files.fault) return;
    if (!sameSpec(before, files) && this.#supervisors.map((each) => each.update(specOf(files))).includes(true)) {
      this.#moves++;
      // No call would show that the drift is gone, since a drifted tool is not listed.
      if (files.drift.size > 0) this.check();
    }
    if (!this.running) return;
    const isReplaced = (tool: string): boolean =>
      before.lock.entries.has(tool) && entryMark(before.lock, tool) !== entryMark(files.lock, tool);
    this.#relocked.push(...files.guardfile!.can.filter(isReplaced));
    this.files = { ...files, drift: new Map([...before.drift].filter(([tool]) => !isReplaced(tool))) };
    if (!sameDrift(this.files.drift, files.drift)) this.check();
  }

  /** Connects if need be, checks the contracts and locks those that are new. Never rejects. */
  check(): Promise<void> {
    return (this.#checking ??= { done: this.#check(), startedAt: Date.now() }).done;
  }

  /** Like {@link check}, but gives up waiting on an upstream that is slow. */
  async checkBriefly(): Promise<void> {
    const done = this.check();
    await settlesWithin(done, Math.max(0, this.#checking!.startedAt + LIST_WAIT_MS - Date.now()));
  }

  rootsChanged(): void {
    this.#supervisors.forEach((each) => each.rootsChanged());
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#retry.timer);
    await Promise.all(this.#supervisors.map((each) => each.stop()));
    await this.#locking;
  }

  #supervisor(place: number): Supervisor {
    return this.#supervisors[place] ??= new Supervisor(specOf(this.files), {
      checked: (drift, live) => this.#checked(drift, live),
      log: (line) => this.#log(line),
    });
  }

  async #check(): Promise<void> {
    const moves = this.#moves;
    try {
      await this.#supervisor(0).inspect();
      await this.#locking;
    } catch (error) {
      if (moves !== this.#moves) return await this.#check();
      if (this.problem !== messageOf(error)) this.#log(`cannot be checked: ${messageOf(error)}`);
      this.problem = messageOf(error);
      this.#retryLock();
    }
    this.#checking = undefined;
  }

  #retryLock(): void {
    clearTimeout(this.#retry.timer);
    const pauseMs = LOCK_RETRY_MS[this.#retry.count];
    if (!pauseMs || this.#stopped) return;
    this.#retry.timer = setTimeout(() => {
      if (!this.awaitsLock) return;
      this.#retry.count++;
      this.check();
    }, pauseMs);
  }

  #checked(drift: DriftNote, live?: Tool[]): void {
    this.problem = undefined;
    const outdated = this.#relocked.splice(0).some((tool) => drift.has(tool));
    if (outdated && this.files.guardfile!.endpoint.transport === "stdio") {
      this.#log("restarting it, since it does not offer what was just accepted");
      return this.#supervisors.forEach((each) => each.restart());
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
      this.context.audit.record({ event: "drift", decision: kind ?? "reverted", app, tool: qualify(app, tool) })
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
