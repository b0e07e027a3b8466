// What the page may ask, and do.
import { accountName } from "../base/account.ts";
import type { Clock } from "../base/clock.ts";
import { messageOf, WeirError } from "../base/errors.ts";
import { readStandingTerms } from "../gateway/approval_standing.ts";
import type { Store } from "../store/store.ts";
import { auditPage, chainState } from "./audit_data.ts";
import { catalogData } from "./catalog_data.ts";
import { DriftReviews } from "./drift_reviews.ts";
import { RequestList } from "./requests.ts";
import type { Handlers, Pulse } from "./routes.ts";
import { shownApproval } from "./values.ts";
import type { WatchedSetup } from "./watched_setup.ts";

async function pulse(files: WatchedSetup, store: Store, drift: DriftReviews): Promise<Pulse> {
  const { version, setup, problems } = await files.current();
  const ofFiles = {
    files: version,
    problems,
    reviews: drift.version,
    drifted: setup?.apps.reduce((sum, { drift }) => sum + drift.size, 0) ?? 0,
  };
  try {
    const pending = (await store.pendingApprovals()).map(({ ref }) => ref);
    const { seq, hash } = await store.head();
    return { ...ofFiles, pending, lastRow: seq, lastHash: hash };
  } catch (error) {
    // The catalog needs no database.
    return { ...ofFiles, pending: [], problems: [...problems, messageOf(error)] };
  }
}

export function apiRoutes(files: WatchedSetup, store: Store, clock: Clock): Handlers {
  const drift = new DriftReviews(files, store, clock);
  const requests = new RequestList(store, clock);
  const decider = { where: "weir ui", by: accountName() };
  return {
    "GET api/pulse": () => pulse(files, store, drift),
    "GET api/catalog": async ({ session, "policy-filter": filter }) => {
      return catalogData(await files.current(), session, filter === undefined ? undefined : filter === "true");
    },
    "GET api/approvals": async () => (await store.pendingApprovals()).map(shownApproval),
    "GET api/requests": ({ showing }) => requests.current(showing ? showing.split(",") : []),
    "POST api/approve": async ({ ref = "", for: duration, when }) => {
      if (when !== undefined && duration === undefined) throw new WeirError("a condition needs a duration");
      const standing = duration === undefined ? undefined : await readStandingTerms(duration, when);
      await store.decide(ref, { state: "approved", standing, ...decider });
      return { state: "approved" };
    },
    "POST api/deny": async ({ ref = "", reason }) => {
      await store.decide(ref, { state: "denied", reason, ...decider });
      return { state: "denied" };
    },
    "GET api/drift": ({ reading = "" }) => drift.overview(reading.split(",")),
    "POST api/check": ({ app = "" }) => drift.check(app),
    "POST api/accept": ({ app = "", review = "", change }) => {
      return drift.accept(app, review, change === undefined ? undefined : Number(change));
    },
    "GET api/audit": (query) => auditPage(store, query),
    "GET api/chain": () => chainState(store),
  };
}
