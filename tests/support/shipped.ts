import { join } from "node:path";
import { ROOT } from "./servers.ts";
import type { World } from "./world.ts";

/** Copies `guardfiles/` into the world without the sandbox blocks, which need tools that not every machine has. */
export function copyShipped(world: World, folder = "guardfiles") {
  const names = [...Deno.readDirSync(join(ROOT, "guardfiles"))].filter(({ isFile }) => isFile).map(({ name }) => name);
  for (const name of [...names, "workspace/hello.txt"]) {
    const text = Deno.readTextFileSync(join(ROOT, "guardfiles", name));
    world.write(join(folder, name), name.endsWith(".kdl") ? text.replace(/^ {4}sandbox( \{[^}]*\})?\r?\n/m, "") : text);
  }
  return world.path(folder, "weir.kdl");
}
