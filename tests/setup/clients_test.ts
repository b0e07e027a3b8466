import assert from "node:assert/strict";
import { join } from "node:path";
import { CLIENT_IDS, userFile } from "../../src/setup/clients/clients.ts";
import { ClientApp, entryOf, memoryEntry, said, snapshot } from "../support/clients.ts";
import { realServer } from "../support/servers.ts";
import { textOf, World } from "../support/world.ts";

const FILES = {
  "claude-desktop": "home/.config/Claude/claude_desktop_config.json",
  "claude-code": "home/.claude.json",
  cursor: "home/.cursor/mcp.json",
  vscode: "home/.config/Code/User/mcp.json",
  codex: "home/.codex/config.toml",
};

for (const id of CLIENT_IDS) {
  Deno.test(`${id}: import, install, a call through the written entry, and uninstall`, async () => {
    await using world = new World();
    delete world.env.WEIR_CONFIG;
    const client = new ClientApp(world, id, Deno.build.os === "linux" ? FILES[id] : undefined)
      .save({ "Mes notes d'été": memoryEntry(world.path("notes.jsonl")) }, { theme: "dark" });
    const before = client.text;

    assert.match(await said(world, 0, "import", "--yes"), new RegExp(`9 tools[^]*\n  weir install ${id}\n`));
    assert.equal(client.text, before);
    await said(world, 0, "install", id, "--yes");
    assert.deepEqual([Object.keys(client.servers), client.value.theme], [["weir"], "dark"]);
    assert.equal(client.servers.weir.type, id === "claude-desktop" || id === "codex" ? undefined : "stdio");
    assert.deepEqual(Object.values(snapshot(world, "./state/backups")), [before]);

    const weir = await client.launch();
    assert.equal((await weir.names()).length, 9);
    const entities = [{ name: id, entityType: "client", observations: [] }];
    assert.ok(textOf(await weir.call("mes-notes-d-ete__create_entities", { entities })).includes(id));
    assert.equal(JSON.parse(world.read("notes.jsonl")).name, id);

    await said(world, 0, "uninstall", id, "--yes");
    assert.equal(client.text, before);
  });
}

Deno.test("a server in two clients is one app, each keeps its own tools, and a second run changes nothing", async () => {
  await using world = new World();
  const memory = memoryEntry(world.path("notes.jsonl"));
  const off = entryOf(realServer("thinking"), { enabled: false });
  const codex = new ClientApp(world, "codex").save({
    notes: { ...memory, enabled_tools: ["read_graph", "open_nodes"], disabled_tools: ["open_nodes"] },
    off,
  });
  const claude = new ClientApp(world, "claude-code").save({ memory });
  world.write("home/.claude/settings.json", JSON.stringify({ permissions: { deny: ["mcp__memory__delete_*"] } }));
  await said(world, 0, "import", "--yes");
  assert.deepEqual(world.read("weir.kdl").match(/^app .*/gm), [`app "memory" guardfile="memory.mcp.kdl"`]);
  const imported = snapshot(world);
  assert.match(await said(world, 0, "import"), /Nothing new was imported/);
  assert.deepEqual(snapshot(world), imported);

  for (const { id } of [codex, claude]) await said(world, 0, "install", id, "--yes");
  assert.deepEqual(codex.servers.off, off);
  assert.deepEqual(await (await codex.launch()).names(), ["memory__read_graph"]);
  assert.deepEqual(
    (await (await claude.launch()).names()).map((name) => name.replace("memory__", "")),
    ["add_observations", "create_entities", "create_relations", "open_nodes", "read_graph", "search_nodes"],
  );
  const installed = snapshot(world);
  await said(world, 0, "import");
  assert.match(await said(world, 0, "install", "codex"), /Already installed/);
  assert.deepEqual(snapshot(world), installed);
});

Deno.test("each client's file on macOS and Windows, and where a variable moves it", async () => {
  await using world = new World();
  const home = world.path("home");
  const files = (os: string, env = {}) => CLIENT_IDS.map((id) => userFile(id, { os, home, env }).replace(home, "~"));
  const under = (folder: string) => [
    `${folder}/Claude/claude_desktop_config.json`,
    "~/.claude.json",
    "~/.cursor/mcp.json",
    `${folder}/Code/User/mcp.json`,
    "~/.codex/config.toml",
  ];
  assert.deepEqual(files("darwin"), under("~/Library/Application Support"));
  assert.deepEqual(files("windows", { APPDATA: join(home, "Roaming") }), under("~/Roaming"));
  const store = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json";
  world.write(`home/${store}`, "{}");
  assert.equal(files("windows")[0], `~/${store}`);
  const [, claude, , , codex] = files("linux", { CLAUDE_CONFIG_DIR: "/a", CODEX_HOME: "/b" });
  assert.deepEqual([claude, codex], ["/a/.claude.json", "/b/config.toml"]);
});
