// Every way for an official client to reach weir.
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { eventually, WEIR, type World } from "./world.ts";

export const CLIENTS = ["1.x", "2.x negotiating", "2.x pinned"] as const;

export const tokenOf = (session: string) => `token-of-${session}`;

/** Sessions of the role "all", each with its token. */
export const sessionsNamed = (...names: string[]) =>
  names.map((name) => `session "${name}" { roles "all"; token literal "${tokenOf(name)}" }`).join("\n");

/** Starts a command of weir's on a free loopback port. */
export async function serveOverHttp(world: World, ...command: string[]) {
  const weir = world.spawn(...command.length > 0 ? command : ["serve"], "--http", ":0");
  let hasExited = false;
  weir.child.status.then(() => hasExited = true);
  const [, url] = await eventually(() => /listening on (\S+)/.exec(weir.stderr) ?? (hasExited && []));
  if (!url) throw new Error(`weir ended before it listened: ${await weir.close().then(() => weir.stderr)}`);
  return Object.assign(weir, { url });
}

export interface ClientOptions {
  /** Of `serve --http`. Without one, the client launches weir on stdio. */
  url?: string;
  session?: string;
  /** More flags for `serve` on stdio. */
  flags?: string[];
  /** A server to launch in place of weir. */
  command?: string[];
  /** Signs in, in place of the session's token. */
  authProvider?: object;
  /** What the client answers, by method. It declares the matching capabilities. */
  answers?: Record<string, (params) => unknown>;
}

export async function connectClient(
  world: World,
  kind: typeof CLIENTS[number],
  { url, session = "me", flags = [], command: server, authProvider, answers = {} }: ClientOptions = {},
) {
  const info = { name: "test", version: "1.0.0" };
  const capabilities = {
    ..."elicitation/create" in answers && { elicitation: { form: {}, url: {} } },
    ..."sampling/createMessage" in answers && { sampling: {} },
    ..."roots/list" in answers && { roots: {} },
  };
  const mode = kind === "2.x pinned" ? { pin: "2026-07-28" } : "auto";
  const isOld = kind === "1.x";
  const client = isOld
    ? new Client1(info, { capabilities })
    : new v2.Client(info, { capabilities, versionNegotiation: { mode } });
  const notices: { method: string; params }[] = [];
  client.fallbackNotificationHandler = (notice) => void notices.push(notice);
  if (isOld) client.fallbackRequestHandler = ({ method, params }) => answers[method](params);
  else for (const method in answers) client.setRequestHandler(method, ({ params }) => answers[method](params));

  const [command, ...args] = server ?? [...WEIR, "serve", "--session", session, ...flags];
  const requestInit = { headers: { authorization: `Bearer ${tokenOf(session)}` } };
  // Once Deno has collected a Response, aborting its request no longer hangs up, which is how a modern client cancels.
  const responses: Response[] = [];
  const keepingFetch = (...args) => fetch(...args).then((response) => (responses.push(response), response));
  world.defer(() => client.close());
  await client.connect(
    url
      ? new (isOld ? Http1 : v2.StreamableHTTPClientTransport)(
        new URL(url),
        { fetch: keepingFetch, ...authProvider ? { authProvider } : { requestInit } },
      )
      : new (isOld ? Stdio1 : Stdio2)({ command, args, env: world.env, cwd: world.dir, stderr: "ignore" }),
  );
  return {
    client,
    notices,
    noticed: (method: string) => notices.filter((notice) => notice.method === method).map(({ params }) => params),
    /** Asks to be told when the list changes, which a legacy client always is. */
    subscribe: async () => isOld || await client.listen({ toolsListChanged: true }),
    /** Subscribes to a resource and to every list, and gives the way to unsubscribe. */
    async follow(uri: string) {
      if (isOld) return (await client.subscribeResource({ uri }), () => client.unsubscribeResource({ uri }));
      const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
      const subscription = await client.listen({ ...lists, resourceSubscriptions: [uri] });
      return () => subscription.close();
    },
    call(name: string, args = {}, { _meta = undefined as object | undefined, ...options } = {}) {
      const params = { name, arguments: args, _meta };
      return isOld ? client.callTool(params, undefined, options) : client.callTool(params, options);
    },
  };
}

/** One POST to `serve --http`. `message` may be JSON text. */
export function post(url: string, message: string | object, headers: Record<string, string> = {}, init = {}) {
  return fetch(url, {
    method: "POST",
    body: typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message }),
    headers: {
      authorization: `Bearer ${tokenOf("me")}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...headers,
    },
    ...init,
  });
}

export const INITIALIZE = {
  id: 0,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "raw", version: "1" } },
};

/** Opens a legacy session, and gives the headers that its requests need. */
export async function openSession(url: string, session = "me") {
  const authorization = `Bearer ${tokenOf(session)}`;
  const response = await post(url, INITIALIZE, { authorization });
  await response.text();
  return { authorization, "mcp-session-id": response.headers.get("mcp-session-id")! };
}

/** The last message of a response, be it JSON or a stream of events. */
export async function answerText(response: Response) {
  const text = await response.text();
  return /^[{[]/.test(text) ? text : text.slice(text.lastIndexOf("\ndata: ") + 7).trim();
}

/** The `_meta` of a modern request. */
export const ENVELOPE = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": { name: "raw", version: "1" },
  "io.modelcontextprotocol/clientCapabilities": {},
};

export function modernHeaders(method: string, name?: string) {
  return { "mcp-protocol-version": "2026-07-28", "mcp-method": method, ...name && { "mcp-name": name } };
}
