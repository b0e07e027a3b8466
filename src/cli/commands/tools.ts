import { shellWord } from "../../base/shell.ts";
import { byteLength, compareText, plural } from "../../base/text.ts";
import { expectLoaded } from "../../config/setup.ts";
import { findDrift } from "../../contract/drift.ts";
import { hintOf } from "../../contract/tool.ts";
import { configWords } from "../../setup/advice.ts";
import { offeredBy, rolesWithout } from "../../setup/offer.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, JSON_FLAG } from "../common.ts";
import { findApp } from "../drift_view.ts";
import { kilobytes } from "../layout.ts";
import { print, printJson, table, tell } from "../output.ts";
import { WaitingLine } from "../waiting_line.ts";

export const command = defineCommand({
  usage: ["tools (APP | GUARDFILE) [--json]"],
  about: "Connects to a server and lists all that it offers: each tool's readOnlyHint, whether the guardfile\n" +
    "allows it, and how much it adds to the list that a model reads.",
  example: "weir tools files",
  flags: { ...CONFIG_FLAG, ...JSON_FLAG },
  args: [1, 1],
  async run({ flags, args: [name] }): Promise<void> {
    const { files: found, config } = await findApp(name, flags.config);
    const files = expectLoaded(found);
    const live = await WaitingLine.for(name, () => offeredBy(files));
    const { can, volatile, withhold } = files.guardfile;
    const drift = findDrift({ allowed: can, volatile, lock: files.lock }, live);
    const rows = live.toSorted((a, b) => compareText(a.name, b.name)).map((tool) => ({
      tool: tool.name,
      hint: hintOf(tool),
      allowed: can.includes(tool.name),
      withheld: withhold.has(tool.name),
      drifted: drift.has(tool.name),
      not_bound_by: config ? rolesWithout(config, name, tool.name).map(({ role }) => role) : [],
      bytes: byteLength(JSON.stringify(tool)),
    }));
    if (flags.json) return printJson(rows);
    const standing = ({ allowed, withheld, drifted, not_bound_by: roles }: typeof rows[number]): string => {
      if (!allowed) return withheld ? "withheld" : "no";
      return drifted ? "yes, but drifted" : roles.length > 0 ? `yes, but not for ${roles.join(", ")}` : "yes";
    };
    const cells = rows.map((row) => [row.tool, row.hint, kilobytes(row.bytes).padStart(7), standing(row)]);
    print(table([["TOOL", "HINT", "   SIZE", "ALLOWED"], ...cells]));
    const allowed = rows.filter((row) => row.allowed);
    const size = kilobytes(allowed.reduce((sum, { bytes }) => sum + bytes, 0));
    const target = shellWord(name) + configWords(flags.config);
    tell(`\n${allowed.length} of ${plural(rows.length, "tool")} allowed, ${size} in the list.`);
    if (rows.some((row) => !row.allowed && !row.withheld)) tell(`To allow more: weir allow ${target} TOOL…`);
    if (drift.size > 0) tell(`To see what has drifted: weir diff ${target}`);
  },
});
