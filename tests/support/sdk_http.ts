// The servers of sdk_servers.mjs on loopback, inside the caller's own process.
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { listenOnLoopback } from "./scripted_http.ts";
import { legacyServer, modernServer } from "./sdk_servers.mjs";
import type { World } from "./world.ts";

export function modernOverHttp(world: Pick<World, "defer">, tools: object, port = 0, more = {}) {
  const handler = createMcpHandler(() => modernServer(tools, more, handler.notify), { legacy: "reject" });
  const stop = new AbortController();
  const options = { hostname: "127.0.0.1", port, signal: stop.signal, onListen() {} };
  const { addr } = Deno.serve(options, (request) => {
    // Deno also aborts a request's own signal once the handler has returned a response.
    return handler.fetch(new Request(request, { signal: null }));
  });
  world.defer(() => handler.close().finally(() => stop.abort()));
  return { url: `http://127.0.0.1:${addr.port}/mcp`, toolsChanged: () => handler.notify.toolsChanged() };
}

export async function legacyOverHttp(world: Pick<World, "defer">, tools: object, port = 0, more = {}) {
  const sessions = new Map();
  const origin = await listenOnLoopback(
    world,
    async (request, response) => {
      const session = request.headers["mcp-session-id"];
      let transport = sessions.get(session);
      if (session && !transport) return response.writeHead(404).end("no such session");
      if (!transport) {
        transport = new StreamableHTTPServerTransport({
          sessionIdGenerator: () => crypto.randomUUID(),
          onsessioninitialized: (id) => void sessions.set(id, transport),
        });
        await (await legacyServer(tools, more)).connect(transport);
      }
      await transport.handleRequest(request, response);
    },
    undefined,
    port,
  );
  return { url: `${origin}/mcp` };
}

export async function legacyOverSse(world: World, tools: object) {
  let transport: SSEServerTransport;
  const origin = await listenOnLoopback(world, async (request, response) => {
    if (request.method === "POST") return await transport.handlePostMessage(request, response);
    transport = new SSEServerTransport("/messages", response);
    await (await legacyServer(tools)).connect(transport);
  });
  return { url: `${origin}/sse` };
}
