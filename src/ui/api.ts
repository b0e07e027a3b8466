// What the page may ask, and do.
import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { escapeUnseen } from "../base/text.ts";
import type { Store } from "../store/store.ts";
import { catalogData } from "./catalog_data.ts";
import { DriftReviews } from "./drift_reviews.ts";
import type { AuditPage, Handlers, Pulse, Query } from "./routes.ts";
import { shownApproval } from "./values.ts";
import type { WatchedSetup } from "./watched_setup.ts";

const AUDIT_PAGE_ROWS = 100;
const MAX_AUDIT_PAGES = 20;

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
    return { ...ofFiles, pending, lastRow: (await store.head()).seq };
  } catch (error) {
    // The catalog needs no database.
    return { ...ofFiles, pending: [], problems: [...problems, messageOf(error)] };
  }
}

async function auditRows(store: Store, query: Query<"GET api/audit">): Promise<AuditPage> {
  const { event, decision, user, tool, pages: asked = "" } = query;
  const pages = Math.min(Math.max(parseInt(asked) || 1, 1), MAX_AUDIT_PAGES);
  const count = pages * AUDIT_PAGE_ROWS;
  const found = await store.newestRows({ event, decision, user, tool: tool && `*${tool}*` }, count + 1);
  return {
    rows: found.slice(0, count).map((row) => ({ ...row, args: row.args && escapeUnseen(row.args) })),
    more: found.length > count && pages < MAX_AUDIT_PAGES,
  };
}

export function apiRoutes(files: WatchedSetup, store: Store, clock: Clock): Handlers {
  const drift = new DriftReviews(files, store, clock);
  const decide = async <State extends "approved" | "denied">(ref = "", state: State): Promise<{ state: State }> => {
    await store.decide(ref, { state, where: "weir ui" });
    return { state };
  };
  return {
    "GET api/pulse": () => pulse(files, store, drift),
    "GET api/catalog": async ({ session, "policy-filter": filter }) => {
      return catalogData(await files.current(), session, filter === undefined ? undefined : filter === "true");
    },
    "GET api/approvals": async () => (await store.pendingApprovals()).map(shownApproval),
    "POST api/approve": ({ ref }) => decide(ref, "approved"),
    "POST api/deny": ({ ref }) => decide(ref, "denied"),
    "GET api/drift": ({ reading = "" }) => drift.overview(reading.split(",")),
    "POST api/check": ({ app = "" }) => drift.check(app),
    "POST api/accept": ({ app = "", review = "", change }) => {
      return drift.accept(app, review, change === undefined ? undefined : Number(change));
    },
    "GET api/audit": (query) => auditRows(store, query),
    "GET api/chain": () => store.verify(),
  };
}
