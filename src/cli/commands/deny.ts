import { decideInTerminal, UNUSED_CONFIG_FLAG } from "../approval_view.ts";
import { defineCommand } from "../command.ts";
import { YES_FLAG } from "../common.ts";
import { tell } from "../output.ts";

export const command = defineCommand({
  usage: ["deny REF [--yes]"],
  about: "Shows a waiting call and refuses it, or takes back an approval that is not spent yet.\n" +
    "weir approvals lists the references.",
  example: "weir deny 3f9c2a71be",
  flags: { ...YES_FLAG, ...UNUSED_CONFIG_FLAG },
  args: [1, 1],
  async run({ flags, args: [ref] }): Promise<void> {
    await decideInTerminal(ref, "denied", flags.yes);
    tell("Denied. The same call is refused for an hour.");
  },
});
