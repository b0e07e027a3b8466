// Values go to the page as text, since the browser's JSON.parse would round a large number.
import { escapeUnseen, visible } from "../base/text.ts";
import type { Approval } from "../store/approvals.ts";
import { toolWithApp } from "../store/audit.ts";
import { isObject, parseJson } from "../wire/json.ts";
import type { ShownApproval } from "./routes.ts";

/** JSON text, with a line break after each `\n`, so that a file's content can be read. */
export function valueText(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  return escapeUnseen(JSON.stringify(value, null, 2)).replace(/\\./g, (escape) => escape === "\\n" ? "\\n\n" : escape);
}

export function shownApproval(approval: Approval): ShownApproval {
  const args = parseJson(approval.args);
  return {
    ...approval,
    tool: visible(toolWithApp(approval)),
    justification: approval.justification && visible(approval.justification),
    args: Object.entries(isObject(args) ? args : { args }).map(([name, value]) => {
      return { name: visible(name), value: valueText(value) };
    }),
  };
}
