import { objectAt } from "../settings.ts";
import { globsAfter, inToolName, lastAmount, type SwitchReader } from "./switches.ts";

interface Permission {
  /** Over `SERVER_TOOL`. */
  glob: string;
  action: unknown;
}

/** `tools` is the older way to say `permission`. Of the rules that match a tool, the last counts. */
function permissionsIn(settings: unknown): Permission[] {
  return [
    ...Object.entries(objectAt(settings, "tools")).map(([glob, isOn]) => ({ glob, action: isOn ? "allow" : "deny" })),
    ...Object.entries(objectAt(settings, "permission")).map(([glob, action]) => ({
      glob,
      action: typeof action === "string" ? action : objectAt(action)["*"],
    })),
  ];
}

export const opencodeSwitches: SwitchReader = ({ files, read }) => {
  const settings = files.map(read);
  const permissions = settings.flatMap(permissionsIn);
  const agents = settings.flatMap((each) => Object.entries(objectAt(each, "agent")));
  return (server) => {
    const toolsOf = ({ glob }: Permission): string[] => globsAfter(`${inToolName(server)}_`, glob);
    // A rule for every tool holds behind weir as well.
    const isAbout = (rule: Permission): boolean => rule.glob !== "*" && toolsOf(rule).length > 0;
    let deniedTools: string[] = [];
    let excepted: string[] = [];
    for (const rule of permissions) {
      const tools = toolsOf(rule);
      if (tools.includes("*")) [deniedTools, excepted] = [[], []];
      if (rule.action === "deny") deniedTools.push(...tools);
      else if (deniedTools.includes("*")) excepted.push(...tools);
    }
    const [agent] = agents.find(([, each]) => permissionsIn(each).some(isAbout)) ?? [];
    const isClosed = deniedTools.includes("*");
    return {
      off: isClosed && excepted.length === 0 && agent === undefined,
      differsIn: agent && `the agent ${agent}`,
      enabledTools: isClosed ? excepted : undefined,
      deniedTools: deniedTools.filter((glob) => glob !== "*"),
      asks: permissions.some((rule) => rule.action === "ask" && isAbout(rule)),
      timeoutMs: lastAmount(settings.map((each) => objectAt(each, "experimental").mcp_timeout)),
    };
  };
};
