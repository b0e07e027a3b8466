// A reverse proxy on loopback that gives each request to the next replica, and keeps the client's Host.
import { request } from "node:http";
import { listenOnLoopback } from "./scripted_http.ts";
import type { World } from "./world.ts";

/** Put the URLs of the replicas into `targets`. A request that finds one dead is cut off, and never sent again. */
export async function roundRobin(world: Pick<World, "defer">) {
  const targets: string[] = [];
  let turn = 0;
  const origin = await listenOnLoopback(world, (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const onward = request(
      new URL(url, targets[turn++ % targets.length]),
      { method, headers, agent: false },
      (reply) => {
        outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
        reply.on("error", () => outgoing.destroy()).pipe(outgoing);
      },
    );
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  return { origin, url: `${origin}/mcp`, targets };
}
