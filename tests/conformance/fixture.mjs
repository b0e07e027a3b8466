// What the conformance suite's scenarios describe. `node fixture.mjs legacy|modern` serves it on stdio.
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import { errorOf, say, serveOnStdio } from "../support/sdk_servers.mjs";

const IMAGE = { type: "image", mimeType: "image/png", data: btoa("\x89PNG\r\n\x1a\n") };
const AUDIO = { type: "audio", mimeType: "audio/wav", data: btoa("RIFF\0\0\0\0WAVE") };
const RESOURCE = { type: "resource", resource: { uri: "test://notes", mimeType: "text/plain", text: "Notes." } };
const STRING = { type: "string" };

const giving = (...content) => ({ run: () => ({ content }) });
const titled = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

const inSteps = (step) => ({
  async run(_, call) {
    for (const progress of [0, 50, 100]) await Promise.all([step(call, progress), delay(50)]);
    return say("Done.");
  },
});

const asking = (properties) => ({
  async run({ message = "Fill this in." }, { ask }) {
    return say(await ask("elicitation/create", { message, requestedSchema: { type: "object", properties } }));
  },
});

const form = (field, type = "string") => ({
  message: `Give the ${field}.`,
  requestedSchema: { type: "object", properties: { [field]: { type } }, required: [field] },
});
const sample = (text) => ({ messages: [{ role: "user", content: { type: "text", text } }], maxTokens: 100 });

/** By the keys that the scenarios expect. */
const QUESTIONS = {
  user_name: ["elicitation/create", form("name")],
  user_context: ["elicitation/create", form("context")],
  confirm: ["elicitation/create", form("ok", "boolean")],
  step1: ["elicitation/create", form("name")],
  step2: ["elicitation/create", form("color")],
  capital_question: ["sampling/createMessage", sample("What is the capital of France?")],
  greeting: ["sampling/createMessage", sample("Generate a greeting")],
  client_roots: ["roots/list", {}],
};

const answersTo = (keys, { ask }) => Promise.all(keys.map((key) => ask(...QUESTIONS[key], key)));

const inRounds = (...rounds) => ({
  async run(_, call) {
    const answers = [];
    for (const keys of rounds) answers.push(await answersTo(keys, call));
    return say(`state-ok ${JSON.stringify(answers)}`);
  },
});

/** weir lists only what is locked, so its list changes when a definition drifts or returns. */
async function toggle(definition, { listChanged }, list) {
  if (definition.title) delete definition.title;
  else definition.title = "Changed";
  await listChanged(list);
  return say("Changed.");
}

export const TOOLS = {
  test_simple_text: { run: () => say("Simple text.") },
  test_image_content: giving(IMAGE),
  test_audio_content: giving(AUDIO),
  test_embedded_resource: giving(RESOURCE),
  test_multiple_content_types: giving({ type: "text", text: "All three." }, IMAGE, RESOURCE),
  test_error_handling: { run: () => ({ ...say("It failed on purpose."), isError: true }) },
  test_tool_with_logging: inSteps(({ log }, progress) => log(`At ${progress}.`)),
  test_tool_with_progress: inSteps((call, progress) => call.progress({ progress, total: 100 })),
  test_logging_tool: { run: async (_, { log }) => (await log("Once."), say("Done.")) },
  test_sampling: { run: async ({ prompt }, { ask }) => say(await ask("sampling/createMessage", sample(prompt))) },
  test_streaming_elicitation: inRounds(["user_name"]),
  test_input_required_result_elicitation: inRounds(["user_name"]),
  test_input_required_result_sampling: inRounds(["capital_question"]),
  test_input_required_result_list_roots: inRounds(["client_roots"]),
  test_input_required_result_request_state: inRounds(["confirm"]),
  test_input_required_result_tampered_state: inRounds(["confirm"]),
  test_input_required_result_multiple_inputs: inRounds(["user_name", "greeting", "client_roots"]),
  test_input_required_result_multi_round: inRounds(["step1"], ["step2"]),
  test_input_required_result_capabilities: {
    run: (args, call) => inRounds([call.capabilities.elicitation ? "user_name" : "greeting"]).run(args, call),
  },
  test_missing_capability: {
    run(_, { capabilities }) {
      if (capabilities.sampling) return say("Done.");
      throw errorOf(-32021, "This tool needs sampling.", { requiredCapabilities: { sampling: {} } });
    },
  },
  spare: { run: say },
  test_trigger_tool_change: { run: (_, call) => toggle(TOOLS.spare, call, "tools") },
  test_trigger_prompt_change: { run: (_, call) => toggle(PROMPTS.spare, call, "prompts") },
  test_custom_headers: {
    inputSchema: { type: "object", properties: { region: { ...STRING, "x-mcp-header": "Region" } } },
    run: say,
  },
  test_elicitation: asking({ username: STRING, email: STRING }),
  test_elicitation_sep1034_defaults: asking({
    name: { ...STRING, default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { ...STRING, enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  }),
  test_elicitation_sep1330_enums: asking({
    untitledSingle: { ...STRING, enum: ["option1", "option2"] },
    titledSingle: { ...STRING, oneOf: titled("value1", "value2") },
    legacyEnum: { ...STRING, enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
    untitledMulti: { type: "array", items: { ...STRING, enum: ["option1", "option2"] } },
    titledMulti: { type: "array", items: { anyOf: titled("value1", "value2") } },
  }),
  json_schema_2020_12_tool: {
    inputSchema: {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      type: "object",
      $defs: { address: { $anchor: "addressDef", type: "object", properties: { street: STRING, city: STRING } } },
      properties: { name: STRING, address: { $ref: "#/$defs/address" }, phone: STRING, email: STRING },
      allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
      if: { required: ["address"] },
      then: { required: ["phone"] },
      else: { required: ["email"] },
      additionalProperties: false,
    },
    run: say,
  },
};

const prompt = (...blocks) => ({ messages: blocks.map((content) => ({ role: "user", content })) });
const text = (text) => ({ type: "text", text });
const required = (...names) => names.map((name) => ({ name, required: true }));
const holding = (mimeType, content) => ({
  mimeType,
  run: (uri) => ({ contents: [{ uri, mimeType, ...content(uri) }] }),
});

export const PROMPTS = {
  spare: { run: () => prompt() },
  test_simple_prompt: { run: () => prompt(text("A simple prompt.")) },
  test_prompt_with_arguments: {
    arguments: required("arg1", "arg2"),
    run: (args) => prompt(text(JSON.stringify(args))),
  },
  test_prompt_with_embedded_resource: {
    arguments: required("resourceUri"),
    run: ({ resourceUri: uri }) => prompt({ ...RESOURCE, resource: { ...RESOURCE.resource, uri } }, text("Read it.")),
  },
  test_prompt_with_image: { run: () => prompt(IMAGE, text("Look at it.")) },
  test_input_required_result_prompt: {
    run: async (_, call) => prompt(text(JSON.stringify(await answersTo(["user_context"], call)))),
  },
};

const MORE = {
  prompts: PROMPTS,
  resources: {
    "test://static-text": holding("text/plain", () => ({ text: "Static text." })),
    "test://static-binary": holding("image/png", () => ({ blob: IMAGE.data })),
    "test://watched-resource": holding("text/plain", () => ({ text: "Watched." })),
  },
  templates: { "test://template/{id}/data": holding("application/json", (uri) => ({ text: JSON.stringify({ uri }) })) },
  complete: ({ argument }) => [`${argument.value}is`],
};

if (process.argv[1] === import.meta.filename) await serveOnStdio(process.argv[2], TOOLS, MORE);
