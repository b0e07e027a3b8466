// What `approvals`, `approve` and `deny` share.
import { escapeUnseen, visible } from "../base/text.ts";
import { type Approval, expectOpen } from "../store/approvals.ts";
import { toolWithApp } from "../store/audit.ts";
import { SqliteStore } from "../store/sqlite/sqlite_store.ts";
import { parseJson } from "../wire/json.ts";
import { CONFIG_FLAG } from "./common.ts";
import { confirmOrThrow, print, table } from "./output.ts";

/** For commands that read only the state folder, so that one set of flags serves every command in a script. */
export const UNUSED_CONFIG_FLAG = {
  config: { ...CONFIG_FLAG.config, help: "has no effect: all gateway files share the state folder (WEIR_STATE_DIR)" },
} as const;

/** The whole call, never cut short. */
export function approvalText({ ref, user, app, tool, args, justification, rule, expiresAt }: Approval): string {
  const facts = [["  user", user], ["  rule", rule], ["  expires", new Date(expiresAt).toISOString()]];
  if (justification) facts.push(["  justification", justification]);
  const shown = escapeUnseen(JSON.stringify(parseJson(args), null, 2)).replaceAll("\n", "\n  ");
  return `${ref}  ${visible(toolWithApp({ app, tool }))}\n${table(facts)}\n  ${shown}`;
}

export async function decideInTerminal(ref: string, state: "approved" | "denied", yes: boolean): Promise<void> {
  await using store = new SqliteStore();
  const approval = expectOpen(ref, await store.findApproval(ref), state);
  print(approvalText(approval));
  confirmOrThrow(`${state === "approved" ? "Approve" : "Deny"} this call of ${toolWithApp(approval)}?`, yes);
  await store.decide(ref, { state, where: "the terminal" });
}
