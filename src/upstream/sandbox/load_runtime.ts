export type SandboxRuntime = typeof import("./runtime.ts");

export function loadRuntime(): Promise<SandboxRuntime> {
  return import(new URL(import.meta.url.endsWith(".ts") ? "./runtime.ts" : "./weir_sandbox.js", import.meta.url).href);
}
