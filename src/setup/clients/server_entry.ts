// The shape of one server's settings, over all five clients.
import * as z from "zod/mini";
import { WeirError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { isObject, objectOrEmpty } from "../../wire/json.ts";

const Scalar = z.union([z.string(), z.number(), z.boolean()]);
const Values = z.record(z.string(), z.nullable(Scalar));
const Names = z.array(z.string());
const Amount = z.number().check(z.positive());

const ServerEntry = z.partial(z.object({
  type: z.string(),
  transport: z.string(),
  command: z.string(),
  args: z.array(Scalar),
  env: Values,
  envFile: z.string(),
  env_vars: z.array(z.union([z.string(), z.object({ name: z.string(), source: z.optional(z.literal("local")) })])),
  cwd: z.string(),
  url: z.string(),
  headers: Values,
  http_headers: Values,
  env_http_headers: z.record(z.string(), z.string()),
  bearer_token_env_var: z.string(),
  enabled_tools: Names,
  disabled_tools: Names,
  disabledTools: Names,
  timeout: Amount,
  tool_timeout_sec: Amount,
  startup_timeout_sec: Amount,
  startup_timeout_ms: Amount,
}));

export type ServerEntry = z.infer<typeof ServerEntry>;

const SAYS_NOTHING_TO_WEIR = ["enabled", "disabled", "name", "description", "version", "gallery"];

/** Settings that a server would be less safe without, or could not be reached without. */
const CLIENT_ONLY: Record<string, string> = {
  sandboxEnabled: "the client runs it in a sandbox, which weir cannot",
  headersHelper: "the client runs a command for its headers, which weir cannot",
  http_headers_helper: "the client runs a command for its headers, which weir cannot",
  oauth: "it signs in with an OAuth client that is set up for the client",
  auth: "it signs in with an OAuth client that is set up for the client",
  environment_id: "the client runs it in another environment",
  experimental_environment: "the client runs it in another environment",
};

/** Throws when the server has to stay direct. `ignored` names the settings that weir has no use for. */
export function readEntry(raw: unknown): { entry: ServerEntry; ignored: string[] } {
  if (!isObject(raw)) throw new WeirError("its settings are not an object; correct them");
  const present = Object.entries(raw).filter(([, value]) => value !== null && value !== false);
  const [kept] = present.find(([key]) => Object.hasOwn(CLIENT_ONLY, key)) ?? [];
  if (kept) throw new WeirError(`${CLIENT_ONLY[kept]}; remove ${kept} to have it behind weir`);
  const modes = Object.values(objectOrEmpty(raw.tools)).map((tool) => objectOrEmpty(tool).approval_mode);
  if ([raw.default_tools_approval_mode, ...modes].some((mode) => mode && mode !== "auto" && mode !== "approve")) {
    throw new WeirError("the client is set to ask before its calls; remove that and use an approve rule of weir's");
  }
  const { data, error } = ServerEntry.safeParse(Object.fromEntries(present));
  if (error) throw new WeirError(`its setting ${quote(error.issues[0].path.join("."))} has the wrong type; correct it`);
  const ignored = present.map(([key]) => key).filter((key) => !(key in data) && !SAYS_NOTHING_TO_WEIR.includes(key));
  return { entry: data, ignored };
}

function wordsOf(raw: unknown): string[] {
  const { command, args } = objectOrEmpty(raw);
  return [command, ...Array.isArray(args) ? args : []].map(String);
}

/** Whether these settings launch weir itself. */
export function launchesWeir(raw: unknown): boolean {
  const words = wordsOf(raw);
  const serve = words.findIndex((word) => word === "serve" || word === "serve-upstream");
  if (serve < 1) return false;
  const isNamed = /(^|[/\\:])(mcp-)?weir([.@-][^/\\]*)?([/\\]main\.ts)?$/i.test(words[serve - 1]);
  // A checkout's folder can have any name.
  return isNamed || words[serve + 1] === "--config" && words[serve + 3] === "--session";
}

export interface WeirTarget {
  /** The program, and the script if it runs one. */
  files: string[];
  config?: string;
  session?: string;
  /** Whether it runs `serve-upstream`, which has no gateway file. */
  standalone?: boolean;
}

/** What an entry that launches weir names. */
export function weirTarget(raw: unknown): WeirTarget {
  if (!launchesWeir(raw)) return { files: [] };
  const words = wordsOf(raw).flatMap((word) => /^(--config|--session)=(.*)$/s.exec(word)?.slice(1) ?? [word]);
  const serve = words.indexOf("serve");
  const valueOf = (flag: string): string | undefined => words.find((_, at) => at > serve && words[at - 1] === flag);
  const files = [words[0], ...words.slice(1, serve).slice(-1).filter((word) => /\.[jt]s$/.test(word))];
  return { files, config: valueOf("--config"), session: valueOf("--session"), standalone: serve < 0 };
}
