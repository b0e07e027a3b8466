// Writes dist/weir.js and its workers. They need nothing but Deno.
import { join } from "node:path";
import { build, stop } from "esbuild";
import { writeAtomically } from "../src/base/files.ts";

const ROOT = join(import.meta.dirname!, "..");

const { outputFiles } = await build({
  absWorkingDir: ROOT,
  entryPoints: { weir: "main.ts", weir_worker: "workers/upstream.ts", weir_checks: "src/policy/check_worker.ts" },
  outdir: "dist",
  bundle: true,
  format: "esm",
  // The SDK's builds for browsers leave out Ajv and Node's modules, which are slow to load.
  platform: "browser",
  mainFields: ["module", "main"],
  target: "esnext",
  external: ["node:*"],
  minify: true,
  legalComments: "eof",
  write: false,
});
for (const { path, text } of outputFiles) writeAtomically(path, text);
await stop();
