// Makes the single binary from the bundle that the tests run. Arguments, such as --target, go on to `deno compile`.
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
    // Deno leaves a worker out without a word. The page is inside weir.js.
    ...["weir_worker.js", "weir_checks.js", "weir_sandbox.js", "weir_postgres.js"].map((worker) =>
      `--include=${join(DIST, worker)}`
    ),
    `--output=${join(DIST, "weir")}`,
    ...Deno.args,
    join(DIST, "weir.js"),
  ],
}).spawn().status;
Deno.exit(code);
