import { SqliteStore } from "../../store/sqlite/sqlite_store.ts";
import { parseJson } from "../../wire/json.ts";
import { approvalText, UNUSED_CONFIG_FLAG } from "../approval_view.ts";
import { defineCommand } from "../command.ts";
import { JSON_FLAG } from "../common.ts";
import { print, printJson, tell } from "../output.ts";

export const command = defineCommand({
  usage: ["approvals [--json]"],
  about: "Lists the calls that wait for a person, oldest first.",
  example: "weir approvals",
  flags: { ...JSON_FLAG, ...UNUSED_CONFIG_FLAG },
  async run({ flags }): Promise<void> {
    await using store = new SqliteStore();
    const pending = await store.pendingApprovals();
    if (flags.json) {
      return printJson(pending.map(({ ref, user, app, tool, args, justification, rule, expiresAt }) => {
        const expires_at = new Date(expiresAt).toISOString();
        return { ref, user, app, tool, args: parseJson(args), justification, rule, expires_at };
      }));
    }
    for (const approval of pending) print(`${approvalText(approval)}\n`);
    tell(pending.length > 0 ? "Decide with weir approve REF or weir deny REF." : "No call is waiting for approval.");
  },
});
