// The page's files as text, so that they travel inside the bundle and the binary.
import { stripTypeScriptTypes } from "node:module";
import apiTs from "./page/api.ts" with { type: "text" };
import approvalsTs from "./page/approvals.ts" with { type: "text" };
import auditTs from "./page/audit.ts" with { type: "text" };
import auditRowTs from "./page/audit_row.ts" with { type: "text" };
import bannerTs from "./page/banner.ts" with { type: "text" };
import baseCss from "./page/base.css" with { type: "text" };
import cardsCss from "./page/cards.css" with { type: "text" };
import catalogCss from "./page/catalog.css" with { type: "text" };
import catalogTs from "./page/catalog.ts" with { type: "text" };
import chainTs from "./page/chain.ts" with { type: "text" };
import connectionsTs from "./page/connections.ts" with { type: "text" };
import domTs from "./page/dom.ts" with { type: "text" };
import driftTs from "./page/drift.ts" with { type: "text" };
import iconSvg from "./page/icon.svg" with { type: "text" };
import indexHtml from "./page/index.html" with { type: "text" };
import inspectorTs from "./page/inspector.ts" with { type: "text" };
import lanesTs from "./page/lanes.ts" with { type: "text" };
import mainTs from "./page/main.ts" with { type: "text" };
import requestCardTs from "./page/request_card.ts" with { type: "text" };
import requestStatusTs from "./page/request_status.ts" with { type: "text" };
import reviewTs from "./page/review.ts" with { type: "text" };
import searchTs from "./page/search.ts" with { type: "text" };
import statusesTs from "./page/statuses.ts" with { type: "text" };
import viewerTs from "./page/viewer.ts" with { type: "text" };
import wordDiffTs from "./page/word_diff.ts" with { type: "text" };

export interface Asset {
  type: string;
  text: string;
}

function served(type: string, files: Record<string, string>): [string, Asset][] {
  // Types are blanked out in place, so the page needs no build step, and the browser's line numbers are the source's.
  return Object.entries(files).map(([path, text]) => {
    return [path, { type, text: path.endsWith(".ts") ? stripTypeScriptTypes(text) : text }];
  });
}

/** By path below the token. */
export const ASSETS: ReadonlyMap<string, Asset> = new Map([
  ...served("text/html", { "": indexHtml }),
  ...served("image/svg+xml", { "icon.svg": iconSvg }),
  ...served("text/css", { "base.css": baseCss, "cards.css": cardsCss, "catalog.css": catalogCss }),
  ...served("text/javascript", {
    "api.ts": apiTs,
    "approvals.ts": approvalsTs,
    "audit.ts": auditTs,
    "audit_row.ts": auditRowTs,
    "banner.ts": bannerTs,
    "catalog.ts": catalogTs,
    "chain.ts": chainTs,
    "connections.ts": connectionsTs,
    "dom.ts": domTs,
    "drift.ts": driftTs,
    "inspector.ts": inspectorTs,
    "lanes.ts": lanesTs,
    "main.ts": mainTs,
    "request_card.ts": requestCardTs,
    "request_status.ts": requestStatusTs,
    "review.ts": reviewTs,
    "search.ts": searchTs,
    "statuses.ts": statusesTs,
    "viewer.ts": viewerTs,
    "word_diff.ts": wordDiffTs,
  }),
]);
