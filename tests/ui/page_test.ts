import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { browserTests, startUi } from "../support/page.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { realServer } from "../support/servers.ts";
import { eventually, stdioGuardfile, textOf, World } from "../support/world.ts";

const { test, open } = browserTests();

const MARKUP = `<img src=x onerror="document.title='run'"><script>document.title='run'</script><b id="bold">bold</b>`;
const SESSIONS = `
  session "desktop" { roles "all" }
  session "night shift" type="agent" { roles "all" }
  session "guest"`;
const AGENTS_READ = `
  rule "agents-read" effect="deny" reason="Agents only read." { tools "*"; hint "mutating"; who { type "agent" } }`;

async function withFiles(world: World, config: object) {
  world.write("src/a.txt", "a");
  const can = ["read_text_file", "write_file", "move_file"];
  world.configure({ files: stdioGuardfile(realServer("filesystem", world.path("src")), can) }, config);
  assert.equal((await world.weir("accept", "files", "--yes")).code, 0);
  return (await startUi(world)).url;
}

async function withScript(world: World, tools: { name: string }[], config = {}) {
  const upstream = new Scripted(world, { tools });
  world.configure({ notes: upstream.guardfile(tools.map(({ name }) => name)) }, config);
  assert.equal((await world.weir("accept", "notes", "--yes")).code, 0);
  return { upstream, ...await startUi(world) };
}

const totals = (page) => page.locator(".total").allTextContents();
const thirdColumn = (page) => page.locator(".lane > .held:nth-child(3) .name").allTextContents();
const focused = (page, selector: string) => page.locator(`${selector}:focus`).waitFor();
const shows = (page, selector: string, hasText: string | RegExp) => page.locator(selector, { hasText }).waitFor();

test("each session's third column is what the gateway lists, and policy-filter is only a preview", async () => {
  await using world = new World();
  const rules = `${AGENTS_READ}
    rule "ask" effect="approve" { tools "files__move_file" }
    rule "who" effect="allow" { tools "weir__whoami"; who { role "all" } }`;
  const page = await open(world, await withFiles(world, { sessions: SESSIONS, rules }));
  const config = world.read("weir.kdl");

  const counts = { "desktop": ["7", "7", "4"], "guest": ["7", "4", "0"], "night shift": ["7", "7", "2"] };
  for (const [name, expected] of Object.entries(counts)) {
    await page.getByRole("radio", { name }).check();
    await shows(page, ".stage", `tools/list · ${name}`);
    assert.deepEqual(await totals(page), expected);
    assert.deepEqual(await thirdColumn(page), await (await world.serve("--session", name)).names());
    const report = JSON.parse((await world.weir("catalog", "--session", name, "--json")).stdout);
    const drawn = await page.locator(".lane").evaluateAll((rows) => rows.map(({ dataset }) => ({ ...dataset })));
    assert.deepEqual(drawn, report.map(({ name, status }) => ({ name, status })));
  }
  await shows(page, ".stage", "shared by 2 sessions");

  await page.locator("[data-name=files__move_file]").hover();
  await shows(page, "#inspector .reason", `Denied by rule "agents-read": Agents only read.`);
  assert.deepEqual(await page.locator(".standing").allTextContents(), ["night shifthidden", "desktopneeds approval"]);

  await page.getByRole("switch").click();
  await shows(page, "#preview", "the file has it on");
  const previewed = await thirdColumn(page);
  assert.equal(previewed.length, 4);
  assert.equal(world.read("weir.kdl"), config);
  world.write("weir.kdl", `catalog policy-filter=#false\n${config}`);
  assert.deepEqual(await (await world.serve("--session", "night shift")).names(), previewed);
  await page.locator("#preview").waitFor({ state: "hidden" });
});

test("an approval releases a held call, and a denial refuses one", async () => {
  await using world = new World();
  const url = await withFiles(world, { rules: `rule "ask" effect="approve" hold="55s" { tools "files__write_file" }` });
  const page = await open(world, `${url}#/approvals`);
  await page.getByText("Nothing is waiting").waitFor();
  const weir = await world.serve();
  const write = (name: string) =>
    weir.call("files__write_file", {
      path: world.path("src", name),
      content: "hi",
      _weir_justification: `For ${name}.`,
    });
  const card = (name: string) => page.locator(".request", { hasText: `For ${name}.` });

  const yes = write("yes.txt");
  await card("yes.txt").waitFor();
  const no = write("no.txt");
  await card("no.txt").waitFor();
  await eventually(async () => await page.title() === "(2) weir");
  assert.equal(world.exists("src/yes.txt"), false);

  const offset = () => card("no.txt").evaluate((element) => element.offsetTop);
  const before = await offset();
  await card("yes.txt").getByRole("button", { name: "Approve" }).click();
  assert.equal((await yes).isError, undefined);
  assert.equal(world.read("src/yes.txt"), "hi");
  await shows(page, "#pending-count", "1");
  await card("yes.txt").getByText("Approved").waitFor();
  assert.equal(await offset(), before, "no other request moves under the pointer");

  await card("no.txt").getByRole("button", { name: "Deny" }).press("Enter");
  assert.match(textOf(await no), /a person denied this call/);
  assert.equal(world.exists("src/no.txt"), false);
});

test("markup stays text, invisible characters are spelled out, and a large number keeps its digits", async () => {
  await using world = new World();
  const hostile = `${MARKUP}\u202e`;
  const rules = `rule "ask" effect="approve" hold="0s" { tools "notes__find" }`;
  const { url, upstream } = await withScript(world, [tool("find", { description: hostile }), tool(MARKUP)], { rules });
  const weir = await world.spawn("serve").initialize();
  const text = JSON.stringify(hostile);
  await weir.request(
    "tools/call",
    `{"name":"notes__find","arguments":{"id":9007199254740993,${text}:"a\u200bb","_weir_justification":${text}}}`,
  );
  upstream.set({ tools: [tool("find", { description: `${hostile}\u{e0041}` }), tool(MARKUP)] });
  const page = await open(world, url);

  await page.locator("[data-name=notes__find]").hover();
  assert.equal(await page.locator(".description").textContent(), `${MARKUP}\\u{202e}`);
  await shows(page, ".lane", MARKUP);

  await page.getByRole("tab", { name: "Approvals" }).click();
  assert.equal(await page.locator("blockquote").textContent(), `${MARKUP}\\u{202e}`);
  assert.deepEqual(
    await page.locator(".request :is(dt, dd)").allTextContents(),
    ["id", "9007199254740993", `${MARKUP}\\u{202e}`, `"a\\u200bb"`],
  );

  await page.getByRole("tab", { name: "Drift" }).click();
  await page.getByRole("button", { name: "Check all" }).click();
  await shows(page, ".side.live ins", "\\u202e\\udb40\\udc41");

  await page.getByRole("tab", { name: "Audit" }).click();
  await page.locator("summary", { hasText: "requested" }).click();
  await shows(page, "details dd", "9007199254740993");

  assert.equal(await page.locator("main :is(img, script, #bold)").count(), 0);
  assert.doesNotMatch(await page.locator("body").textContent(), /[\u200b\u202e\u{e0041}]/u);
});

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

test("the audit log is live, can be filtered and paged, and tells of a broken chain", async () => {
  await using world = new World();
  const { url } = await withScript(world, [tool("find")]);
  const page = await open(world, `${url}#/audit`);
  await shows(page, "#chain", /Chain intact.*1 row verified/);
  const weir = await world.serve();
  await weir.call("notes__purge").catch(() => {});
  await Promise.all(Array.from({ length: 110 }, () => weir.call("notes__find")));
  const rows = (count: number) => eventually(async () => await page.locator("summary").count() === count);

  await shows(page, "summary", "#112");
  await rows(100);
  await page.getByRole("button", { name: "Show older rows" }).click();
  await rows(112);
  await page.getByLabel("Tool", { exact: true }).fill("purge");
  await rows(1);
  await shows(page, "summary", /unknown.*notes__purge/);
  await page.getByLabel("Decision").selectOption("allowed");
  await page.getByText("No rows").waitFor();

  const db = new DatabaseSync(world.path("state", "weir.db"), { timeout: 10_000 });
  db.exec("UPDATE audit SET decision = 'allowed' WHERE seq = 2");
  db.close();
  await page.getByRole("button", { name: "Verify again" }).click();
  await shows(page, "#chain", /Chain broken.*Row 2/);
});

test("the page follows edits, shows a file that does not load, and says when weir has ended", async () => {
  await using world = new World();
  const { url, ui } = await startUi(world);
  const page = await open(world, url);
  await shows(page, ".problem", "weir.kdl");
  await page.getByText("No session to show").waitFor();

  const upstream = new Scripted(world, { tools: [tool("find")] });
  world.configure({ notes: upstream.guardfile(["find"]) });
  await page.locator("[data-name=notes__find][data-status=unavailable]").waitFor();
  await world.weir("accept", "notes", "--yes");
  await page.locator("[data-name=notes__find][data-status=visible]").waitFor();

  const config = world.read("weir.kdl");
  world.write("weir.kdl", `${config}\nsesion "x"`);
  await shows(page, ".problem", /weir\.kdl:\d+:\d+.*last state that loaded/s);
  assert.deepEqual(await thirdColumn(page), ["notes__find"]);

  world.write("weir.kdl", config);
  world.write("notes.mcp.kdl", "mcp-upstream {");
  await shows(page, ".problem", "notes.mcp.kdl:1");
  await shows(page, ".app", /^notesunavailable/);

  await ui.close();
  await shows(page, ".problem", "weir ui is not running");
});

test("1,000 tools can be walked, searched and compared by keyboard alone", async () => {
  await using world = new World();
  const tools = Array.from({ length: 1000 }, (_, n) => {
    return tool(`t${String(n).padStart(3, "0")}`, { annotations: { readOnlyHint: n % 4 > 0 } });
  });
  const { url } = await withScript(world, tools, { sessions: SESSIONS, rules: AGENTS_READ });
  const page = await open(world, url);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await shows(page, ".stage", "desktop");
  assert.deepEqual(await totals(page), ["1,004", "1,004", "1,000"]);

  await press("Tab", "ArrowLeft");
  await focused(page, "#audit-tab[aria-selected=true]");
  await press("ArrowRight", "Tab", "Tab", "ArrowRight");
  await shows(page, ".stage", "night shift");
  assert.deepEqual(await totals(page), ["1,004", "1,004", "750"]);

  await press("Tab", "Tab", "Space");
  await shows(page, ".stage:last-child .total", "1,000");
  await press("Tab");
  await focused(page, "[data-name=notes__t000]");
  await shows(page, "#inspector .reason", "Agents only read.");
  await press("PageDown", "ArrowDown");
  await shows(page, "#inspector h2", "notes__t016");
  await press("End", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowUp");
  await shows(page, "#inspector h2", "notes__t999");
  const { y } = await page.locator(".lane:focus").boundingBox();
  assert(y > 0 && y < page.viewportSize().height, "the focused row is in view");

  await press("/");
  await page.keyboard.type("t99 denied");
  await shows(page, "#found", "2 tools found");
  assert.deepEqual(await thirdColumn(page), ["notes__t992", "notes__t996"]);
});

test("the look follows the system and can be switched, and no tab is wider than a phone", async () => {
  await using world = new World();
  const { url } = await withScript(world, [tool("a_long_name_".repeat(9))], { sessions: SESSIONS });
  const page = await open(world, url, { colorScheme: "dark", viewport: { width: 360, height: 640 } });
  const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
  assert.equal(await isDark(), true);
  await page.getByRole("button", { name: "light and dark" }).click();
  assert.equal(await isDark(), false);
  await page.reload();
  await page.locator(".lane").first().waitFor();
  assert.equal(await isDark(), false);
  for (
    const [name, content] of Object.entries({
      Catalog: ".lane",
      Approvals: "#no-requests",
      Drift: ".drift",
      Audit: "summary",
    })
  ) {
    await page.getByRole("tab", { name }).click();
    await page.locator(content).first().waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, name);
  }
});

test("a browser without the token sees a refusal, and another local page cannot use the address", async () => {
  await using world = new World();
  const rules = `rule "ask" effect="approve" hold="0s" { tools "notes__find" }`;
  const { url } = await withScript(world, [tool("find")], { rules });
  await (await world.serve()).call("notes__find", { _weir_justification: "Please." });
  const pending = async () => await (await fetch(`${url}api/approvals`)).json();
  const [{ ref }] = await pending();

  const page = await open(world, new URL(url).origin);
  assert.match(await page.locator("body").textContent(), /^weir: the token is missing/);

  const form = `<form method="post" action="${url}api/approve?ref=${ref}"><button>Go</button></form>`;
  await using other = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen: () => {} },
    () => new Response(form, { headers: { "content-type": "text/html" } }),
  );
  await page.goto(`http://127.0.0.1:${other.addr.port}/`);
  await page.getByRole("button").click();
  await page.getByText("requests from this Origin are not allowed").waitFor();
  await page.close();
  assert.equal((await pending()).length, 1);
});
