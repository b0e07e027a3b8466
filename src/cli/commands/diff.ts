import { messageOf } from "../../base/errors.ts";
import { shellWord } from "../../base/shell.ts";
import { type AppFiles, loadSetup } from "../../config/setup.ts";
import type { Comparison } from "../../contract/diff.ts";
import { hasDrift, reviewApp } from "../../gateway/review.ts";
import { configWords } from "../../setup/advice.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, configPath, JSON_FLAG } from "../common.ts";
import { comparisonText, findApp } from "../drift_view.ts";
import { print, printJson, tell } from "../output.ts";

interface AppComparison extends Comparison {
  app: string;
  error: string | null;
}

async function examine(files: AppFiles): Promise<AppComparison> {
  const app = files.config.name;
  try {
    const { changes, newTools } = await reviewApp(files);
    return { app, changes, newTools, error: null };
  } catch (error) {
    return { app, changes: [], newTools: [], error: messageOf(error) };
  }
}

export const command = defineCommand({
  usage: ["diff [APP | GUARDFILE] [--json]"],
  about:
    "Connects to each server and shows how its tools differ from the lock. Exits 1 on drift, or if one cannot be checked.",
  example: "weir diff files",
  flags: { ...CONFIG_FLAG, ...JSON_FLAG },
  args: [0, 1],
  async run({ flags, args: [name] }): Promise<number> {
    const apps = name ? [(await findApp(name, flags.config)).files] : (await loadSetup(configPath(flags.config))).apps;
    const findings = await Promise.all(apps.map(examine));
    if (flags.json) {
      printJson(
        findings.map(({ app, changes, newTools, error }) => ({
          app,
          changes: changes.map(({ name, kind, fields }) => ({ tool: name, kind, fields })),
          new_tools: newTools,
          error,
        })),
      );
    }
    for (const finding of flags.json ? [] : findings) {
      if (finding.error) tell(`weir: ${finding.app} cannot be checked: ${finding.error}`);
      else print(comparisonText(finding.app, finding));
      if (hasDrift(finding)) {
        tell(
          `If you trust this change, run: weir accept ${shellWord(name ?? finding.app)}${configWords(flags.config)}`,
        );
      }
    }
    return findings.some((finding) => finding.error || hasDrift(finding)) ? 1 : 0;
  },
});
