// Keeps each review that the page shows, so that accepting locks what was read and not what the server says later.
import { WeirError } from "../base/errors.ts";
import { randomHex } from "../base/hash.ts";
import { quote, visible } from "../base/text.ts";
import type { AppFiles } from "../config/setup.ts";
import { causeOf, type ToolChange } from "../contract/diff.ts";
import { lockText, unlocked } from "../contract/lock.ts";
import { acceptChanges, type Review, reviewApp } from "../gateway/review.ts";
import type { Database } from "../store/sqlite/database.ts";
import type { AppDrift, ShownChange, ShownReview } from "./routes.ts";
import { valueText } from "./values.ts";
import type { WatchedSetup } from "./watched_setup.ts";

/** Of one app, since the page may be open in several windows. */
const KEPT_REVIEWS = 8;

interface Kept {
  id: string;
  basis: string;
  review: Review;
}

/** All that a review's meaning depends on, apart from the server. */
function basisOf({ guardfile, lock }: AppFiles): string {
  const { path, endpoint, can, volatile } = guardfile ?? {};
  return JSON.stringify([path, endpoint, can, volatile, lockText(lock)]);
}

function isAcceptable({ kind }: ToolChange): boolean {
  return kind !== "duplicated";
}

function shownChange(change: ToolChange): ShownChange {
  const { tool, kind, fields } = change;
  return {
    tool: visible(tool),
    kind,
    cause: causeOf(change),
    acceptable: isAcceptable(change),
    fields: fields.map(({ path, locked, live }) => ({ path, locked: valueText(locked), live: valueText(live) })),
  };
}

export class DriftReviews {
  #byApp = new Map<string, Kept[]>();

  constructor(private readonly files: WatchedSetup, private readonly db: Database) {}

  /** Starts no upstream. */
  async overview(): Promise<AppDrift[]> {
    return (await this.#apps()).map((files) => ({
      name: files.config.name,
      fault: files.fault,
      drifted: [...files.drift.keys()],
      unlocked: unlocked(files.lock, files.guardfile?.can ?? []).length,
      reviews: this.#standing(files).map(({ id }) => id),
    }));
  }

  async check(app: string): Promise<ShownReview> {
    return this.#keep(await reviewApp(await this.#find(app)));
  }

  /** Locks the change at `index` of a review, or all that can be locked, and gives what is left to review. */
  async accept(app: string, id: string, index?: number): Promise<ShownReview> {
    const kept = this.#standing(await this.#find(app)).find((each) => each.id === id);
    if (!kept) throw new WeirError("nothing was changed: the files have changed since this review; check again");
    const changes = kept.review.changes.filter((change, at) => (index ?? at) === at && isAcceptable(change));
    if (changes.length === 0) throw new WeirError("nothing was changed: there is no such change to accept");
    this.#byApp.delete(app);
    return this.#keep(await acceptChanges(this.db, kept.review, changes));
  }

  async #apps(): Promise<AppFiles[]> {
    return (await this.files.current()).setup?.apps ?? [];
  }

  async #find(app: string): Promise<AppFiles> {
    const files = (await this.#apps()).find(({ config }) => config.name === app);
    if (!files) throw new WeirError(`the gateway file has no app ${quote(app)}`);
    return files;
  }

  #standing(files: AppFiles): Kept[] {
    return this.#byApp.get(files.config.name)?.filter(({ basis }) => basis === basisOf(files)) ?? [];
  }

  #keep(review: Review): ShownReview {
    const id = randomHex(8);
    const { files } = review;
    const kept = [...this.#standing(files), { id, basis: basisOf(files), review }];
    this.#byApp.set(files.config.name, kept.slice(-KEPT_REVIEWS));
    return { id, changes: review.changes.map(shownChange), newTools: review.newTools.map(visible) };
  }
}
