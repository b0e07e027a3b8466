// What an app's server offers now, and who gets which tool.
import { messageOf, WeirError } from "../base/errors.ts";
import { bindsTool } from "../catalog/tier1.ts";
import type { LoadedApp } from "../config/setup.ts";
import type { Config } from "../config/types.ts";
import type { Tool } from "../contract/tool.ts";
import { inspectUpstream } from "../upstream/inspect.ts";

export async function offeredBy({ config, guardfile }: LoadedApp): Promise<Tool[]> {
  const { tools } = await inspectUpstream(guardfile, config).catch((error) => {
    throw new WeirError(`${config.name} cannot be asked for its tools: ${messageOf(error)}`);
  });
  return tools;
}

/** The roles that bind some of an app's tools, but not this one, each with the place of its binding. */
export function rolesWithout({ roles }: Config, app: string, tool: string): { role: string; where: string }[] {
  return [...roles].flatMap(([role, bindings]) => {
    const own = bindings.filter((binding) => binding.app === app);
    return own.length === 0 || bindsTool(own, tool) ? [] : [{ role, where: own[0].where }];
  });
}
