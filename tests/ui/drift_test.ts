import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { browserTests, startUi } from "../support/page.ts";
import { filesystemServer } from "../support/releases.ts";
import { tool } from "../support/scripted.ts";
import { eventually, stdioGuardfile, World } from "../support/world.ts";
import { shows, withScript } from "./setups.ts";

const { test, open } = browserTests();

test("accepting drift locks what was shown of that tool, whatever the server says by then", async () => {
  await using world = new World();
  const options = `recheck="0s"`;
  const { url, upstream } = await withScript(world, [tool("find"), tool("save")], { options });
  const shown = [tool("find", { description: "The new find tool." }), tool("save", { title: "Save" })];
  const page = await open(world, url);
  const weir = await world.serve();
  upstream.set({ tools: shown });
  assert.equal((await weir.call("notes__find")).isError, true);

  await page.locator("[data-name=notes__find][data-status=drifted]").hover();
  await shows(page, "#drifted-count", "2");
  await page.getByRole("link", { name: "See what changed" }).click();
  await shows(page, ".side.locked", "The find tool.");
  assert.deepEqual(await page.locator("ins").allTextContents(), [" new", `"Save"`]);
  await shows(page, ".side.locked", "no such field");

  upstream.set({ tools: [tool("find", { description: "Never shown." }), shown[1]] });
  await page.getByRole("button", { name: "Accept find" }).dblclick();
  await page.getByText("Locked 1 tool.").waitFor();
  assert.deepEqual(JSON.parse(world.read("notes.mcp.lock")).tools, [shown[0], tool("save")]);

  upstream.set({ tools: shown });
  await page.getByRole("button", { name: "Accept save" }).click();
  await eventually(() => world.read("notes.mcp.lock").includes(`"Save"`));
  await eventually(async () => !(await weir.call("notes__save")).isError);
});

test("a server that cannot be checked says why", async () => {
  await using world = new World();
  const { url, upstream } = await withScript(world, [tool("find")]);
  upstream.set({ exitAtStart: true, stderr: "no licence found" });
  const page = await open(world, `${url}#/drift`);
  await page.getByRole("button", { name: "Check", exact: true }).click();
  await shows(page, ".drift .failure", "no licence found");
});

/** The real filesystem server, locked at 2026.1.14 and then upgraded behind the same command. */
async function withUpgrade(world: World, beforeUpgrade = async () => {}) {
  const release = (version) =>
    world.write("server.mjs", `import ${JSON.stringify(pathToFileURL(filesystemServer(version)[1]))};`);
  const command = ["node", release("2026.1.14"), world.dir];
  const { client, close } = await world.connect(command);
  const can = (await client.listTools()).tools.map(({ name }) => name);
  await close();
  world.configure({ files: stdioGuardfile(command, can) }, { options: `recheck="0s"` });
  assert.equal((await world.weir("accept", "files", "--yes")).code, 0);
  await beforeUpgrade();
  release("current");
  const page = await open(world, `${(await startUi(world)).url}#/drift`);
  await page.getByRole("button", { name: "Check", exact: true }).click();
  await shows(page, ".summary", "14 tools to review");
  return page;
}

const accept = (page, name: string) => page.getByRole("button", { name: `Accept ${name}`, exact: true });
const auditOf = async (world: World, event: string) =>
  (await world.weir("audit", "--event", event, "--json")).stdout.split("\n").filter(Boolean).map((row) =>
    JSON.parse(row)
  );

/** Notes whether the page has ever said that all is well. */
async function watchForAllClear(page) {
  await page.evaluate(() =>
    new MutationObserver(() => {
      if (/no drift/i.test(document.querySelector(".summary").textContent)) document.body.dataset.allClear = "yes";
    }).observe(document.querySelector("main"), { subtree: true, childList: true })
  );
  return async () => await page.locator("body").getAttribute("data-all-clear") !== null;
}

test("a real upgrade shows its shared change once, below what matters, and accepting moves no button", async () => {
  await using world = new World();
  const page = await withUpgrade(world);
  const headings = await page.locator(".change h4").allTextContents();
  assert.deepEqual(headings.slice(0, 3), ["move_file", "read_media_file", "14 tools share this change"]);
  assert.equal(headings.length, 15);
  assert.equal(await page.locator(".field > code", { hasText: "openWorldHint" }).count(), 1);

  const places = () => page.locator(".change .actions").evaluateAll((all) => all.map((each) => each.offsetTop));
  const before = await places();
  for (const [count, name] of ["move_file", "read_media_file"].entries()) {
    await accept(page, name).click();
    await shows(page, ".summary", `${13 - count} tools to review`);
    assert.deepEqual(await places(), before);
  }
  await page.getByRole("button", { name: "Accept all 12 as shown" }).click();
  await shows(page, ".summary", "no drift");
  assert.deepEqual(await places(), before);
  assert.equal((await world.weir("diff", "files")).code, 0);
});

for (const noticed of [true, false]) {
  test(`a second change is still to review after the first is accepted${noticed ? ", and keeps its note" : ""}`, async () => {
    await using world = new World();
    const { url, upstream } = await withScript(world, [tool("find"), tool("save")]);
    const first = tool("find", { description: "First." });
    upstream.set({ tools: [first, tool("save")] });
    const page = await open(world, `${url}#/drift`);
    await page.getByRole("button", { name: "Check", exact: true }).click();
    await shows(page, ".summary", "1 tool to review");
    const saidAllClear = await watchForAllClear(page);

    upstream.set({ tools: [first, tool("save", { description: "Second." })] });
    if (noticed) {
      await world.weir("diff");
      await shows(page, ".note", "still to review: save");
    }
    await accept(page, "find").click();
    await accept(page, "save").waitFor();
    await shows(page, ".summary", "1 tool to review");
    assert.equal(await saidAllClear(), false);
    assert.deepEqual(await (await world.serve()).names(), ["notes__find"]);
  });
}

test("a review stays, with the error, when a check or an accept fails, or weir ui has ended", async () => {
  await using world = new World();
  const { url, ui, upstream } = await withScript(world, [tool("find")]);
  upstream.set({ tools: [tool("find", { description: "Changed." })] });
  const page = await open(world, `${url}#/drift`);
  await page.getByRole("button", { name: "Check", exact: true }).click();
  const stays = async (error: RegExp) => {
    await shows(page, ".failure", error);
    await shows(page, ".summary", "1 tool to review");
    await shows(page, ".side.live", "Changed.");
  };
  await accept(page, "find").waitFor();

  upstream.set({ exitAtStart: true, stderr: "no licence found" });
  await page.getByRole("button", { name: "Check again" }).click();
  await stays(/The check failed.*no licence found/s);
  await page.reload();
  await stays(/no licence found/);

  // The lock cannot be changed while a file is in the place of the folder for mutexes.
  Deno.removeSync(world.path("state", "mutex"), { recursive: true });
  world.write("state/mutex", "");
  await accept(page, "find").click();
  await stays(/^Accepting failed/);
  assert.deepEqual((await auditOf(world, "accept")).map(({ decision }) => decision), ["unlocked"]);

  await ui.close();
  await accept(page, "find").click();
  await stays(/weir ui is not running/i);
});
