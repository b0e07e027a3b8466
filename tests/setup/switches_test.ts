import assert from "node:assert/strict";
import * as fc from "fast-check";
import { matchesGlob } from "../../src/base/glob.ts";
import { readClientFile } from "../../src/setup/clients/client_file.ts";
import { type ClientId, guessClient } from "../../src/setup/clients/clients.ts";
import { isSwitchedOn, listServers } from "../../src/setup/clients/servers.ts";
import { globsAfter } from "../../src/setup/clients/switches/switches.ts";
import { World } from "../support/world.ts";

const TOOLS = ["read", "write", "wipe"];
const KEYS = { zed: "context_servers", opencode: "mcp", goose: "extensions" };

/** The tools of the server "srv" that are on, or why weir leaves it alone. */
async function verdict(client: ClientId, entry: object, settings = {}, beside: Record<string, string> = {}) {
  await using world = new World();
  for (const name in beside) world.write(name, beside[name]);
  const servers = { srv: { command: "server", ...entry } };
  const file = world.write("file.json", JSON.stringify({ ...settings, [KEYS[client] ?? "mcpServers"]: servers }));
  const [listed] = listServers(readClientFile(client, file).places[0]);
  if (listed.state !== "ready") return listed.state === "direct" ? listed.reason : listed.state;
  return TOOLS.filter((tool) => isSwitchedOn(listed.server, tool)).join(" ") + (listed.server.asks ? ", asks" : "");
}

Deno.test("each client's list of tools counts in anyone's file", async () => {
  const rows: [object, string][] = [
    [{ excludeTools: ["wipe"] }, "read write"],
    [{ includeTools: ["read", "write(path)"], excludeTools: ["read"] }, "write"],
    [{ includeTools: [] }, ""],
    [{ disabledTools: ["write", "wipe"] }, "read"],
    [{ enabledTools: ["read"] }, "read"],
    [{ tools: ["read"] }, "read"],
    [{ tools: ["*"], autoApprove: ["read"], description: "x", oauth: false }, "read write wipe"],
    [{ tools: [] }, ""],
    [{ available_tools: [] }, "read write wipe"],
    [{ available_tools: ["wipe"] }, "wipe"],
    [{ enabled: false, anything: 1 }, "off"],
  ];
  for (const [entry, expected] of rows) assert.equal(await verdict("claude-desktop", entry), expected);
});

Deno.test("a setting that weir does not know keeps its server direct, and is named", async () => {
  const rows: [object, RegExp][] = [
    [{ blockedTools: ["wipe"] }, /does not know its setting "blockedTools"/],
    [{ isActive: false, readOnly: true }, /"isActive" or "readOnly"/],
    [{ transport: { type: "stdio", jail: "/" } }, /"jail"/],
    [{ constructor: 1 }, /"constructor"/],
    [{ tools: { wipe: false } }, /"tools" is not a list/],
    [{ tools: { wipe: { enabled: false } } }, /"tools.*" is not a list/],
    [{ excludeTools: "wipe" }, /"excludeTools" has the wrong type/],
    [{ disabled: "true" }, /"disabled" has the wrong type/],
    [{ envs: [] }, /"envs" has the wrong type/],
  ];
  for (const [entry, expected] of rows) assert.match(await verdict("claude-desktop", entry), expected);
});

Deno.test("Gemini CLI's settings, its list of disabled servers and its policies are followed", async () => {
  const rule = (lines: string) => ({ "policies/mine.toml": `[[rule]]\n${lines}\n` });
  assert.equal(await verdict("gemini", {}, { mcp: { excluded: ["SRV"] } }), "off");
  assert.equal(await verdict("gemini", {}, { mcp: { allowed: ["other"] } }), "off");
  assert.equal(await verdict("gemini", {}, { mcp: { allowed: ["srv"] } }), "read write wipe");
  assert.equal(await verdict("gemini", {}, { tools: { exclude: ["wipe", "mcp_srv_wr*", "mcp_x_read"] } }), "read");
  assert.equal(await verdict("gemini", {}, {}, { "mcp-server-enablement.json": `{"srv":{"enabled":false}}` }), "off");
  assert.equal(
    await verdict("gemini", {}, {}, rule(`mcpName="srv"\ntoolName=["wipe"]\ndecision="deny"`)),
    "read write",
  );
  assert.match(await verdict("gemini", {}, {}, rule(`toolName="mcp_srv_wipe"\ndecision="ask_user"`)), /wipe, asks$/);
  assert.match(
    await verdict("gemini", {}, {}, rule(`mcpName="srv"\nargsPattern="x"\ndecision="deny"`)),
    /mine\.toml alone/,
  );
  assert.match(await verdict("gemini", {}, {}, rule("broken")), /what is switched off cannot be told: .*mine\.toml:2/);
});

Deno.test("Zed's profiles and permissions are followed, and its extensions are left alone", async () => {
  const preset = (tools: object) => ({ context_servers: { srv: { tools } } });
  const zed = (agent: object) => verdict("zed", {}, { agent });
  assert.equal(await zed({ profiles: { write: preset({ wipe: false }) } }), "read write");
  assert.equal(await zed({ default_profile: "mine", profiles: { mine: preset({ read: true }) } }), "read");
  assert.equal(await zed({ default_profile: "mine", profiles: { mine: {} } }), "off");
  assert.match(await zed({ profiles: { careful: preset({ wipe: false }) } }), /in the profile careful alone/);
  const tools = { "mcp:srv:wipe": { default: "deny" }, "mcp:srv:write": { default: "confirm" } };
  assert.equal(await zed({ tool_permissions: { tools } }), "read write, asks");
  assert.equal(await verdict("zed", { command: null, settings: {} }), "built-in");
  assert.equal(await verdict("zed", { command: { path: "server", args: [] }, settings: {} }), "read write wipe");
});

Deno.test("OpenCode's tools and permissions are followed, and the last rule counts", async () => {
  assert.equal(await verdict("opencode", {}, { tools: { "sr*": false } }), "off");
  assert.equal(await verdict("opencode", {}, { tools: { "srv_w*": false, other_read: false } }), "read");
  assert.equal(await verdict("opencode", {}, { permission: { "*": "deny", "srv_*": "allow" } }), "read write wipe");
  assert.equal(await verdict("opencode", {}, { permission: { "srv_*": "deny", srv_read: "ask" } }), "read, asks");
  assert.equal(await verdict("opencode", {}, { permission: { "*": "ask" } }), "read write wipe");
  const rule = (action: string, effect: string, resource = "*") => ({ action, resource, effect });
  const permissions = [rule("srv_w*", "deny"), rule("srv_*", "allow", "docs/*")];
  assert.equal(await verdict("opencode", {}, { permissions }), "read");
  assert.match(await verdict("opencode", {}, { agents: { mine: { permissions } } }), /in the agent mine alone/);
  const files = {
    "agents/a/plain.md": "---\ndescription: a: b\n---\n",
    "agents/a/shy.md": "---\ntools:\n  srv_*: false\n---\nText",
  };
  assert.match(await verdict("opencode", {}, {}, files), /in the agent shy alone/);
  const agent = { mine: { tools: { "srv*": true } } };
  assert.match(await verdict("opencode", {}, { tools: { "srv*": false }, agent }), /in the agent mine alone/);
});

Deno.test("Copilot CLI's disabled servers and goose's permissions are followed", async () => {
  assert.equal(await verdict("copilot", {}, {}, { "settings.json": `{"disabledMcpServers":["srv"]}` }), "off");
  const permissions = {
    "permission.yaml": "user:\n  never_allow: [mynotes__wipe, x__read]\n  ask_before: [mynotes__write]",
  };
  assert.equal(await verdict("goose", { name: "My Notes" }, {}, permissions), "read write, asks");
  assert.equal(await verdict("goose", { type: "builtin" }), "built-in");
});

Deno.test("a glob over a prefixed name and the globs that are left of it match the same tools", async () => {
  const word = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  await fc.assert(
    fc.property(
      word("a", "b", "*"),
      word("a", "b"),
      word("a", "b").filter(Boolean),
      (glob, prefix, tool) =>
        globsAfter(prefix, glob).some((rest) => matchesGlob(rest, tool)) === matchesGlob(glob, prefix + tool),
    ),
    { seed: 7, numRuns: 3000 },
  );
});

Deno.test("a file that lies elsewhere is recognised by what only one client writes", () => {
  const rows = [
    ["a.json", `{"mcpServers":{"a":{"command":"x"}}}`, "claude-desktop"],
    ["a.json", `{"mcpServers":{"a":{"env":{"K":"\${K}"}}}}`, "claude-code"],
    ["a.json", `{"mcpServers":{"a":{"env":{"K":"\${env:K}"}}}}`, "cursor"],
    ["a.json", `{"servers":{}}`, "vscode"],
    ["a.txt", "[mcp_servers.a]", "codex"],
    ["a.json", `{"mcp":{},"mcpServers":{"a":{"httpUrl":"x"}}}`, "gemini"],
    ["a.json", `{"mcpServers":{"a":{"serverUrl":"\${env:K}"}}}`, "windsurf"],
    ["a.json", `{"context_servers":{}}`, "zed"],
    ["a.json", `{"mcp":{}}`, "opencode"],
    ["a.json", `{"mcpServers":{"a":{"autoApprove":[]}}}`, "cline"],
    ["a.json", `{"mcpServers":{"a":{"tools":["*"]}}}`, "copilot"],
    ["a.yml", "", "goose"],
  ];
  assert.deepEqual(rows.map(([file, text]) => guessClient(file, text)), rows.map(([, , client]) => client));
});
