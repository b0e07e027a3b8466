import { dirname, join } from "node:path";
import { namesAt, objectAt } from "../settings.ts";
import { globsAfter, inToolName, type SwitchReader } from "./switches.ts";

export const gooseSwitches: SwitchReader = ({ file, read }) => {
  const extensions = objectAt(read(file), "extensions");
  const permissions = read(join(dirname(file), "permission.yaml"));
  return (server) => {
    const name = String(objectAt(extensions, server).name ?? server);
    const prefix = `${inToolName(name.replace(/\s/g, "")).toLowerCase()}__`;
    const toolsUnder = (level: string): string[] =>
      namesAt(permissions, "user", level).flatMap((tool) => globsAfter(prefix, tool));
    return { deniedTools: toolsUnder("never_allow"), asks: toolsUnder("ask_before").length > 0 };
  };
};
