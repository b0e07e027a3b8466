// Showing drift to a person, and adopting it.
import { qualify } from "../catalog/names.ts";
import { type AppFiles, expectLoaded, type LoadedApp } from "../config/setup.ts";
import { compare, type Comparison, type ToolChange } from "../contract/diff.ts";
import { adopt, type Expected, findDrift } from "../contract/drift.ts";
import { writeDriftNote } from "../contract/drift_note.ts";
import { updateLock } from "../contract/lock_file.ts";
import type { Tool } from "../contract/tool.ts";
import { appendAudit, type AuditEvent } from "../store/audit.ts";
import type { Database } from "../store/sqlite/database.ts";
import { inspectUpstream } from "../upstream/inspect.ts";

/** How an upstream differed from its lock at one moment. */
export interface Review extends Comparison {
  files: LoadedApp;
  live: Tool[];
}

function expectedOf({ guardfile, lock }: LoadedApp): Expected {
  return { allowed: guardfile.can, volatile: guardfile.volatile, lock };
}

export function hasDrift({ changes }: Comparison): boolean {
  return changes.some(({ kind }) => kind !== "unlocked");
}

/** Compares, and leaves a note of any drift for running gateways. */
function review(files: LoadedApp, live: Tool[]): Review {
  writeDriftNote(files.guardfile.path!, files.lock, findDrift(expectedOf(files), live));
  return { files, live, ...compare(expectedOf(files), { tools: live, capabilities: {} }) };
}

export async function reviewApp(app: AppFiles): Promise<Review> {
  const files = expectLoaded(app);
  const { tools: live } = await inspectUpstream(files.guardfile, files.config);
  return review(files, live);
}

/** Locks exactly what the review saw of these tools, whatever the upstream says by now, and gives what is left of it. */
export async function acceptChanges(db: Database, { files, live }: Review, changes: ToolChange[]): Promise<Review> {
  const { config: { name: app }, guardfile } = files;
  const events = changes.map(({ tool, kind, fields }): AuditEvent => {
    return {
      event: "accept",
      decision: kind,
      app,
      tool: qualify(app, tool),
      reason: fields.map(({ path }) => path).join(", "),
    };
  });
  await db.write(() => appendAudit(db, events));
  const lock = await updateLock(guardfile.path!, (current) => adopt(current, changes.map(({ tool }) => tool), live));
  return review({ ...files, lock }, live);
}
