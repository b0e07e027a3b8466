import { objectAt } from "../settings.ts";
import { lastAmount, type SwitchReader } from "./switches.ts";

/** The one built-in profile that has every server's tools. */
const WRITE = "write";

export const zedSwitches: SwitchReader = ({ files, read }) => {
  // Only the user's own settings configure the agent.
  const agent = objectAt(read(files[0]), "agent");
  const profiles = objectAt(agent, "profiles");
  const chosen = String(agent.default_profile ?? WRITE);
  const hasAll = objectAt(profiles, chosen).enable_all_context_servers ?? !(chosen in profiles && chosen !== WRITE);
  const permissions = Object.entries(objectAt(agent, "tool_permissions", "tools"));
  const timeoutMs = lastAmount(files.map((file) => read(file).context_server_timeout), 1000);
  return (server) => {
    const toolsIn = (profile: string, isOn: boolean): string[] =>
      Object.entries(objectAt(profiles, profile, "context_servers", server, "tools"))
        .filter(([, value]) => value === isOn).map(([tool]) => tool);
    const withDefault = (mode: string): string[] =>
      permissions.filter(([key, rule]) => key.startsWith(`mcp:${server}:`) && objectAt(rule).default === mode)
        .map(([key]) => key.slice(`mcp:${server}:`.length));
    const denied = toolsIn(chosen, false);
    const other = Object.keys(profiles).find((profile) =>
      profile !== chosen && (toolsIn(profile, false).some((tool) => !denied.includes(tool)) ||
        objectAt(profiles, profile).enable_all_context_servers !== true && toolsIn(profile, true).length > 0)
    );
    return {
      off: !hasAll && toolsIn(chosen, true).length === 0,
      differsIn: other && `the profile ${other}`,
      enabledTools: hasAll ? undefined : toolsIn(chosen, true),
      deniedTools: [...denied, ...withDefault("deny")],
      asks: withDefault("confirm").length > 0,
      timeoutMs,
    };
  };
};
