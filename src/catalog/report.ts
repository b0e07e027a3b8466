import { describeVerdict, listVerdict } from "../policy/verdict.ts";
import type { Catalog } from "./catalog.ts";
import type { Entry } from "./entry.ts";
import { qualify } from "./names.ts";
import type { View } from "./view.ts";

export type Status =
  | "visible"
  | "approve_gated"
  | "denied_visible"
  | "hidden_policy"
  | "no_binding"
  | "drifted"
  | "unavailable"
  | "invalid";

export interface ToolStatus {
  status: Status;
  reason: string;
}

export interface CatalogRow extends ToolStatus {
  name: string;
  app: string | null;
  tool: string;
}

/** Where one tool stands for one subject, and why. */
export function statusOf(view: View, entry: Entry): ToolStatus {
  const { name, fault, guardfile, tool } = entry;
  if (!view.tier1.bound.has(name)) {
    const { roles } = view.subject;
    return {
      status: "no_binding",
      reason: roles.length ? `not bound by ${roles.join(" or ")}` : "the session has no role",
    };
  }
  if (fault) {
    return {
      status: fault.kind === "drifted" || fault.kind === "invalid" ? fault.kind : "unavailable",
      reason: fault.reason,
    };
  }
  const rules = view.findRules(entry);
  const verdict = listVerdict(rules, entry.native);
  const reason = describeVerdict(verdict);
  if (verdict.effect === "deny") return { status: view.resolve(name) ? "denied_visible" : "hidden_policy", reason };
  if (entry.source === "withheld") {
    return { status: "visible", reason: `withheld: ${entry.withheld.reason}` };
  }
  if (verdict.effect === "approve") return { status: "approve_gated", reason };
  if (guardfile?.confirm.has(tool)) return { status: "approve_gated", reason: "gated by the guardfile's confirm" };
  const conditional = rules.filter((rule) => rule.when).map((rule) => `"${rule.name}"`);
  return {
    status: "visible",
    reason: conditional.length ? `each call is checked by rule ${conditional.join(", ")}` : reason,
  };
}

/** A row for every tool, and one for each app whose guardfile cannot be loaded. */
export function reportCatalog(catalog: Catalog, view: View): CatalogRow[] {
  const rows = catalog.inventory.map((entry): CatalogRow => {
    return { name: entry.name, app: entry.app, tool: entry.tool, ...statusOf(view, entry) };
  });
  for (const files of catalog.setup.apps) {
    if (files.state === "loaded" || files.guardfile) continue;
    const app = files.config.name;
    rows.push({ name: qualify(app, "*"), app, tool: "*", status: "unavailable", reason: files.fault });
  }
  return rows;
}
