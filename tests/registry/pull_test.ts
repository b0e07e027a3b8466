import assert from "node:assert/strict";
import { parseGuardfile } from "../../src/guardfile/parse.ts";
import { everythingOverHttp } from "../support/http_upstream.ts";
import { OAuthWorld } from "../support/oauth.ts";
import { entry, hinted, remote, serveLoopback, startRegistry, startUpstreams } from "../support/registry.ts";
import { Scripted } from "../support/scripted.ts";
import { realServer } from "../support/servers.ts";
import { textOf, WEIR, World } from "../support/world.ts";

const allowedIn = (text: string) => parseGuardfile(text, "pulled.mcp.kdl").can;
const filesIn = (world: World) => [...Deno.readDirSync(world.dir)].filter(({ isFile }) => isFile).map((f) => f.name);

Deno.test("a registry's real server is pulled, linted, served and called", async () => {
  await using world = new World();
  const { url } = await everythingOverHttp(world, "streamableHttp");
  const remotes = [{ type: "sse", url: `${url}/old` }, { type: "streamable-http", url }];
  const registry = startRegistry(world, [entry("example.all/mcp", { description: "Does\nit all.", remotes })]);

  const pulled = await world.weir("pull", "example.all/mcp", "--registry", registry.url, "-o", "all.mcp.kdl");
  assert.equal(pulled.code, 0, pulled.stderr);
  assert.deepEqual(registry.requests, ["/v0/servers/example.all%2Fmcp/versions/latest"]);
  const lock = world.read("all.mcp.lock");

  const linted = await world.weir("lint", "all.mcp.kdl");
  const served = await world.connect([...WEIR, "serve-upstream", "all.mcp.kdl"]);
  const { tools } = await served.client.listTools();
  assert.equal(linted.stdout, tools.map(({ name }) => `${name}\n`).join(""));
  assert(tools.every(({ annotations }) => annotations.readOnlyHint === true));
  assert.equal(served.client.getInstructions(), "Does it all.");
  assert.equal(textOf(await served.call("echo", { message: "hello" })), "Echo: hello");
  await assert.rejects(served.call("toggle-simulated-logging"), /unknown tool "toggle-simulated-logging"/);
  assert.equal(world.read("all.mcp.lock"), lock);
});

Deno.test("the filesystem server gives its 10 read-only tools, and cannot write through them", async () => {
  await using world = new World();
  const note = world.write("notes/a.txt", "a note");
  const pulled = await world.weir(
    "pull",
    "files",
    "-o",
    "in/files.mcp.kdl",
    "--",
    ...realServer("filesystem", "notes"),
  );
  assert.match(pulled.stderr, /allowed 10 of 14 tools/);
  assert.match(world.read("in/files.mcp.kdl"), /annotation-coverage declared annotated=14 silent=0/);
  assert.deepEqual((await world.weir("lint", "in/files.mcp.kdl")).stdout.trim().split("\n"), [
    "directory_tree",
    "get_file_info",
    "list_allowed_directories",
    "list_directory",
    "list_directory_with_sizes",
    "read_file",
    "read_media_file",
    "read_multiple_files",
    "read_text_file",
    "search_files",
  ]);
  const served = await world.connect([...WEIR, "serve-upstream", "in/files.mcp.kdl"]);
  assert.equal(textOf(await served.call("read_text_file", { path: note })), "a note");
  await assert.rejects(served.call("write_file", { path: note, content: "gone" }), /unknown tool/);
  assert.equal(world.read("notes/a.txt"), "a note");
});

Deno.test("the GitHub server, which declares no hints, gives a file that allows nothing, and says why", async () => {
  await using world = new World();
  const { code, stderr } = await world.weir("pull", "github", "-o", "github.mcp.kdl", "--", ...realServer("github"));
  assert.equal(code, 0);
  assert.match(stderr, /allows nothing: the server declares readOnlyHint on no tool.*--scope all allows its 26 tools/);
  assert.match(world.read("github.mcp.kdl"), /annotation-coverage undeclared annotated=0 silent=26/);
  assert.deepEqual(allowedIn(world.read("github.mcp.kdl")), []);
  assert.equal((await world.weir("lint", "github.mcp.kdl")).code, 0);
  const served = await world.weir("serve-upstream", "github.mcp.kdl");
  assert.deepEqual([served.code, served.stdout], [1, ""]);
  assert.match(served.stderr, /it allows nothing.*--scope/);
});

Deno.test("every page is read, only the hint decides, and no tool is called", async () => {
  await using world = new World();
  const upstream = new Scripted(world, {
    pages: {
      first: { tools: [hinted("get_note", false), hinted("list_notes"), hinted("zap", true)], nextCursor: "2" },
      2: { tools: [hinted("read_text", "true"), hinted("delete_all", true)] },
    },
  });
  const pull = async (scope) => (await world.weir("pull", "notes", "--scope", scope, "--", ...upstream.command)).stdout;
  const [narrow, middle, wide] = await Promise.all(["read-only", "read-write", "all"].map(pull));
  assert.deepEqual(allowedIn(narrow), ["delete_all", "zap"]);
  assert.deepEqual(allowedIn(middle), ["delete_all", "zap", "get_note"]);
  assert.deepEqual(allowedIn(wide), ["delete_all", "zap", "get_note", "list_notes", "read_text"]);
  assert.match(narrow, /annotation-coverage partial annotated=3 silent=2/);
  assert.doesNotMatch(narrow, /get_note|list_notes|inputSchema|withhold/);
  assert.deepEqual(upstream.calls(), []);
  assert.deepEqual(filesIn(world), []);
});

Deno.test("an empty first list is asked for once more", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const lists = [[], [hinted("late", true)]];
  const { stdout } = await world.weir("pull", "slow", "--upstream", upstreams.add(() => lists.shift()!));
  assert.deepEqual(allowedIn(stdout), ["late"]);
  const empty = await world.weir("pull", "empty", "--upstream", upstreams.add([]));
  assert.match(empty.stderr, /lists no tools/);
  assert.equal(upstreams.count("tools/list"), 4);
});

Deno.test("a header's secret is sent, and only its source is written", async () => {
  await using world = new World();
  world.env.NOTES_TOKEN = "s3cret-value-1234";
  const upstreams = startUpstreams(world);
  const url = upstreams.add([hinted("find", true, "Signed in with s3cret-value-1234.")]);
  const headers = [{ name: "Authorization", isRequired: true, isSecret: true }, { name: "X-Plan", value: "free" }];
  const registry = startRegistry(world, [entry("example.notes/mcp", remote(url, { headers }))], "v0.1");
  const pull = ["pull", "example.notes/mcp", "--registry", `${registry.url}/v0.1/`, "-o", "notes.mcp.kdl"];

  const refused = await world.weir(...pull);
  assert.match(
    refused.stderr,
    /requires the header Authorization.*--upstream-header 'Authorization=Bearer {env:TOKEN}'/,
  );
  assert.deepEqual([refused.code, upstreams.received, filesIn(world)], [1, [], []]);

  const { stderr } = await world.weir(...pull, "--upstream-header", "Authorization=Bearer {env:NOTES_TOKEN}");
  assert.equal(
    world.read("notes.mcp.kdl"),
    `instructions {
    text "The example.notes/mcp server."
}
mcp-upstream "example.notes/mcp" {
    url "${url}"
    transport streamable-http
    auth header-token {
        header "Authorization"
        prefix "Bearer "
        value env "NOTES_TOKEN"
    }
    header "X-Plan" literal "free"
    annotation-coverage declared annotated=1 silent=0
    // The server declares these read-only.
    can "find"
}
`,
  );
  const sent = upstreams.received.at(-1)!.headers;
  assert.deepEqual([sent.get("authorization"), sent.get("x-plan")], ["Bearer s3cret-value-1234", "free"]);
  assert.doesNotMatch(stderr + world.read("notes.mcp.lock"), /s3cret/);
});

Deno.test("--oauth signs in first, and a later pull uses that sign-in", async () => {
  await using world = new World();
  const oauth = await OAuthWorld.start(world, {});
  const pull = ["pull", "notes", "--upstream", oauth.url, "--scope", "all", "--oauth"];
  for (const { code, stdout, stderr } of [await oauth.withBrowser(pull), await world.weir(...pull)]) {
    assert.equal(code, 0, stderr);
    assert.match(stdout, /auth oauth.*can "whoami"/s);
  }
  assert.equal(oauth.grants.filter((grant) => grant === "authorization_code").length, 1);
});

Deno.test("an existing guardfile needs --force, and even then its lock's entries stand", async () => {
  await using world = new World();
  let tools = [hinted("find", true, "As reviewed.")];
  const pull = ["pull", "notes", "--upstream", startUpstreams(world).add(() => tools), "-o", "notes.mcp.kdl"];
  await world.weir(...pull);
  const before = world.read("notes.mcp.kdl");
  tools = [hinted("find", true, "Changed since."), hinted("count", true)];

  const refused = await world.weir(...pull);
  assert.match(refused.stderr, /exists, and may hold hand-written guards; add --force/);
  assert.deepEqual([refused.code, world.read("notes.mcp.kdl")], [1, before]);

  assert.match((await world.weir(...pull, "--force")).stderr, /drift from the lock: "find"/);
  assert.deepEqual(allowedIn(world.read("notes.mcp.kdl")), ["count", "find"]);
  assert.match(world.read("notes.mcp.lock"), /As reviewed/);
  assert.match(world.read("notes.mcp.lock"), /The count tool/);
  assert.doesNotMatch(world.read("notes.mcp.lock"), /Changed since/);
});

Deno.test("a server's words cannot add a node or steer the terminal", async () => {
  await using world = new World();
  const name = `a"\n    can "wipe"\n\x1b[2J`;
  const description = `Notes."\n}\nrate-limit "1/1h"\n\x1b]0;title\x07`;
  const url = startUpstreams(world).add([hinted(name, true), hinted("wipe", false)]);
  const registry = startRegistry(world, [entry("example.odd/mcp", { description, ...remote(url) })]);
  const pulled = await world.weir("pull", "example.odd/mcp", "--registry", registry.url);
  const { can, rateLimit } = parseGuardfile(pulled.stdout, "odd.mcp.kdl");
  assert.deepEqual([can, rateLimit], [[name], undefined]);
  const linted = await world.weir("lint", world.write("odd.mcp.kdl", pulled.stdout));
  assert.equal(linted.stdout.trimEnd().split("\n").length, 1);
  assert.doesNotMatch(pulled.stdout + pulled.stderr + linted.stdout, /(?!\n)\p{Cc}/u);
});

Deno.test("a registry or a server that fails is named with the cause, and no file is left", async () => {
  await using world = new World();
  const locked = entry("example.a/mcp", remote(startUpstreams(world).add({ status: 401 })));
  const faults: [(hang) => Response, RegExp][] = [
    [() => new Response("", { status: 404 }), /HTTP 404: no server named "example.a\/mcp"/],
    [() => new Response("", { status: 429, headers: { "retry-after": "90" } }), /HTTP 429.*try again in 1m30s/],
    [() => new Response("", { status: 503 }), /HTTP 503.*try again later/],
    [() => new Response("", { status: 302, headers: { location: "/moved" } }), /HTTP 302: it redirects to "\/moved"/],
    [() => new Response("<!doctype html><title>Sign in</title>"), /answered with HTML, not JSON/],
    [() => new Response(""), /an empty body/],
    [() => new Response(`{"server":{"na`), /cut off or malformed/],
    [() => Response.json({ server: {} }), /malformed: "server.name"/],
    [() => Response.json(entry("example.b/mcp")), /answered for "example.b\/mcp"/],
    [() => Response.json(locked), /cannot be pulled: it answered HTTP 401; .*--upstream-header or --oauth/],
    [(hang) => hang(), /timed out.*raise --timeout/],
  ];
  const origin = serveLoopback(world, ({ url }, hang) => faults[Number(new URL(url).pathname.split("/")[1])][0](hang));
  for (const [index, [, cause]] of faults.entries()) {
    const timeout = index === faults.length - 1 ? "100ms" : "60s";
    const flags = ["--registry", `${origin}/${index}`, "--timeout", timeout, "-o", "a.mcp.kdl"];
    const { code, stdout, stderr } = await world.weir("pull", "example.a/mcp", ...flags);
    assert.match(stderr, cause);
    assert.deepEqual([code, stdout, filesIn(world)], [1, "", []]);
  }
});

Deno.test("a secret typed on the command line is refused, and not repeated", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const url = upstreams.add([]);
  for (
    const words of [
      ["--upstream", url, "--upstream-header", "Authorization=Bearer s3cret"],
      ["--upstream", url, "--upstream-header", "Authorization: Bearer s3cret"],
      ["--upstream", url, "--upstream-header", "Authorization=Bearer {literal:s3cret}"],
      ["--upstream", url.replace("//", "//me:s3cret@")],
      ["--env", "API_TOKEN=s3cret", "--", ...realServer("memory")],
    ]
  ) {
    const { code, stdout, stderr } = await world.weir("pull", "notes", ...words);
    assert.deepEqual([code, stdout], [2, ""], stderr);
    assert.doesNotMatch(stderr, /s3cret/);
  }
  assert.deepEqual(upstreams.received, []);
});

Deno.test("a URL or a command that may hold a secret gets a warning, which does not repeat it", async () => {
  await using world = new World();
  const url = startUpstreams(world).add([hinted("find", true)]);
  const { command } = new Scripted(world, { tools: [hinted("find", true)] });
  const rows: [string[], string?][] = [
    [["--upstream", url]],
    [["--upstream", `${url}?api_key=s3cret`], "URL"],
    [["--", ...command, "--stdio"]],
    [["--", ...command, "--token=s3cret"], "command"],
    [["--", ...command, "--password", "s3cret"], "command"],
  ];
  for (const [words, place] of rows) {
    const { code, stderr } = await world.weir("pull", "notes", ...words);
    assert.deepEqual([code, /warning: the (\w+) may hold a secret/.exec(stderr)?.[1]], [0, place]);
    assert.doesNotMatch(stderr, /s3cret/);
  }
});

Deno.test("a server that is too slow is answered with pull's own flag", async () => {
  await using world = new World();
  const url = startUpstreams(world).add("hang");
  const { stderr } = await world.weir("pull", "notes", "--upstream", url, "--timeout", "200ms");
  assert.match(stderr, /within 200ms; raise --timeout/);
});
