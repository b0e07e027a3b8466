import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { delay } from "../../src/base/async.ts";
import { outputOf } from "../support/gated.ts";
import { everythingOverHttp } from "../support/http_upstream.ts";
import { browserTests } from "../support/page.ts";
import {
  entry,
  hinted,
  refusingUrl,
  remote,
  serveLoopback,
  startRegistry,
  startUpstreams,
} from "../support/registry.ts";
import { eventually, WEIR, World } from "../support/world.ts";

const READ = hinted("read", true);
const MIXED = [READ, hinted("write", false), hinted("ping")];

const namesIn = (world: World, folder: string) => [...Deno.readDirSync(world.path(folder))].map((f) => f.name).sort();
const serversIn = (world: World) => JSON.parse(world.read("site/sweep.json")).servers;

function sweep(world: World, entries, ...flags: string[]) {
  return outputOf(world, "directory", "-o", "site", "--registry", startRegistry(world, entries).url, ...flags);
}

function snapshot(world: World, folder: string) {
  const guardfiles = namesIn(world, `${folder}/guardfiles`).map((name) => `guardfiles/${name}`);
  return ["sweep.json", "index.html", "guardfiles.html", ...guardfiles].map((f) => [f, world.read(`${folder}/${f}`)]);
}

Deno.test("a sweep gives a real server the guardfile that pull gives it", async () => {
  await using world = new World();
  const { url } = await everythingOverHttp(world, "streamableHttp");
  const registry = startRegistry(world, [entry("example.all/mcp", remote(url))]);
  await outputOf(world, "directory", "-o", "site", "--registry", registry.url);
  const pulled = await outputOf(world, "pull", "example.all/mcp", "--registry", registry.url);
  assert.match(pulled, /can "echo"/);
  assert.equal(world.read("site/guardfiles/example.all__mcp.mcp.kdl"), pulled);
});

Deno.test("each bad server is a state of its own, and none fails the sweep", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const page = serveLoopback(world, () => new Response("<html>", { headers: { "content-type": "text/html" } }));
  const rows: [RegExp, object, object?][] = [
    [/^HTTP 401$/, remote(upstreams.add({ status: 401 }))],
    [/^HTTP 503$/, remote(upstreams.add({ status: 503 }))],
    [/^timeout$/, remote(upstreams.add("hang"))],
    [/^connection refused$/, remote(await refusingUrl(world))],
    [/^(?!ok$|timeout$)/, remote(page)],
    [/^deprecated$/, remote(upstreams.add(MIXED)), { status: "deprecated" }],
    [/^SSE only$/, { remotes: [{ type: "sse", url: upstreams.add(MIXED) }] }],
    [/^packages only$/, { packages: [{ registryType: "npm", identifier: "notes" }] }],
    [/^needs a header$/, remote(upstreams.add(MIXED), { headers: [{ name: "X-Key", value: "{env:HOME}" }] })],
    [/^malformed entry$/, { remotes: "none" }],
    [/^ok$/, remote(upstreams.add(MIXED))],
  ];
  const entries = rows.map(([, server, official], index) => entry(`example.s${10 + index}/mcp`, server, official));
  const { states } = JSON.parse(await sweep(world, entries, "--timeout", "3s", "--json"));
  const servers = serversIn(world);
  rows.forEach(([state], index) => assert.match(servers[index].state, state));
  assert.deepEqual(states, Object.fromEntries(servers.map(({ state }) => [state, 1])));
  assert.deepEqual(servers.at(-1).tools.map(({ readOnlyHint }) => readOnlyHint), [true, false, null]);
  assert.deepEqual(namesIn(world, "site/guardfiles"), ["example.s20__mcp.mcp.kdl"]);
  assert.deepEqual([upstreams.count("tools/list"), upstreams.count("tools/call")], [1, 0]);
});

Deno.test("every page of the registry is read, up to --limit, and old versions are skipped", async () => {
  await using world = new World();
  const entries = Array.from({ length: 205 }, (_, index) => entry(`example.s${index}/mcp`));
  const old = entry("example.s0/mcp", { version: "0.1.0" }, { isLatest: false, status: "deprecated" });
  const { url, requests } = startRegistry(world, [old, ...entries]);
  assert.match(await outputOf(world, "directory", "-o", "site", "--registry", url), /^205 +no transport\n$/);
  const first = "/v0/servers?version=latest&limit=100";
  const cursors = [98, 198].map((index) => `${first}&cursor=example.s${index}%2Fmcp%3A1.0.0`);
  assert.deepEqual(requests.splice(0), [first, ...cursors]);
  await outputOf(world, "directory", "-o", "site", "--registry", url, "--limit", "7");
  assert.deepEqual([serversIn(world).length, requests], [7, [first]]);
});

Deno.test("as many servers are asked at once as --concurrency says, and no more", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  let [asked, most] = [0, 0];
  const url = upstreams.add(async () => {
    most = Math.max(most, ++asked);
    await eventually(() => most >= 3);
    await delay(50);
    asked--;
    return MIXED;
  });
  await sweep(world, Array.from({ length: 12 }, (_, n) => entry(`example.s${n}/mcp`, remote(url))), "--concurrency=3");
  assert.deepEqual([most, namesIn(world, "site/guardfiles").length], [3, 12]);
});

Deno.test("a registry that fails on a later page is named with the cause, and nothing is written", async () => {
  await using world = new World();
  const page = () => Response.json({ servers: [entry("example.a/mcp")], metadata: { nextCursor: "again" } });
  const faults: [() => Response, RegExp][] = [
    [page, /cursor/],
    [() => new Response("", { status: 404 }), /HTTP 404/],
    [() => new Response("", { status: 429 }), /HTTP 429/],
    [() => new Response("", { status: 500 }), /HTTP 500/],
    [() => new Response("<!doctype html>"), /HTML, not JSON/],
    [() => new Response(""), /an empty body/],
    [() => Response.json({ servers: 1 }), /not a list of servers/],
  ];
  for (const [fault, cause] of faults) {
    const registry = serveLoopback(world, ({ url }) => url.includes("cursor=") ? fault() : page());
    const { code, stdout, stderr } = await world.weir("directory", "-o", "site", "--registry", registry);
    assert.match(stderr, cause);
    assert.deepEqual([code, stdout, world.exists("site")], [1, "", false]);
  }
});

Deno.test("--from renders the same folder offline, or a wider one, and refuses what is not a sweep", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const headers = [{ name: "X-Region", value: "eu" }];
  await sweep(world, [entry("a/b", remote(upstreams.add(MIXED), { headers })), entry("a/none")]);
  upstreams.received.length = 0;
  const record = world.read("site/sweep.json");
  world.write("saved.json", `\ufeff${record.replaceAll("\n", "\r\n")}`);
  await outputOf(world, "directory", "-o", "copy", "--from", "saved.json");
  assert.deepEqual(snapshot(world, "copy"), snapshot(world, "site"));
  assert.match(world.read("copy/guardfiles/a__b.mcp.kdl"), /header "X-Region" literal "eu"/);
  await outputOf(world, "directory", "-o", "copy", "--from", "saved.json", "--scope", "read-write");
  assert.equal(await outputOf(world, "lint", "copy/guardfiles/a__b.mcp.kdl"), "read\nwrite\n");
  assert.deepEqual(upstreams.received, []);

  const faults: [string, RegExp][] = [
    [record.slice(0, 90), /not valid JSON/],
    [record.replace(`"version": 1`, `"version": 2`), /upgrade weir/],
    [record.replace(`"state": "ok"`, `"state": 1`), /servers.0.state is missing or wrong/],
  ];
  for (const [text, cause] of faults) {
    const { code, stderr } = await world.weir("directory", "-o", "bad", "--from", world.write("bad.json", text));
    assert.match(stderr, cause);
    assert.deepEqual([code, world.exists("bad")], [1, false]);
  }
});

Deno.test("a second sweep replaces what the first one wrote, and nothing that a person did", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const listing = (names: string[], tools: object[]) => names.map((name) => entry(name, remote(upstreams.add(tools))));
  await sweep(world, listing(["edited", "gone", "grown"], [READ]));
  const edited = `rate-limit "1/1s"\n${world.read("site/guardfiles/edited.mcp.kdl")}`;
  world.write("site/guardfiles/edited.mcp.kdl", edited);
  const { kept } = JSON.parse(await sweep(world, listing(["edited", "grown"], [READ, hinted("new", true)]), "--json"));
  assert.deepEqual(kept, ["site/guardfiles/edited.mcp.kdl"]);
  assert.deepEqual(namesIn(world, "site/guardfiles"), ["edited.mcp.kdl", "grown.mcp.kdl"]);
  assert.equal(world.read(kept[0]), edited);
  assert.match(world.read("site/guardfiles/grown.mcp.kdl"), /can "new"/);

  world.write("blog/index.html", "mine");
  const { code, stderr } = await world.weir("directory", "-o", "blog", "--from", "site/sweep.json");
  assert.match(stderr, /is not from a sweep/);
  assert.deepEqual([code, world.read("blog/index.html")], [1, "mine"]);
});

Deno.test("a later sweep keeps a guardfile that has a lock or whose server failed, and names what it removes", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const [first, grown, down] = [[READ], [READ, hinted("new", true)], { status: 503 }].map(upstreams.add);
  const pathOf = (name: string) => `site/guardfiles/${name}.mcp.kdl`;
  async function sweepOf(urls: Record<string, string>) {
    const registry = startRegistry(world, Object.entries(urls).map(([name, url]) => entry(name, remote(url))));
    const { stdout, stderr } = await world.weir("directory", "-o", "site", "--registry", registry.url, "--json");
    const { kept, removed } = JSON.parse(stdout);
    for (const path of [...kept, ...removed]) assert.ok(stderr.includes(path));
    return { kept: kept.sort(), removed };
  }
  await sweepOf({ flaky: first, gone: first, used: first });
  await outputOf(world, "accept", pathOf("used"), "--yes");
  const used = world.read(pathOf("used"));
  const kept = [pathOf("flaky"), pathOf("used")];
  assert.deepEqual(await sweepOf({ flaky: down }), { kept, removed: [pathOf("gone")] });
  assert.deepEqual(await sweepOf({ flaky: down, used: down }), { kept, removed: [] });
  assert.deepEqual(await sweepOf({ flaky: grown, used: grown }), { kept: [pathOf("used")], removed: [] });
  assert.match(world.read(pathOf("flaky")), /can "new"/);
  assert.deepEqual([world.read(pathOf("used")), world.exists(pathOf("gone"))], [used, false]);
});

Deno.test({ name: "a terminal gets a progress bar, and a pipe none", ignore: Deno.build.os !== "linux" }, async () => {
  await using world = new World();
  const url = startUpstreams(world).add(MIXED);
  const registry = startRegistry(world, [entry("a", remote(url)), entry("b", remote(url))]);
  const words = ["directory", "-o", "site", "--registry", registry.url];
  const line = [...WEIR, ...words].map((word) => `'${word}'`).join(" ");
  const { stdout } = await world.command(["script", "-qec", line, "/dev/null"], { stdin: "null" }).output();
  assert.match(new TextDecoder().decode(stdout), /\r\[-{30}\] 0\/2\r\[#{15}-{15}\] 1\/2\r\[#{30}\] 2\/2\r\n/);
  assert.doesNotMatch((await world.weir(...words)).stderr, /\r/);
});

const browser = browserTests();

browser.test("both pages filter by coverage, link to each other, and show a server's words as text", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const markup = `</pre></td><img src=x>"'&amp;`;
  const odd = `../../${markup}`;
  await sweep(world, [
    entry(odd, { description: markup, ...remote(upstreams.add([hinted(markup, true, markup)])) }),
    entry("A/b", remote(upstreams.add(MIXED))),
    entry("a/B", remote(upstreams.add([hinted("ping")]))),
    entry("locked", remote(upstreams.add({ status: 401 }))),
  ]);
  assert.deepEqual(namesIn(world, "site"), ["guardfiles", "guardfiles.html", "index.html", "sweep.json"]);
  const files = namesIn(world, "site/guardfiles");
  assert.equal(new Set(files.map((name) => name.toLowerCase())).size, 3);

  const page = await browser.open(world, pathToFileURL(world.path("site/index.html")).href);
  const shownAfter = async (kind: string, selector: string) => {
    await page.check(`#show-${kind}`);
    return await page.locator(`${selector}:visible`).allTextContents();
  };
  const expected = { declared: [odd], partial: ["A/b"], undeclared: ["a/B"], unlisted: ["locked"] };
  for (const [kind, names] of Object.entries(expected)) assert.deepEqual(await shownAfter(kind, "strong"), names);
  assert.deepEqual(await shownAfter("all", "strong"), Object.values(expected).flat());
  assert.equal(await page.locator("li code").first().textContent(), markup);
  assert.equal(await page.locator("img").count(), 0);

  await page.getByText("1 allowed").first().click();
  await page.waitForURL(/guardfiles.html#/);
  assert.equal(await page.locator(":target pre").textContent(), world.read(`site/guardfiles/${files.at(-2)}`));
  assert.deepEqual(await shownAfter("partial", "h2"), ["A/b partial"]);
  assert.equal(await page.locator("img").count(), 0);
});

browser.test("a guardfile that a sweep keeps is shown as it is on disk, and every link fits a narrow screen", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const [first, grown, down] = [[READ], [READ, hinted("new", true)], { status: 503 }].map(upstreams.add);
  const edited = `example.${"long".repeat(20)}`;
  async function sweepOf(urls: Record<string, string>) {
    const registry = startRegistry(world, Object.entries(urls).map(([name, url]) => entry(name, remote(url))));
    await outputOf(world, "directory", "-o", "site", "--registry", registry.url);
  }
  await sweepOf({ [edited]: first, flaky: first, used: first });
  await outputOf(world, "accept", "site/guardfiles/used.mcp.kdl", "--yes");
  world.write(`site/guardfiles/${edited}.mcp.kdl`, `\n// <b>Mine</b>\nmcp-upstream "n" {\n\turl "${first}"\n}\n`);
  await sweepOf({ [edited]: grown, flaky: down, used: grown });

  const narrow = { viewport: { width: 320, height: 600 } };
  const page = await browser.open(world, pathToFileURL(world.path("site/index.html")).href, narrow);
  const linksOffScreen = () =>
    page.evaluate(() =>
      [...document.links].filter((link) => link.getBoundingClientRect().right > innerWidth).map(String)
    );
  assert.deepEqual(await page.locator("td a").allTextContents(), ["0 allowed", "1 allowed"]);
  assert.deepEqual(await linksOffScreen(), []);
  await page.getByRole("link", { name: "1 allowed" }).click();
  await page.waitForURL(/guardfiles\.html/);
  assert.deepEqual(await linksOffScreen(), []);
  const files = await page.locator("section a").evaluateAll((links) => links.map((link) => link.getAttribute("href")));
  assert.equal(files.length, 3);
  assert.deepEqual(await page.locator("pre").allTextContents(), files.map((file) => world.read(`site/${file}`)));
});
