// A scripted model on loopback. It calls the tools that it is told to, as far as the client offers them.

export interface Call {
  id: string;
  name: string;
  /** Where the client groups its tools. */
  namespace?: string;
  args: object;
}

/** One vendor's streaming API. */
export interface ModelApi {
  path: RegExp;
  tools(request): Pick<Call, "name" | "namespace">[];
  /** What the client reports of the calls so far. */
  results(request): unknown[];
  /** The events of a turn that makes `call`, or else says "Done.". */
  events(call?: Call): object[];
}

export const MESSAGES_API: ModelApi = {
  path: /\/v1\/messages$/,
  tools: ({ tools = [] }) => tools,
  results: ({ messages }) => messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool_result"),
  events(call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [content_block, delta] = call
      ? [
        { type: "tool_use", id: call.id, name: call.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(call.args) },
      ]
      : [{ type: "text", text: "" }, { type: "text_delta", text: "Done." }];
    const id = `msg_${crypto.randomUUID()}`;
    return [
      {
        type: "message_start",
        message: { id, type: "message", role: "assistant", model: "scripted", content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

export const RESPONSES_API: ModelApi = {
  path: /\/v1\/responses$/,
  tools: ({ tools = [] }) =>
    tools.flatMap((tool) => tool.tools?.map(({ name }) => ({ name, namespace: tool.name })) ?? (tool.name ? tool : [])),
  results: ({ input }) => input.filter(({ type }) => type === "function_call_output"),
  events(call) {
    const item = call
      ? {
        type: "function_call",
        call_id: call.id,
        name: call.name,
        namespace: call.namespace,
        arguments: JSON.stringify(call.args),
      }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
    const response = { id: `resp_${crypto.randomUUID()}` };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};

export const GEMINI_API: ModelApi = {
  path: /:streamGenerateContent$/,
  tools: ({ tools = [] }) => tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations),
  results: ({ contents }) => contents.flatMap(({ parts }) => parts).filter((part) => part.functionResponse),
  events(call) {
    const part = call ? { functionCall: { name: call.name, args: call.args } } : { text: "Done." };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

export type Step = [endOfName: string, args: object];

/** What the model has seen in one run of a client. */
export interface Turn {
  offered: string[];
  /** The JSON text of each call's result, and of the last. */
  results: string[];
  result?: string;
}

export function scriptedModel(api: ModelApi) {
  let script: { steps: Step[]; seen: Turn };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen: () => {} }, async (request) => {
    if (!api.path.test(new URL(request.url).pathname)) return new Response(null, { status: 404 });
    const { steps, seen } = script;
    const body = await request.json();
    const [tools, results] = [api.tools(body), api.results(body).map((result) => JSON.stringify(result))];
    if (results.length > 0) Object.assign(seen, { results, result: results.at(-1) });
    else if (tools.length > 0) seen.offered = tools.map(({ name }) => name);
    const [ending, args] = steps[results.length] ?? [];
    const tool = ending && tools.find(({ name }) => name.endsWith(ending));
    const id = `call_${results.length}`;
    const events = api.events(tool ? { id, name: tool.name, namespace: tool.namespace, args } : undefined);
    const lines = events.map((event) =>
      `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`
    );
    return new Response(lines.join(""), { headers: { "content-type": "text/event-stream" } });
  });
  return {
    url: `http://127.0.0.1:${server.addr.port}`,
    /** From now on it makes these calls, one after another. The answer fills in as the client runs. */
    willCall(...steps: Step[]): Turn {
      script = { steps, seen: { offered: [], results: [] } };
      return script.seen;
    },
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}
