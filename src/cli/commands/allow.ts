import { UsageError, WeirError } from "../../base/errors.ts";
import { MAX_FILE_BYTES } from "../../base/limits.ts";
import { readSaved, replaceSaved } from "../../base/saved_text.ts";
import { shellWord } from "../../base/shell.ts";
import { suggest } from "../../base/suggest.ts";
import { quote } from "../../base/text.ts";
import { expectLoaded, type LoadedApp } from "../../config/setup.ts";
import { adopt, findDrift } from "../../contract/drift.ts";
import { unlocked } from "../../contract/lock.ts";
import { updateLock } from "../../contract/lock_file.ts";
import { hintOf } from "../../contract/tool.ts";
import { kdlString } from "../../guardfile/emit.ts";
import { parseGuardfile } from "../../guardfile/parse.ts";
import { configWords } from "../../setup/advice.ts";
import { editingSetup } from "../../setup/client_records.ts";
import { offeredBy, rolesWithout } from "../../setup/offer.ts";
import { appendChildren } from "../../kdl/edit.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG } from "../common.ts";
import { findApp } from "../drift_view.ts";
import { hanging } from "../layout.ts";
import { print, tell } from "../output.ts";
import { WaitingLine } from "../waiting_line.ts";

const CLAIMS = { "read-only": "declared read-only", mutating: "declared mutating", silent: "no hint" };

async function allow(files: LoadedApp, target: string, tools: string[], extra: string): Promise<void> {
  const { path, withhold, volatile } = files.guardfile;
  const withheld = tools.find((tool) => withhold.has(tool));
  if (withheld) throw new WeirError(`${path}: withholds ${quote(withheld)}; remove that node first`);
  const saved = readSaved(path!, MAX_FILE_BYTES);
  const live = await WaitingLine.for(target, () => offeredBy(files));
  const names = live.map(({ name }) => name);
  const stray = tools.find((tool) => !names.includes(tool));
  if (stray) throw new UsageError(`${target} offers no tool ${quote(stray)}; ${suggest(stray, names)}`);
  const text = appendChildren(saved.text!, path!, ["mcp-upstream"], tools.map((tool) => `can ${kdlString(tool)}`));
  parseGuardfile(text, path!);
  // The lock goes first, so that no gateway trusts a later answer. An entry that it has already is kept.
  const lock = await updateLock(path!, (current) => adopt(current, unlocked(current, tools), live));
  replaceSaved(saved, text);
  const drift = findDrift({ allowed: tools, volatile, lock }, live);
  for (const tool of tools) {
    print(`Allowed ${quote(tool)} (${CLAIMS[hintOf(live[names.indexOf(tool)])]}).`);
    if (drift.has(tool)) {
      tell(`It differs from its earlier lock, and waits for: weir diff ${shellWord(target)}${extra}`);
    }
  }
}

export const command = defineCommand({
  usage: ["allow (APP | GUARDFILE) TOOL…"],
  about: "Adds can lines to a guardfile, and locks those tools as the server lists them now. Comments stay.\n" +
    "Running gateways pick the change up.",
  example: "weir allow files write_file edit_file",
  flags: CONFIG_FLAG,
  args: [2, Infinity],
  run: ({ flags, args: [name, ...words] }) =>
    editingSetup(async () => {
      const { files: found, config } = await findApp(name, flags.config);
      const files = expectLoaded(found);
      const tools = [...new Set(words)];
      const { can } = files.guardfile;
      const fresh = tools.filter((tool) => !can.includes(tool));
      if (fresh.length > 0) await allow(files, name, fresh, configWords(flags.config));
      for (const tool of tools) if (can.includes(tool)) print(`${quote(tool)} is allowed already.`);
      if (!config) return;
      for (const tool of tools) {
        for (const { role, where } of rolesWithout(config, name, tool)) {
          tell(hanging("", `The role ${role} does not get ${quote(tool)}; add it to the bind at ${where}`));
        }
      }
    }),
});
