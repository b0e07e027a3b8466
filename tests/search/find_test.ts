import assert from "node:assert/strict";
import { outputOf } from "../support/gated.ts";
import { realServer } from "../support/servers.ts";
import { World } from "../support/world.ts";

Deno.test("weir find prints the ranking that a searching session's model gets, without what a rule hides", async () => {
  await using world = new World();
  await outputOf(world, "add", "files", "--scope", "all", "--", ...realServer("filesystem", world.dir));
  const rule = `rule "no-moving" effect="deny" { tools "files__move_file"; }`;
  world.write("weir.kdl", `${world.read("weir.kdl").replace(`session "me"`, `session "me" list="search"`)}\n${rule}\n`);
  const weir = await world.serve();
  for (const query of ["make a new folder", "move_file"]) {
    const printed = JSON.parse(await outputOf(world, "find", query, "--json"));
    assert.deepEqual(printed, (await weir.call("weir__find_tools", { query })).structuredContent.tools);
    assert.ok(printed.length > 0 && !printed.some(({ name }) => name === "files__move_file"));
  }
  assert.match(
    await outputOf(world, "find", "make", "a", "folder", "--limit", "1"),
    /^files__create_directory {2}Create a new .*…\n$/,
  );
  assert.match((await world.weir("find", "zebra")).stderr, /No tool of this session matches "zebra"/);
  assert.match((await world.weir("find", "file", "--app", "fils")).stderr, /did you mean "files"/);
});
