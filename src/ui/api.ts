// What the page may ask, and do.
import { messageOf } from "../base/errors.ts";
import { escapeUnseen } from "../base/text.ts";
import { Approvals } from "../store/approvals.ts";
import { type AuditRow, chainHead } from "../store/audit.ts";
import { verifyChain } from "../store/sqlite/audit_chain.ts";
import { newestRows } from "../store/sqlite/audit_query.ts";
import type { Database } from "../store/sqlite/database.ts";
import { catalogData } from "./catalog_data.ts";
import { DriftReviews } from "./drift_reviews.ts";
import type { Routes } from "./server.ts";
import { shownApproval } from "./values.ts";
import type { WatchedSetup } from "./watched_setup.ts";

const AUDIT_PAGE_ROWS = 100;
const MAX_AUDIT_PAGES = 20;

/** Enough for the page to tell what it must load again. */
interface Pulse {
  files: number;
  problems: string[];
  drifted: number;
  pending: string[];
  lastRow?: number;
}

async function pulse(files: WatchedSetup, approvals: Approvals, db: Database): Promise<Pulse> {
  const { version, setup, problems } = await files.current();
  const ofFiles = {
    files: version,
    problems,
    drifted: setup?.apps.reduce((sum, { drift }) => sum + drift.size, 0) ?? 0,
  };
  try {
    const pending = (await approvals.pending()).map(({ ref }) => ref);
    return { ...ofFiles, pending, lastRow: (await db.read(() => chainHead(db))).seq };
  } catch (error) {
    // The catalog needs no database.
    return { ...ofFiles, pending: [], problems: [...problems, messageOf(error)] };
  }
}

async function auditRows(db: Database, query: URLSearchParams): Promise<{ rows: AuditRow[]; more: boolean }> {
  const { event, decision, user, tool, pages: asked } = Object.fromEntries(query);
  const pages = Math.min(Math.max(parseInt(asked) || 1, 1), MAX_AUDIT_PAGES);
  const count = pages * AUDIT_PAGE_ROWS;
  const found = await newestRows(db, { event, decision, user, tool: tool && `*${tool}*` }, count + 1);
  return {
    rows: found.slice(0, count).map((row) => ({ ...row, args: row.args && escapeUnseen(row.args) })),
    more: found.length > count && pages < MAX_AUDIT_PAGES,
  };
}

export function apiRoutes(files: WatchedSetup, db: Database): Routes {
  const approvals = new Approvals(db);
  const drift = new DriftReviews(files, db);
  const decide = async (query: URLSearchParams, state: "approved" | "denied"): Promise<unknown> => {
    await approvals.decide(query.get("ref") ?? "", state, "weir ui");
    return { state };
  };
  return new Map(Object.entries<(query: URLSearchParams) => Promise<unknown>>({
    "GET api/pulse": () => pulse(files, approvals, db),
    "GET api/catalog": async (query) => {
      const preview = query.has("policy-filter") ? query.get("policy-filter") === "true" : undefined;
      return catalogData(await files.current(), query.get("session"), preview);
    },
    "GET api/approvals": async () => (await approvals.pending()).map(shownApproval),
    "POST api/approve": (query) => decide(query, "approved"),
    "POST api/deny": (query) => decide(query, "denied"),
    "GET api/drift": () => drift.overview(),
    "POST api/check": (query) => drift.check(query.get("app") ?? ""),
    "POST api/accept": (query) => {
      const index = query.has("change") ? Number(query.get("change")) : undefined;
      return drift.accept(query.get("app") ?? "", query.get("review") ?? "", index);
    },
    "GET api/audit": (query) => auditRows(db, query),
    "GET api/chain": () => verifyChain(db),
  }));
}
