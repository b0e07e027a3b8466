// What a sandboxed server must read to run at all: its executable, that one's interpreter, and its script.
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { statIfPresent } from "../../base/files.ts";
import type { Launch } from "../../connection/plan.ts";
import { ancestorsOf, isWithin, linkTargetOf, realPathOf } from "../../base/paths.ts";

const SCRIPT = /\.([cm]?[jt]s|py|rb|php|sh|jar|dll)$|\/node_modules\//;
const PROJECT_MARKS = ["package.json", "pyproject.toml", "deno.json"];
/** Not the whole prefix: `~/.cargo` also holds a token, and `~/.local` all of the user's data. */
const PREFIX_PARTS = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
const MAX_STEPS = 12;

function interpreterOf(path: string, searchPath: string): string | undefined {
  const start = new Uint8Array(256);
  try {
    using file = Deno.openSync(path);
    file.readSync(start);
  } catch {
    return undefined;
  }
  const [, program, name] = /^#! *(\/[^\s\0]+)(?: +-\S+)* *([^\s\0]*)/.exec(new TextDecoder().decode(start)) ?? [];
  if (!program?.endsWith("/env")) return program;
  return searchPath.split(":").map((folder) => join(folder, name)).find((each) => statIfPresent(each)?.isFile);
}

/** The packages that a script can import, and its own project unless that would take in the home folder. */
function surroundingsOf(script: string, home: string): string[] {
  const folders = ancestorsOf(script);
  const packages = folders.map((folder) => join(folder, "node_modules"));
  if (script.includes("/node_modules/")) return packages;
  const project = folders.find((folder) => PROJECT_MARKS.some((mark) => statIfPresent(join(folder, mark))));
  return project && !isWithin(home, project) ? [project, ...packages] : packages;
}

/** Paths that need not all exist. `home` is a real path. */
export function programPaths({ executable, args, env }: Launch, cwd: string, home: string): string[] {
  const paths: string[] = [];
  for (let step = 0, path: string | undefined = executable; path && step < MAX_STEPS; step++) {
    const folder: string = dirname(path);
    const isInstalled = basename(folder) === "bin" && !isWithin(home, realPathOf(dirname(folder)));
    paths.push(path, ...isInstalled ? PREFIX_PARTS.map((part) => join(folder, "..", part)) : []);
    const target = linkTargetOf(path);
    if (!target && !isInstalled && SCRIPT.test(path)) paths.push(...surroundingsOf(realPathOf(path), home));
    path = target ? resolve(realPathOf(folder), target) : interpreterOf(path, env.PATH);
  }
  // Only the first, since a later one is something for the server to work on.
  const first = args.find((arg) => !arg.startsWith("-") && arg !== "run" && statIfPresent(resolve(cwd, arg))?.isFile);
  const script = first && (isAbsolute(first) ? first : resolve(cwd, first));
  if (script && SCRIPT.test(script)) paths.push(script, ...surroundingsOf(realPathOf(script), home));
  return paths;
}
