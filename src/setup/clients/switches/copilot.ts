import { dirname, join } from "node:path";
import { namesAt } from "../settings.ts";
import type { SwitchReader } from "./switches.ts";

export const copilotSwitches: SwitchReader = ({ files: [first], project, read }) => {
  const off = [
    ...["settings.json", "config.json"].map((name) => join(dirname(first), name)),
    ...project ? ["settings.json", "settings.local.json"].map((name) => join(project, ".github", "copilot", name)) : [],
  ].flatMap((file) => namesAt(read(file), "disabledMcpServers"));
  return (server) => ({ off: off.includes(server) });
};
