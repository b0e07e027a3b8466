// The soak's upstreams: one of each era on each transport.
import { join } from "node:path";
import { freePort } from "../support/servers.ts";
import { httpGuardfile, stdioGuardfile, type World } from "../support/world.ts";

const UPSTREAM = join(import.meta.dirname!, "upstream.mjs");

export const APPS = ["legacy-stdio", "modern-stdio", "legacy-http", "modern-http"];

/** Starts an HTTP upstream, and starts it again on the same port whenever it has been killed. */
async function keepServing(world: World, args: string[], stop: AbortSignal) {
  const command = [Deno.execPath(), "run", "-A", UPSTREAM, ...args];
  const start = () => world.command(command, { stdin: "piped", stdout: "piped", stderr: "null" }).spawn();
  let child = start();
  stop.addEventListener("abort", () => child.stdin.close().catch(() => {}));
  await child.stdout.getReader().read();
  const ended = (async () => {
    for (await child.status; !stop.aborted; await child.status) child = start();
  })();
  return { ended };
}

export async function startUpstreams(world: World) {
  const stopping = new AbortController();
  const endings: Promise<void>[] = [];
  const stop = () => (stopping.abort(), Promise.all(endings));
  world.defer(stop);
  const guardfiles: Record<string, string> = {};
  for (const app of APPS) {
    const [era, transport] = app.split("-");
    const args = [era, world.write(`${app}.records`, "")];
    if (transport === "stdio") guardfiles[app] = stdioGuardfile(["node", UPSTREAM, ...args], ["work"]);
    else {
      const port = freePort();
      endings.push((await keepServing(world, [...args, String(port)], stopping.signal)).ended);
      guardfiles[app] = httpGuardfile(`http://127.0.0.1:${port}/mcp`, ["work"]);
    }
  }
  return { guardfiles, stop };
}

/** What the processes of one app have written down. */
export function noted(world: World, app: string, kind: "call" | "kill" | "process") {
  return [...world.read(`${app}.records`).matchAll(new RegExp(`^${kind} (.*)$`, "gm"))].map(([, value]) => value);
}
