import assert from "node:assert/strict";
import { loadConfig } from "../../src/config/parse.ts";
import { World } from "../support/world.ts";

const TEAM = `app "files" guardfile="files.mcp.kdl"
role "all" { bind "files" "*" }
session "agent" type="agent" { roles "all"; token file "token" }
rule "no-writes" effect="deny" { tools "files__write*" "weir__whoami" }`;

Deno.test("included files are read once each, with paths relative to the file that holds them", async () => {
  await using world = new World();
  world.write("team/base.kdl", `\uFEFF${TEAM.replaceAll("\n", "\r\n")}`);
  world.write("team/more.kdl", `include "base.kdl"\nrule "asks" effect="approve" { tools "*" }`);
  Deno.symlinkSync(world.path("team/base.kdl"), world.path("link.kdl"));
  world.write("weir.kdl", `include "team/more.kdl"\ninclude "link.kdl"\napp "mine" guardfile="mine.mcp.kdl"`);
  const { files, apps, rules, sessions } = await loadConfig(world.path("weir.kdl"));
  assert.deepEqual(files, ["weir.kdl", "team/more.kdl", "team/base.kdl"].map((name) => world.path(name)));
  const guardfiles = [...apps.values()].map(({ guardfile }) => guardfile);
  assert.deepEqual(guardfiles, [world.path("team/files.mcp.kdl"), world.path("mine.mcp.kdl")]);
  assert.equal(sessions.get("agent").token.address, world.path("team/token"));
  assert.deepEqual(rules.map(({ where }) => where), [world.path("team/base.kdl:4:1"), world.path("team/more.kdl:2:1")]);
});

Deno.test("an addition that would lift a deny does not load, wherever the include stands", async () => {
  await using world = new World();
  world.write("team.kdl", TEAM);
  const rows: [string, RegExp][] = [
    [`rule "no-writes" effect="allow" { tools "*" }`, /weir.kdl:\d:1: rule "no-writes" is repeated/],
    [`session "agent" type="human"`, /weir.kdl:\d:1: session "agent" is repeated/],
    [`role "all"`, /weir.kdl:\d:1: role "all" is repeated/],
    [`app "files" guardfile="mine.mcp.kdl"`, /weir.kdl:\d:1: app "files" is repeated/],
    [`catalog native-app="mine"`, /native-app would lift the rule "no-writes" at .*team.kdl:4:1/],
  ];
  for (const [addition, cause] of rows) {
    for (const text of [`include "team.kdl"\n${addition}`, `${addition}\ninclude "team.kdl"`]) {
      world.write("weir.kdl", text);
      await assert.rejects(loadConfig(world.path("weir.kdl")), cause);
    }
  }
});

Deno.test("an include that is missing, empty, circular or of another kind does not load, and is still reported as read", async () => {
  await using world = new World();
  world.write("weir.kdl", `catalog page-size=5\ninclude "team.kdl"`);
  const rows: [string | undefined, RegExp][] = [
    [undefined, /weir.kdl:2:9: there is no file .*team.kdl/],
    [" \n", /team.kdl is empty/],
    [`include "./weir.kdl"`, /team.kdl:1:9: ".\/weir.kdl" would include itself/],
    [`mcp-upstream "a"`, /team.kdl:1:1: this is a guardfile/],
    ["catalog page-size=6", /weir.kdl:1:1: catalog is repeated \(first at .*team.kdl:1:1\)/],
  ];
  for (const [text, cause] of rows) {
    if (text !== undefined) world.write("team.kdl", text);
    const read = new Set();
    await assert.rejects(loadConfig(world.path("weir.kdl"), (path) => read.add(path)), cause);
    assert.deepEqual([...read], [world.path("weir.kdl"), world.path("team.kdl")]);
  }
});
