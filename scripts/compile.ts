// Makes the single binary from the bundle that the tests run. Arguments, such as --target, go on to `deno compile`.
import { globSync } from "node:fs";
import { join } from "node:path";

const DIST = join(import.meta.dirname!, "..", "dist");

const { code } = await new Deno.Command(Deno.execPath(), {
  args: [
    "compile",
    "-A",
    "--no-config",
    "--no-check",
    "--unstable-worker-options",
    "--unstable-no-legacy-abort",
    // Deno leaves out a worker, and a part that is loaded on use, without a word.
    ...globSync("**/*.js", { cwd: DIST }).map((file) => `--include=${join(DIST, file)}`),
    `--output=${join(DIST, "weir")}`,
    ...Deno.args,
    join(DIST, "weir.js"),
  ],
}).spawn().status;
Deno.exit(code);
