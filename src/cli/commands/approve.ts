import { decideInTerminal, UNUSED_CONFIG_FLAG } from "../approval_view.ts";
import { defineCommand } from "../command.ts";
import { YES_FLAG } from "../common.ts";
import { tell } from "../output.ts";

export const command = defineCommand({
  usage: ["approve REF [--yes]"],
  about: "Shows a waiting call and lets it run once. weir approvals lists the references.",
  example: "weir approve 3f9c2a71be",
  flags: { ...YES_FLAG, ...UNUSED_CONFIG_FLAG },
  args: [1, 1],
  async run({ flags, args: [ref] }): Promise<void> {
    await decideInTerminal(ref, "approved", flags.yes);
    tell("Approved. It runs now if it is still held, or else once when it is made again within an hour.");
  },
});
