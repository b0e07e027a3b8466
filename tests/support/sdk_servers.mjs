// One table of tools as a server of either era: on the SDK's 1.x for the legacy era, and on its 2.x for the modern.
// A tool is `{ run(args, call) }` and any fields of a definition. `call` hides the era from it.
// `more` may hold `prompts` of the same form, `resources` by URI and `templates` by URI template, whose `run` is given
// the URI, and `complete(params)`.

function listOf(table, key, defaults) {
  return Object.entries(table).map(([name, { run: _, ...fields }]) => ({ [key]: name, ...defaults(name), ...fields }));
}

const fits = (template, uri) => new RegExp(`^${template.replace(/\{\w+\}/g, "[^/]+")}$`).test(uri);

/** By method. Each is given the request's params and the `call`. */
function handlersOf(tools, { prompts, resources, templates = {}, complete }) {
  const ofTool = (name) => ({ description: `The ${name} tool.`, inputSchema: { type: "object" } });
  const ofResource = (name) => ({ name, description: "A resource." });
  return {
    "tools/list": () => ({ tools: listOf(tools, "name", ofTool) }),
    "tools/call": (params, call) => tools[params.name].run(params.arguments, call),
    ...prompts && {
      "prompts/list": () => ({ prompts: listOf(prompts, "name", (name) => ({ description: `The ${name} prompt.` })) }),
      "prompts/get": (params, call) => prompts[params.name].run(params.arguments, call),
    },
    ...resources && {
      "resources/list": () => ({ resources: listOf(resources, "uri", ofResource) }),
      "resources/templates/list": () => ({ resourceTemplates: listOf(templates, "uriTemplate", ofResource) }),
      "resources/read"({ uri }, call) {
        const found = resources[uri] ?? Object.entries(templates).find(([template]) => fits(template, uri))?.[1];
        if (found) return found.run(uri, call);
        throw errorOf(call.era === "legacy" ? -32002 : -32602, "No such resource.", { uri });
      },
    },
    ...complete && { "completion/complete": (params) => ({ completion: { values: complete(params) } }) },
  };
}

export const errorOf = (code, message, data) => Object.assign(new Error(message), { code, data });

function toolsOfTheCall(era, { _meta: meta = {} }, notify) {
  const { progressToken } = meta;
  return {
    era,
    meta,
    progress: (params) =>
      progressToken !== undefined && notify({ method: "notifications/progress", params: { ...params, progressToken } }),
    log: (data, level = "info") => notify({ method: "notifications/message", params: { level, data } }),
  };
}

const INFO = { name: "fixture", version: "1.0.0" };

function optionsOf({ prompts, resources, complete }) {
  const capabilities = {
    tools: { listChanged: true },
    logging: {},
    ...prompts && { prompts: { listChanged: true } },
    ...resources && { resources: { subscribe: true, listChanged: true } },
    ...complete && { completions: {} },
  };
  return { capabilities };
}

export async function legacyServer(tools, more = {}) {
  const { Server } = await import("@modelcontextprotocol/sdk/server/index.js");
  const { ResultSchema } = await import("@modelcontextprotocol/sdk/types.js");
  const server = new Server(INFO, optionsOf(more));
  const subscribed = new Set();
  const handlers = {
    ...handlersOf(tools, more),
    "resources/subscribe": ({ uri }) => (subscribed.add(uri), {}),
    "resources/unsubscribe": ({ uri }) => (subscribed.delete(uri), {}),
  };
  // deno-lint-ignore require-await
  server.fallbackRequestHandler = async ({ method, params = {} }, { signal, sendNotification, sendRequest }) => {
    if (!handlers[method]) throw errorOf(-32601, "Method not found");
    return handlers[method](params, {
      ...toolsOfTheCall("legacy", params, sendNotification),
      signal,
      capabilities: server.getClientCapabilities(),
      ask: (method, params) => sendRequest({ method, params }, ResultSchema),
      updated: (uri) => subscribed.has(uri) && server.sendResourceUpdated({ uri }),
      listChanged: (list) => server.notification({ method: `notifications/${list}/list_changed` }),
    });
  };
  return server;
}

/** `notifier` reaches the subscriptions of a server on HTTP, where each request has a server object of its own. */
export async function modernServer(tools, more = {}, notifier) {
  const { Server } = await import("@modelcontextprotocol/server");
  const server = new Server(INFO, optionsOf(more));
  for (const [method, handle] of Object.entries(handlersOf(tools, more))) {
    server.setRequestHandler(method, ({ params = {} }, { mcpReq }) => {
      const { signal, notify, inputResponses, requestState, envelope } = mcpReq;
      const answers = { ...JSON.parse(requestState() ?? "{}"), ...inputResponses };
      const inputRequests = {};
      // Questions end this round. The next runs the tool again, with the answers at hand.
      return new Promise((resolve, reject) => {
        const ask = (method, params, key = "question") => {
          if (answers[key]) return answers[key];
          inputRequests[key] = { method, params };
          resolve({ resultType: "input_required", inputRequests, requestState: JSON.stringify(answers) });
          return new Promise(() => {});
        };
        const call = {
          ...toolsOfTheCall("modern", params, notify),
          signal,
          capabilities: envelope["io.modelcontextprotocol/clientCapabilities"],
          ask,
          updated: (uri) => notifier ? notifier.resourceUpdated(uri) : server.sendResourceUpdated({ uri }),
          listChanged: (list) =>
            notifier
              ? notifier[`${list}Changed`]()
              : server.notification({ method: `notifications/${list}/list_changed` }),
        };
        new Promise((done) => done(handle(params, call))).then(resolve, reject);
      });
    });
  }
  return server;
}

export async function serveOnStdio(era, tools, more) {
  if (era === "modern") {
    const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
    return serveStdio(() => modernServer(tools, more), { legacy: "reject" });
  }
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await (await legacyServer(tools, more)).connect(new StdioServerTransport());
}

export const say = (value) => ({
  content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }],
});
