// One server's settings, in one shape over all the clients. A key that is not named here keeps a server direct.
import * as z from "zod/mini";
import { WeirError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { isObject, type JsonObject, member, objectOrEmpty } from "../../wire/json.ts";

const Scalar = z.union([z.string(), z.number(), z.boolean()]);
const Values = z.record(z.string(), z.nullable(Scalar));
const Names = z.array(z.string());
const Amount = z.number().check(z.positive());

/** Which tools are on, and how long the client waits. An entry for one app keeps these as they are. */
const Choices = z.object({
  enabled_tools: Names,
  enabledTools: Names,
  includeTools: Names,
  available_tools: Names,
  /** A list of the tools that are on, or Codex's settings for each. */
  tools: z.union([Names, z.record(z.string(), z.strictObject({ approval_mode: z.optional(z.string()) }))]),
  disabled_tools: Names,
  disabledTools: Names,
  excludeTools: Names,
  timeout: Amount,
  tool_timeout_sec: Amount,
  startup_timeout_sec: Amount,
  startup_timeout_ms: Amount,
});

const ServerEntry = z.partial(z.object({
  ...Choices.shape,
  type: z.string(),
  command: z.string(),
  args: z.array(Scalar),
  env: Values,
  envFile: z.string(),
  env_vars: z.array(z.union([z.string(), z.object({ name: z.string(), source: z.optional(z.literal("local")) })])),
  cwd: z.string(),
  url: z.string(),
  headers: Values,
  env_http_headers: z.record(z.string(), z.string()),
  bearer_token_env_var: z.string(),
  sandboxEnabled: z.boolean(),
  sandbox: z.record(z.string(), z.unknown()),
  enabled: z.boolean(),
  disabled: z.boolean(),
}));

export type ServerEntry = z.infer<typeof ServerEntry>;

/** Other clients' words for a key of {@link ServerEntry}. */
const SYNONYMS: Record<string, keyof ServerEntry> = {
  transport: "type",
  transportType: "type",
  cmd: "command",
  envs: "env",
  environment: "env",
  env_keys: "env_vars",
  uri: "url",
  serverUrl: "url",
  httpUrl: "url",
  http_headers: "headers",
};

const LABELS = /^(name|display_name|description|version|gallery|icon|source|bundled|metadata|[$_]?comment|\/\/)$/;

/** Settings that only the client acts on. Without them it asks more often, and nothing is opened up. */
const CONVENIENCES = [
  "autoApprove",
  "alwaysAllow",
  "trust",
  "default_tools_approval_mode",
  "required",
  "supports_parallel_tool_calls",
  "alwaysLoad",
];

/** Settings that a server would be less safe without, or could not be reached without, unless they are false. */
const CLIENT_ONLY: [keys: string[], why: string][] = [
  [["headersHelper", "http_headers_helper"], "the client runs a command for its headers, which weir cannot"],
  [
    ["oauth", "auth", "oauthClientId", "oauth_resource", "scopes", "authProviderType"],
    "it signs in with an OAuth client that is set up for the client",
  ],
  [["environment_id", "experimental_environment", "remote"], "the client runs it in another environment"],
  [["dev"], "the client restarts or debugs it as you work on it"],
  [["remoteConfigured"], "your organisation manages its entry"],
];

/** Zed once nested the command, Cline may nest the transport, and OpenCode has the command and arguments in one list. */
function flattened(raw: JsonObject): JsonObject {
  const { command, transport, ...rest } = raw;
  if (isObject(transport)) return flattened({ ...rest, ...command !== undefined && { command }, ...transport });
  if (Array.isArray(command) && !("args" in raw)) return { ...raw, command: command[0], args: command.slice(1) };
  if (!isObject(command)) return raw;
  const { path, ...others } = command;
  return { ...raw, ...others, command: path };
}

/** The settings under the keys of {@link ServerEntry}, unchecked. A null says nothing. */
export function normalised(raw: unknown): JsonObject {
  const present = Object.entries(flattened(objectOrEmpty(raw))).filter(([, value]) => (value ?? null) !== null);
  const settings = Object.fromEntries(present.map(([key, value]) => [member(SYNONYMS, key) ?? key, value]));
  const { httpUrl, timeout } = objectOrEmpty(raw);
  // OpenCode 2 has a limit for each purpose.
  if (isObject(timeout)) Object.assign(settings, { timeout: timeout.execution, startup_timeout_ms: timeout.startup });
  return httpUrl ? { ...settings, type: "http", url: httpUrl } : settings;
}

/** Whether the client itself, or one of its extensions, provides the server: there is nothing for weir to start. */
export function isBuiltIn(raw: unknown): boolean {
  const { type, source, settings, command, url } = normalised(raw);
  if (["builtin", "platform", "frontend", "inline_python"].includes(String(type))) return true;
  return command === undefined && url === undefined && (source === "extension" || isObject(settings));
}

/** The settings that the client keeps for a server and its tools, whatever the entry launches. */
export function choicesIn(raw: unknown): JsonObject {
  const isChoice = (key: string): boolean =>
    Object.hasOwn(Choices.shape, key) || CONVENIENCES.includes(key) || key === "name" || key === "description";
  return Object.fromEntries(Object.entries(objectOrEmpty(raw)).filter(([key]) => isChoice(key)));
}

const isEmpty = (value: unknown): boolean =>
  value === false || typeof value === "object" && Object.keys(value!).length === 0;

function checkKeys(settings: JsonObject): void {
  const unknown: string[] = [];
  for (const [key, value] of Object.entries(settings)) {
    const [, why] = CLIENT_ONLY.find(([keys]) => keys.includes(key)) ?? [];
    if (why && !isEmpty(value)) throw new WeirError(`${why}; remove ${key} to have it behind weir`);
    const isKnown = why || Object.hasOwn(ServerEntry.shape, key) || LABELS.test(key) || CONVENIENCES.includes(key);
    // Zed writes an empty `settings` into entries that have none.
    if (!isKnown && !(key === "settings" && isEmpty(value))) unknown.push(quote(key));
  }
  if (unknown.length === 0) return;
  throw new WeirError(
    `weir does not know its setting ${unknown.join(" or ")}, which may restrict it; remove that to have it behind weir`,
  );
}

/** Throws when the server has to stay direct. `ignored` names the settings that only the client acts on. */
export function readEntry(raw: unknown): { entry: ServerEntry; ignored: string[] } {
  if (!isObject(raw)) throw new WeirError("its settings are not an object; correct them");
  const settings = normalised(raw);
  checkKeys(settings);
  const modes = Object.values(objectOrEmpty(raw.tools)).map((tool) => objectOrEmpty(tool).approval_mode);
  if ([raw.default_tools_approval_mode, ...modes].some((mode) => mode && mode !== "auto" && mode !== "approve")) {
    throw new WeirError("the client is set to ask before its calls; remove that and use an approve rule of weir's");
  }
  const { data, error } = ServerEntry.safeParse(settings);
  if (error) {
    const [key, ...inside] = error.issues[0].path.map(String);
    const written = key in raw ? key : Object.keys(raw).find((each) => member(SYNONYMS, each) === key) ?? key;
    const fault = key === "tools" ? "is not a list of the tools that are on" : "has the wrong type";
    throw new WeirError(`its setting ${quote([written, ...inside].join("."))} ${fault}; correct it`);
  }
  const ignored = CONVENIENCES.filter((key) => key in settings && !isEmpty(settings[key]));
  return { entry: data, ignored: modes.length > 0 ? [...ignored, "tools"] : ignored };
}

/** Each list of the tools that are on, as globs. A tool has to be in all of them. */
export function enabledListsIn(entry: ServerEntry): string[][] {
  const { enabled_tools, enabledTools, includeTools, available_tools: available, tools } = entry;
  return [
    enabled_tools,
    enabledTools,
    // Gemini CLI lets arguments follow a name, and does not look at them.
    includeTools?.map((name) => name.replace(/\(.*/s, "")),
    // For goose an empty list means all.
    available?.length ? available : undefined,
    Array.isArray(tools) ? tools : undefined,
  ].filter((list) => list !== undefined);
}

export function disabledIn({ disabled_tools = [], disabledTools = [], excludeTools = [] }: ServerEntry): string[] {
  return [...disabled_tools, ...disabledTools, ...excludeTools];
}
