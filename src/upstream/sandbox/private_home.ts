import { dirname, join, relative } from "node:path";
import { stateFileFor } from "../../base/state_files.ts";
import type { StdioEndpoint } from "../../guardfile/types.ts";
import { ancestorsOf, isWithin, linkTargetOf, realPathOf } from "./paths.ts";

/**
 * Makes the home folder of a sandboxed server, which lasts between its starts. What the sandbox names in the user's home
 * is linked into it, so that the server finds `~/.aws` where it looks for it.
 */
export function preparePrivateHome(
  { command, args, cwd, env }: StdioEndpoint,
  { home, named, owner }: { home: string; named: readonly string[]; owner?: string },
): string {
  const key = JSON.stringify([command, args, cwd, env.map(({ name, value }) => [name, owner ?? value]), owner]);
  const given = stateFileFor("sandboxes", key, "home");
  Deno.mkdirSync(given, { recursive: true, mode: 0o700 });
  const folder = realPathOf(given);
  for (const path of named.filter((path) => isWithin(path, home) && path !== home).toSorted()) {
    const link = join(folder, relative(home, path));
    // The server may have put links here, which must not lead weir to write elsewhere.
    if (ancestorsOf(link).some((each) => isWithin(each, folder) && linkTargetOf(each))) continue;
    try {
      Deno.mkdirSync(dirname(link), { recursive: true });
      Deno.symlinkSync(path, link);
    } catch {
      // The link is there already, or a file of the server's own.
    }
  }
  return folder;
}
