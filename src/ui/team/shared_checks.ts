// The latest check of each app, in the store, since the page's next request may reach another replica.
import type { Records } from "../../store/store.ts";
import { parseJson } from "../../wire/json.ts";
import type { SharedCheck, SharedChecks } from "../drift_reviews.ts";

const SPACE = "page-checks";
const KEEP_MS = 3_600_000;

export function sharedChecks(records: Records): SharedChecks {
  return {
    async get(app): Promise<SharedCheck | undefined> {
      const text = await records.get(SPACE, app);
      const kept = text ? parseJson(text) as { version: number; check: SharedCheck } : undefined;
      return kept?.version === 1 ? kept.check : undefined;
    },
    put: (app, check) => records.put(SPACE, app, JSON.stringify({ version: 1, check }), { ttlMs: KEEP_MS }),
  };
}
