import { delimiter, dirname, isAbsolute, join } from "node:path";
import { WeirError } from "../base/errors.ts";
import { statIfPresent } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { resolveValue } from "../guardfile/providers.ts";
import type { StdioEndpoint } from "../guardfile/types.ts";
import type { Launch } from "../connection/plan.ts";
import { throughCmd } from "./windows_command.ts";

const WINDOWS = Deno.build.os === "windows";

/** What programs need to run at all. None of these holds a secret. */
const INHERITED = new RegExp(
  "^(HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LC_\\w+|TMPDIR|XDG_\\w+|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|" +
    "SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(LOCAL)?APPDATA|HOME(DRIVE|PATH)|USER(NAME|PROFILE)|TE?MP|" +
    "SYSTEM(DRIVE|ROOT)|WINDIR|COMSPEC|PATHEXT|PROCESSOR_ARCHITECTURE|PROGRAM(DATA|FILES(\\(X86\\))?))$",
  "i",
);

type Environment = Record<string, string | undefined>;

function nvmFolders(home: string): string[] {
  const root = join(home, ".nvm", "versions", "node");
  const versions = statIfPresent(root) ? [...Deno.readDirSync(root)].map(({ name }) => name) : [];
  return versions.sort((a, b) => b.localeCompare(a, "en", { numeric: true })).map((name) => join(root, name, "bin"));
}

/** Where installers put programs. A client started from a GUI has none of them on its PATH. */
function usualFolders({ HOME, APPDATA, ProgramFiles }: Environment): string[] {
  if (WINDOWS) return [join(ProgramFiles ?? "", "nodejs"), join(APPDATA ?? "", "npm")];
  const own = [
    ".local/bin",
    ".volta/bin",
    ".local/share/mise/shims",
    ".asdf/shims",
    ".bun/bin",
    ".deno/bin",
    ".cargo/bin",
  ];
  const inHome = HOME ? [...own.map((folder) => join(HOME, folder)), ...nvmFolders(HOME)] : [];
  return ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", ...inHome];
}

function executableAt(path: string, { PATHEXT = ".COM;.EXE;.BAT;.CMD" }: Environment): string | undefined {
  const endings = WINDOWS && !/\.(com|exe|bat|cmd)$/i.test(path) ? PATHEXT.split(";") : [""];
  return endings.map((ending) => path + ending).find((candidate) => {
    const info = statIfPresent(candidate);
    return info?.isFile && (WINDOWS || (info.mode! & 0o111) !== 0);
  });
}

/** Finds a stdio upstream's program and gives it a minimal environment, drawn from `parent`. */
export function planLaunch(
  { command, args, env, cwd }: StdioEndpoint,
  parent: Environment = Deno.env.toObject(),
): Launch {
  if (cwd && !statIfPresent(cwd)?.isDirectory) throw new WeirError(`its cwd ${cwd} is not a folder; create it`);
  const ownPath = env.find(({ name }) => name === "PATH");
  const given = (ownPath ? resolveValue(ownPath.value) : parent.PATH ?? parent.Path ?? "").split(delimiter);
  // A relative PATH entry would run whatever the working directory holds.
  const folders = [...new Set([...given, ...usualFolders(parent)])].filter((folder) => isAbsolute(folder));
  const candidates = isAbsolute(command) ? [command] : folders.map((folder) => join(folder, command));
  const executable = candidates.values().map((path) => executableAt(path, parent)).find((path) => path !== undefined);
  if (!executable) {
    const searched = isAbsolute(command)
      ? "is not an executable file"
      : `is not on the PATH ${folders.join(delimiter)}`;
    throw new WeirError(
      `its command ${quote(command)} ${searched}; install it, or give its full path in the guardfile`,
    );
  }
  const inherited = Object.entries(parent).filter(([name]) => INHERITED.test(name));
  // A script such as npx looks for its interpreter on the PATH, and usually has it for a neighbour.
  const PATH = [...new Set([...given.filter((folder) => isAbsolute(folder)), dirname(executable), ...folders])];
  const launch = {
    executable,
    args,
    env: { ...Object.fromEntries(inherited), PATH: PATH.join(delimiter) },
    verbatim: false,
  };
  return WINDOWS && /\.(bat|cmd)$/i.test(executable) ? throughCmd(launch, parent.ComSpec) : launch;
}
