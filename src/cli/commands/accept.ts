import { messageOf, UsageError, WeirError } from "../../base/errors.ts";
import { suggest } from "../../base/suggest.ts";
import { plural, quote } from "../../base/text.ts";
import { acceptChanges, reviewApp } from "../../gateway/review.ts";
import { Database } from "../../store/sqlite/database.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, YES_FLAG } from "../common.ts";
import { comparisonText, findApp } from "../drift_view.ts";
import { confirmOrThrow, print, tell } from "../output.ts";

export const command = defineCommand({
  usage: ["accept APP [TOOL…] [--yes]", "accept GUARDFILE [TOOL…] [--yes]"],
  about: "Shows what weir diff shows, and locks exactly that. Running gateways pick the new lock up.",
  example: "weir accept files read_text_file",
  flags: { ...CONFIG_FLAG, ...YES_FLAG },
  args: [1, Infinity],
  async run({ flags, args: [name, ...tools] }): Promise<number> {
    const { files } = await findApp(name, flags.config);
    const allowed = files.guardfile?.can ?? tools;
    const stray = tools.find((tool) => !allowed.includes(tool));
    if (stray) throw new UsageError(`${name} does not allow ${quote(stray)}; ${suggest(stray, allowed)}`);
    const review = await reviewApp(files).catch((error) => {
      throw new WeirError(`${name} cannot be checked: ${messageOf(error)}`);
    });
    const shown = review.changes.filter(({ tool }) => tools.length === 0 || tools.includes(tool));
    print(comparisonText(files.config.name, { changes: shown, newTools: review.newTools }));

    const changes = shown.filter(({ kind }) => kind !== "duplicated");
    if (changes.length < shown.length) {
      tell("A name with two definitions cannot be accepted; the server has to settle on one.");
    }
    if (changes.length > 0 || review.newTools.length > 0) {
      confirmOrThrow(
        changes.length > 0 ? `Lock ${plural(changes.length, "tool")} as shown?` : "Stop mentioning the new tools?",
        flags.yes,
      );
      using db = new Database();
      await acceptChanges(db, review, changes);
      tell(`Locked ${plural(changes.length, "tool")}.`);
    }
    return changes.length < shown.length ? 1 : 0;
  },
});
