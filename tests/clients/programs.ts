// How each real client is run without a terminal, against a model at `url`.
import assert from "node:assert/strict";
import { join } from "node:path";
import type { World } from "../support/world.ts";
import { GEMINI_API, MESSAGES_API, type ModelApi, RESPONSES_API } from "./model.ts";

const KEY = "made-up";
const LIMIT_MS = 180_000;

export interface Program {
  /** Below programs/node_modules. */
  script: string;
  api: ModelApi;
  /** Its file of servers, from the home folder, and what that holds before the first `mcp add`. */
  file: string;
  settings?: string;
  env(url: string): Record<string, string>;
  add(name: string, command: string[]): string[];
  /** Lets the model call the tools of `server` unasked, so that whatever stops a call is weir. */
  prompt(text: string, url: string, server: string): string[];
}

export const PROGRAMS: Record<string, Program> = {
  "claude-code": {
    script: "@anthropic-ai/claude-code/cli-wrapper.cjs",
    api: MESSAGES_API,
    file: ".claude.json",
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      ENABLE_TOOL_SEARCH: "false",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    }),
    add: (name, command) => ["mcp", "add", "--scope", "user", name, "--", ...command],
    prompt: (text, _url, server) => ["--print", text, "--allowedTools", `mcp__${server}`],
  },
  codex: {
    script: "@openai/codex/bin/codex.js",
    api: RESPONSES_API,
    file: ".codex/config.toml",
    env: () => ({ SCRIPTED_KEY: KEY }),
    add: (name, command) => ["mcp", "add", name, "--", ...command],
    prompt: (text, url, server) => [
      ...["exec", "--skip-git-repo-check", "--model", "scripted", "-c", `model_provider="scripted"`],
      ...["-c", `model_providers.scripted={name="scripted",base_url="${url}/v1",env_key="SCRIPTED_KEY"}`],
      ...["-c", `mcp_servers.${server}.default_tools_approval_mode="approve"`],
      // It would otherwise ask the model before a server that is slow to start has listed its tools.
      ...["-c", `mcp_servers.${server}.required=true`],
      text,
    ],
  },
  gemini: {
    script: "@google/gemini-cli/bundle/gemini.js",
    api: GEMINI_API,
    file: ".gemini/settings.json",
    settings: JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
    }),
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY, GEMINI_CLI_TRUST_WORKSPACE: "true" }),
    add: (name, command) => ["mcp", "add", "--scope", "user", name, ...command],
    prompt: (text) => ["--model", "gemini-2.5-flash", "--approval-mode", "yolo", "--prompt", text],
  },
};

/** Runs a client to its end in the world's project folder, with the world's home and nothing of the caller's. */
export async function runProgram(world: World, program: Program, url: string, args: string[]) {
  const devices = Deno.readTextFileSync("/proc/net/dev").match(/\S+(?=:)/g);
  assert.deepEqual(devices, ["lo"], "a real client may run only where there is no network; use deno task test:clients");
  const { PATH, HOME } = world.env;
  const script = join(import.meta.dirname!, "programs", "node_modules", program.script);
  const { code, stdout, stderr } = await world.command(["node", script, ...args], {
    cwd: world.path("project"),
    env: { PATH, HOME, ...program.env(url) },
    stdin: "null",
    signal: AbortSignal.timeout(LIMIT_MS),
  }).output();
  const said = new TextDecoder().decode(stdout) + new TextDecoder().decode(stderr);
  assert.equal(code, 0, said);
  return said;
}
