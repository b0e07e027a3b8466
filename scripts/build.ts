// Writes dist/weir.js and its workers. They need nothing but Deno.
import { join } from "node:path";
import { build, stop } from "esbuild";
import { writeAtomically } from "../src/base/files.ts";

const ROOT = join(import.meta.dirname!, "..");

const COMMON = {
  absWorkingDir: ROOT,
  outdir: "dist",
  bundle: true,
  format: "esm",
  target: "esnext",
  minify: true,
  legalComments: "eof",
  write: false,
} as const;

const builds = await Promise.all([
  build({
    ...COMMON,
    entryPoints: { weir: "main.ts", weir_worker: "workers/upstream.ts", weir_checks: "src/policy/check_worker.ts" },
    // The SDK's builds for browsers leave out Ajv and Node's modules, which are slow to load.
    platform: "browser",
    mainFields: ["module", "main"],
    external: ["node:*"],
  }),
  build({
    ...COMMON,
    entryPoints: { weir_sandbox: "src/upstream/sandbox/runtime.ts", weir_postgres: "src/store/postgres/library.ts" },
    platform: "node",
    // Some of their libraries are CommonJS, and require Node's modules.
    banner: { js: `import{createRequire}from"node:module";const require=createRequire(import.meta.url);` },
  }),
]);
for (const { path, text } of builds.flatMap(({ outputFiles }) => outputFiles)) writeAtomically(path, text);
await stop();
