// From a client's settings for a server to an endpoint of weir's that means the same.
import { isAbsolute } from "node:path";
import { parseEnv } from "node:util";
import { WeirError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { resolveFrom } from "../../base/folders.ts";
import { hashOf } from "../../base/hash.ts";
import { quote } from "../../base/text.ts";
import { canonicalJson } from "../../contract/canonical.ts";
import { headerNameFault, urlFault } from "../../guardfile/parse_endpoint.ts";
import type { Endpoint, Header, HttpEndpoint, StdioEndpoint, ValueSource } from "../../guardfile/types.ts";
import { objectOrEmpty } from "../../wire/json.ts";
import type { Place } from "./client_file.ts";
import { expand, parseTemplate, type PassedVariable, passThrough, referencesIn, type Template } from "./references.ts";
import { launchesWeir, readEntry, type ServerEntry } from "./server_entry.ts";
import { type Switches, switchesFor } from "./switches.ts";

export interface Server {
  /** Its secrets are still literal. */
  endpoint: Endpoint;
  passed: PassedVariable[];
  /** Whether the client would fall back to the 2024 transport. */
  maybeSse: boolean;
  enabledTools?: string[];
  /** Globs. */
  disabledTools: string[];
  /** Whether the client has an ask rule for it, which goes by a name that weir changes. */
  asks: boolean;
  timeoutMs?: number;
  connectTimeoutMs?: number;
  notes: string[];
}

export type ListedServer =
  & { name: string; /** Tells one state of its settings from another. */ fingerprint: string }
  & ({ state: "weir" } | { state: "off" } | { state: "direct"; reason: string } | { state: "ready"; server: Server });

const LONGEST_TIMEOUT_MS = 240 * 3_600_000;
const STDIO_TYPES = ["stdio", "local"];
const HTTP_TYPES = ["http", "streamable-http", "streamableHttp", "streamable_http", "sse"];

function valuesOf(values: ServerEntry["env"]): [string, string][] {
  return Object.entries(values ?? {}).flatMap(([name, value]) => value === null ? [] : [[name, String(value)]]);
}

function milliseconds(amount: number | undefined, unit: number): number | undefined {
  return amount && Math.min(Math.ceil(amount * unit), LONGEST_TIMEOUT_MS);
}

/** `docker run -e NAME` hands on a variable that the client inherited, and weir's servers inherit next to none. */
function containerVariables(command: string, args: unknown[]): string[] {
  if (!/(^|[/\\])(docker|podman)(\.exe)?$/.test(command)) return [];
  return args.map(String)
    .filter((arg, index) => /^(-e|--env)$/.test(String(args[index - 1])) && /^\w+$/.test(arg) && Deno.env.get(arg));
}

class Translation {
  readonly passed: PassedVariable[] = [];
  readonly notes: string[] = [];

  constructor(private readonly entry: ServerEntry, private readonly place: Place) {}

  /** For the parts of a guardfile that cannot name a variable. */
  #fixed(text: string, what: string): string {
    const template = parseTemplate(text, this.place);
    if (referencesIn(template).length === 0) return template.join("");
    throw new WeirError(
      `its ${what} refers to a variable, which a guardfile can do only in env and headers; move it there or write it out`,
    );
  }

  #path(text: string, what: string, base = this.place.project): string {
    const path = this.#fixed(text, what);
    if (base || isAbsolute(path) || path.startsWith("~")) return resolveFrom(base ?? "", path);
    throw new WeirError(`its ${what} is relative to wherever the client starts; give the full path`);
  }

  #source(name: string, template: Template, text = ""): ValueSource {
    if (referencesIn(template).length === 0) return { provider: "literal", address: template.join("") };
    const passed = passThrough(name, template, text, this.place);
    this.passed.push(passed);
    return { provider: "env", address: passed.name };
  }

  #envFile(): [string, string][] {
    if (!this.entry.envFile) return [];
    const file = this.#path(this.entry.envFile, "envFile");
    this.notes.push(`the values in ${file} are copied, so a later change there does not reach it`);
    return Object.entries(parseEnv(readText(file).replace(/\r\n?/g, "\n")) as Record<string, string>);
  }

  stdio(command: string): StdioEndpoint {
    const { args = [], env, env_vars: forwarded = [], cwd: folder } = this.entry;
    // The client starts weir in the workspace, and weir starts its servers where it stands.
    const cwd = !folder || folder === "${workspaceFolder}" ? this.place.project : this.#path(folder, "cwd");
    const sources = new Map<string, ValueSource>();
    const given = valuesOf(env);
    for (const [name, address] of this.#envFile()) sources.set(name, { provider: "literal", address });
    const named = forwarded.map((each) => typeof each === "string" ? each : each.name);
    for (const variable of [...named, ...containerVariables(command, args).filter((name) => !sources.has(name))]) {
      const overridden = variable === "PATH" || given.some(([name]) => name === variable);
      if (!overridden) sources.set(variable, this.#source(variable, [{ variable }]));
    }
    for (const [name, text] of given) {
      const template = parseTemplate(text, this.place);
      sources.set(name, this.#source(name, name === "PATH" ? [expand(template) ?? ""] : template, text));
    }
    const program = this.#fixed(command, "command");
    return {
      transport: "stdio",
      command: /[/\\]/.test(program) ? this.#path(command, "command", cwd) : program,
      args: args.map((arg) => this.#fixed(String(arg), "command line")),
      env: [...sources].map(([name, value]) => ({ name, value })),
      cwd,
    };
  }

  #header(name: string, text: string): Header {
    const template = parseTemplate(text, this.place);
    const [first = "", ...more] = template;
    const scheme = /^authorization$/i.test(name) && typeof first === "string" && /^\w+ +(?=\S|$)/.exec(first)?.[0];
    if (!scheme || !text.startsWith(scheme)) return { name, parts: [this.#source(name, template, text)] };
    const token = [(first as string).slice(scheme.length), ...more].filter((part) => part !== "");
    return { name, parts: [scheme, this.#source(name, token, text.slice(scheme.length))] };
  }

  http(address: string, type: string | undefined): HttpEndpoint {
    const { headers: json, http_headers: toml, env_http_headers: named = {}, bearer_token_env_var: bearer } =
      this.entry;
    const url = this.#fixed(address, "url");
    if (urlFault(url)) throw new WeirError(`its url ${urlFault(url)}`);
    const all: Header[] = [
      ...valuesOf({ ...json, ...toml }).map(([name, text]) => this.#header(name, text)),
      ...Object.entries(named).map(([name, variable]) => ({ name, parts: [this.#source(name, [{ variable }])] })),
      ...bearer ? [{ name: "Authorization", parts: ["Bearer ", this.#source(bearer, [{ variable: bearer }])] }] : [],
    ];
    const headers = [...new Map(all.map((header) => [header.name.toLowerCase(), header])).values()]
      .filter(({ name }) => !/^(accept|content-type)$/i.test(name));
    const fault = headers.map(({ name }) => headerNameFault(name)).find(Boolean);
    if (fault) throw new WeirError(fault);
    return { transport: type === "sse" ? "sse" : "streamable-http", url, headers, signIn: false, oauth2Clients: [] };
  }
}

function translate(raw: unknown, place: Place, { deniedTools, asks }: Switches): Server {
  const { entry, ignored } = readEntry(raw);
  const { command, url, type = entry.transport } = entry;
  if (type && ![...STDIO_TYPES, ...HTTP_TYPES].includes(type)) {
    throw new WeirError(`weir does not speak its transport, ${quote(type)}`);
  }
  const isStdio = type ? STDIO_TYPES.includes(type) : command !== undefined;
  if (!(isStdio ? command : url)) {
    throw new WeirError(`it has no ${type ? isStdio ? "command" : "url" : "command or url"}; add one`);
  }
  const translation = new Translation(entry, place);
  const endpoint = isStdio ? translation.stdio(command!) : translation.http(url!, type);
  const timeout = place.client === "claude-code" ? entry.timeout : undefined;
  if (entry.timeout !== timeout) ignored.push("timeout");
  return {
    endpoint,
    passed: translation.passed,
    maybeSse: endpoint.transport === "streamable-http" && ["cursor", "vscode"].includes(place.client),
    enabledTools: entry.enabled_tools,
    disabledTools: [...entry.disabled_tools ?? [], ...entry.disabledTools ?? [], ...deniedTools],
    asks,
    timeoutMs: milliseconds(entry.tool_timeout_sec, 1000) ?? milliseconds(timeout, 1),
    connectTimeoutMs: milliseconds(entry.startup_timeout_sec, 1000) ?? milliseconds(entry.startup_timeout_ms, 1),
    notes: [...translation.notes, ...ignored.length > 0 ? [`not carried over: ${ignored.map(quote).join(", ")}`] : []],
  };
}

/** Each server of a place, and whether weir can take it over. Nothing is started. */
export function listServers(place: Place): ListedServer[] {
  if (Object.keys(place.servers).length === 0) return [];
  const switchesOf = switchesFor(place);
  return Object.entries(place.servers).map(([name, raw]): ListedServer => {
    const switches = switchesOf(name);
    const { off, offIn, deniedTools } = switches;
    const plain = JSON.parse(JSON.stringify(raw, (_, value) => typeof value === "bigint" ? String(value) : value));
    const listed = { name, fingerprint: hashOf(canonicalJson([plain, deniedTools])) };
    if (launchesWeir(raw)) return { ...listed, state: "weir" };
    const { disabled, enabled } = objectOrEmpty(raw);
    if (off || disabled === true || enabled === false) return { ...listed, state: "off" };
    try {
      if (offIn) {
        throw new WeirError(
          `it or one of its tools is switched off in ${offIn} alone, where weir would switch it on; switch it on there`,
        );
      }
      return { ...listed, state: "ready", server: translate(raw, place, switches) };
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      return { ...listed, state: "direct", reason: error.message };
    }
  });
}
