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

/** Undefined for an installed package, and where the project would take in the home folder. Both are real paths. */
export function projectOf(script: string, home: string): string | undefined {
  if (script.includes("/node_modules/")) return undefined;
  const project = ancestorsOf(script).find((folder) => PROJECT_MARKS.some((mark) => statIfPresent(join(folder, mark))));
  return project && !isWithin(home, project) ? project : undefined;
}

/** A script's own project, and the packages that it can import. */
function surroundingsOf(script: string, home: string): string[] {
  const project = projectOf(script, home);
  return [...project ? [project] : [], ...ancestorsOf(script).map((folder) => join(folder, "node_modules"))];
}

/** Only the first file counts, since a later one is something for the server to work on. */
export function scriptIn(args: readonly string[], cwd: string): string | undefined {
  const first = args.find((arg) => !arg.startsWith("-") && arg !== "run" && statIfPresent(resolve(cwd, arg))?.isFile);
  const script = first && (isAbsolute(first) ? first : resolve(cwd, first));
  return script && SCRIPT.test(script) ? script : undefined;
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
  const script = scriptIn(args, cwd);
  if (script) paths.push(script, ...surroundingsOf(realPathOf(script), home));
  return paths;
}
