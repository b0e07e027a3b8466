// An upstream on the official SDK that writes down each call before it answers, and is killed when a call says so.
// Usage: node upstream.mjs legacy|modern LEDGER, or for HTTP: deno run -A upstream.mjs legacy|modern LEDGER PORT
import { spawn } from "node:child_process";
import { openSync, writeSync } from "node:fs";
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import { say, serveOnStdio } from "../support/sdk_servers.mjs";

const [era, path, port] = process.argv.slice(2);
const records = openSync(path, "a");
const note = (kind, value) => writeSync(records, `${kind} ${value}\n`);

function kill() {
  note("kill", process.pid);
  process.kill(process.pid, "SIGKILL");
}

const tools = {
  work: {
    async run({ mark, pauseMs, killInMs }, { progress }) {
      note("call", mark);
      if (killInMs !== undefined) setTimeout(kill, killInMs);
      await progress({ progress: 1, message: mark });
      if (pauseMs > 0) await delay(pauseMs);
      return say(mark);
    },
  },
};

note("process", process.pid);
if (port) {
  const { legacyOverHttp, modernOverHttp } = await import("../support/sdk_http.ts");
  await (era === "modern" ? modernOverHttp : legacyOverHttp)({ defer() {} }, tools, Number(port));
  process.stdin.on("end", () => process.exit()).resume();
  console.log("listening");
} else {
  // It outlives the kill, so weir has to end it.
  const child = spawn("sleep", ["1800"], { stdio: "ignore" });
  child.unref();
  note("process", child.pid);
  await serveOnStdio(era, tools);
}
