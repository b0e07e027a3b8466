// What a sandbox adds to a server's start, and to the memory of weir with all of its processes.
import assert from "node:assert/strict";
import { delay } from "../src/base/async.ts";
import { print } from "../src/cli/output.ts";
import { missingForSandbox } from "../src/upstream/sandbox/requirements.ts";
import { treeOf } from "../tests/support/processes.ts";
import { realServer } from "../tests/support/servers.ts";
import { stdioGuardfile, WEIR, World } from "../tests/support/world.ts";
import { Client } from "./client.ts";
import { compare, type Goal } from "./report.ts";
import { alternate, timed } from "./rounds.ts";

const BLOCKS = {
  "no sandbox": "",
  "no hosts": `sandbox { write "~"; }`,
  "one host": `sandbox { write "~"; host "localhost:8099"; }`,
};

/** Proportional memory counts a shared page once, however many processes map it. */
export function proportionalMb(root: number): number {
  const kibOf = (pid: number) => Number(/^Pss: +(\d+)/m.exec(Deno.readTextFileSync(`/proc/${pid}/smaps_rollup`))![1]);
  const sizes = treeOf(root).map(({ pid }) => kibOf(pid));
  return sizes.reduce((sum, kib) => sum + kib, 0) / 1024;
}

async function firstCall(inside: string) {
  await using world = new World();
  world.write("home/file", "");
  const tool = "list_allowed_directories";
  world.configure({ files: stdioGuardfile(realServer("filesystem", world.env.HOME), [tool], { inside }) });
  assert.equal((await world.weir("accept", "files", "--yes")).code, 0);
  await using client = new Client(world, [...WEIR, "serve"]);
  await client.list();
  const ms = await timed(async () => assert(!(await client.request("tools/call", { name: `files__${tool}` })).isError));
  await delay(500);
  return { ms, mb: proportionalMb(client.child.pid) };
}

export async function sandbox(rounds: number): Promise<Goal[]> {
  const missing = Deno.build.os === "linux" ? missingForSandbox({ hosts: ["localhost"] }) : "it needs Linux";
  if (missing) return print(`\nThe sandbox is not measured: ${missing}`), [];
  const contenders = Object.entries(BLOCKS).map(([name, inside]) => [name, () => firstCall(inside)]);
  const results = await alternate(Object.fromEntries(contenders), rounds);
  const ms = compare("First call to the filesystem server, which starts it, ms", results, ({ ms }) => ms);
  const mb = compare("Proportional memory then, MB", results, ({ mb }) => mb);
  const added = (figures: Record<string, number>, name: string) => figures[name] - figures["no sandbox"];
  return [
    { work: "Sandbox: added at start, as a share of 400 ms", ratio: added(ms, "one host") / 400, must: 1, aim: 0.5 },
    { work: "Sandbox: added memory, as a share of 60 MB", ratio: added(mb, "one host") / 60, must: 1, aim: 0.5 },
    { work: "Sandbox with no hosts: as a share of 10 MB", ratio: added(mb, "no hosts") / 10, must: 1, aim: 0.5 },
  ];
}
