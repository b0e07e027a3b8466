import { dirname, join, relative } from "node:path";
import { statIfPresent } from "../../base/files.ts";
import { hashOf, randomHex } from "../../base/hash.ts";
import { ancestorsOf, isWithin, linkTargetOf, realPathOf } from "../../base/paths.ts";
import { stateFileFor } from "../../base/state_files.ts";
import type { StdioEndpoint } from "../../guardfile/types.ts";

/**
 * Where a sandboxed server's private homes and downloads are kept. `shared` depends on where its values come from, so
 * that two accounts of one server are apart. Whoever moves such a file moves that folder too.
 */
export function sandboxFolders({ command, args, cwd, env }: StdioEndpoint): { shared: string; perUser: string } {
  const folderFor = (values: unknown): string =>
    stateFileFor("sandboxes", JSON.stringify([command, args, cwd, values]), "d");
  return { shared: folderFor({ env }), perUser: folderFor(env.map(({ name }) => name)) };
}

/** Makes the home folder of a sandboxed server, which lasts between its starts. */
export function makePrivateHome(endpoint: StdioEndpoint, owner?: string): string {
  const { shared, perUser } = sandboxFolders(endpoint);
  const folder = owner === undefined ? join(shared, "home") : join(perUser, hashOf(owner).slice(0, 32));
  Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
  return realPathOf(folder);
}

/** What the server left in the way keeps its data, under another name. A link of its own must not lead weir elsewhere. */
function clearUnless(path: string, fits: boolean): void {
  if (!fits && (linkTargetOf(path) || statIfPresent(path))) Deno.renameSync(path, `${path}.replaced-${randomHex(4)}`);
}

/**
 * Links what is `named` in the user's home into the private one, so that the server finds `~/.aws` where it looks for it.
 * With `mountsFiles` a file gets no link, which a save by rename would replace without a word. Such files are given back,
 * by their place in the private home, to be mounted there.
 */
export function linkIntoHome(
  privateHome: string,
  { home, named, mountsFiles }: { home: string; named: readonly string[]; mountsFiles: boolean },
): Map<string, string> {
  const inHome = named.filter((path) => isWithin(path, home) && path !== home);
  const files = new Map<string, string>();
  for (const path of inHome.filter((path) => !inHome.some((each) => each !== path && isWithin(path, each)))) {
    const place = join(privateHome, relative(home, path));
    for (const folder of ancestorsOf(place).filter((each) => isWithin(each, privateHome)).toReversed()) {
      clearUnless(folder, !linkTargetOf(folder) && statIfPresent(folder)?.isDirectory === true);
    }
    Deno.mkdirSync(dirname(place), { recursive: true });
    if (mountsFiles && statIfPresent(path)?.isFile) {
      clearUnless(place, !linkTargetOf(place) && statIfPresent(place)?.isFile === true);
      files.set(relative(home, path), realPathOf(path));
    } else if (linkTargetOf(place) !== path) {
      clearUnless(place, false);
      Deno.symlinkSync(path, place);
    }
  }
  return files;
}
