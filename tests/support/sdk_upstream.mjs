// Tools that show what crosses the gateway. `node sdk_upstream.mjs legacy|modern` serves them on stdio, and with a URI
// scheme after that it serves `fullServer`.
import process from "node:process";
import { errorOf, say, serveOnStdio } from "./sdk_servers.mjs";

export const EVERY_CONTENT = [
  { type: "text", text: "héllo 🌊", annotations: { audience: ["user"], priority: 0.5 } },
  { type: "image", data: "AAAA", mimeType: "image/png" },
  { type: "audio", data: "AAAA", mimeType: "audio/wav" },
  { type: "resource_link", uri: "file:///notes.txt", name: "notes" },
  { type: "resource", resource: { uri: "file:///notes.txt", text: "notes" } },
];

export function relayTools() {
  const waiting = new Map();
  const cancelled = [];
  return {
    echo: {
      inputSchema: { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } },
      run: (args, { era, meta }) => say({ era, args, traceparent: meta.traceparent }),
    },
    content: { run: () => ({ content: EVERY_CONTENT, structuredContent: { n: 1 }, _meta: { "example/tag": "kept" } }) },
    /** Reports progress, then waits for `release` or a cancel. */
    wait: {
      async run({ key }, { progress, log, signal }) {
        const ended = new Promise((resolve) => {
          waiting.set(key, resolve);
          signal.addEventListener("abort", () => waiting.delete(key) && resolve(cancelled.push(key)));
        });
        await log(key);
        await progress({ progress: 1, total: 2, message: key });
        await ended;
        return say(key);
      },
    },
    release: { run: ({ key }) => (waiting.get(key)(), say(waiting.delete(key))) },
    cancelled: { run: () => say(cancelled) },
    ask: {
      async run({ message }, { ask }) {
        const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
        return say(await ask("elicitation/create", { message, requestedSchema }));
      },
    },
    roots: { run: async (_, { ask }) => say(await ask("roots/list", {})) },
  };
}

export const RELAY_TOOLS = Object.keys(relayTools());

const askName = (ask) =>
  ask("elicitation/create", { message: "Who?", requestedSchema: { type: "object", properties: {} } });
const asPrompt = (value) => ({ messages: [{ role: "user", content: say(value).content[0] }] });
const asContents = (uri, value) => ({ contents: [{ uri, text: JSON.stringify(value) }] });

/** Tools and all else that a server can offer. Its URIs have the given scheme. */
export function fullServer(scheme) {
  const resources = {
    [`${scheme}://notes`]: {
      run: (uri) => ({ contents: [{ uri, text: "héllo" }, { uri: `${uri}/2`, blob: "AAAA" }] }),
    },
    [`${scheme}://asking`]: { run: async (uri, { ask }) => asContents(uri, await askName(ask)) },
  };
  let linksAskedFor = 0;
  const tools = {
    sample: { run: async (_, { ask }) => say(await ask("sampling/createMessage", { messages: [], maxTokens: 9 })) },
    touch: { run: async ({ uri }, { updated }) => (await updated(uri), say("Touched.")) },
    add: {
      async run({ uri }, { listChanged }) {
        resources[uri] = { run: () => asContents(uri, "added") };
        await listChanged("resources");
        return say("Added.");
      },
    },
    /** Every other call needs a link to be opened first, which each era says in its own way. */
    link: {
      async run(_, { era, ask }) {
        const params = { mode: "url", message: "Sign in.", url: "http://127.0.0.1/sign-in" };
        if (era === "modern") await ask("elicitation/create", params);
        else if (linksAskedFor++ % 2 === 0) {
          throw errorOf(-32042, "Sign in first.", { elicitations: [{ ...params, elicitationId: "e1" }] });
        }
        return say("Signed in.");
      },
    },
  };
  const more = {
    prompts: {
      greet: { arguments: [{ name: "who", required: true }], run: ({ who }) => asPrompt(`Greet ${who}.`) },
      asking: { run: async (_, { ask }) => asPrompt(await askName(ask)) },
    },
    resources,
    templates: { [`${scheme}://users/{id}`]: { run: (uri) => asContents(uri, "a user") } },
    complete: ({ ref, argument }) => [`${argument.value} for ${ref.name ?? ref.uri}`],
  };
  return { tools, more };
}

if (process.argv[1] === import.meta.filename) {
  const [era, scheme] = process.argv.slice(2);
  const { tools, more } = scheme ? fullServer(scheme) : { tools: relayTools() };
  await serveOnStdio(era, tools, more);
}
