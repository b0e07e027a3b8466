import assert from "node:assert/strict";
import { hinted, startUpstreams } from "../support/registry.ts";
import { httpGuardfile, World } from "../support/world.ts";

const withPath = (name: string, hint?: boolean) => ({
  ...hinted(name, hint),
  inputSchema: { type: "object", properties: { path: { type: "string" } } },
});
const TOOLS = [withPath("read", true), withPath("write", false), hinted("ping")];

/** A gateway file whose app "notes" is locked. */
async function lockedWorld() {
  const world = new World();
  const upstreams = startUpstreams(world);
  const url = upstreams.add(TOOLS);
  await world.weir("pull", "notes", "--upstream", url, "--scope", "all", "-o", "notes.mcp.kdl");
  const guardfile = world.read("notes.mcp.kdl");
  upstreams.received.length = 0;
  return Object.assign(world, { upstreams, url, guardfile });
}

/** Each row is the rest of a gateway file, with the level and the message of its one finding, if it has one. */
async function expectFindings(world: World, start: string, rows: [string, string?, RegExp?][]) {
  const files = rows.map(([text], index) => world.write(`${index}.kdl`, `${start}\n${text}`));
  for (const [index, { findings }] of JSON.parse((await world.weir("lint", "--json", ...files)).stdout).entries()) {
    const [text, level, message] = rows[index];
    assert.deepEqual(findings.map(({ level }) => level), level ? [level] : [], `${text}\n${JSON.stringify(findings)}`);
    if (message) assert.match(findings[0].message, message);
  }
}

Deno.test("lint prints the exposed names, offline and without the secrets, however the file was saved", async () => {
  await using world = new World();
  const upstreams = startUpstreams(world);
  const text = httpGuardfile(upstreams.add([]), ["zip", "find"], {
    inside: `// A comment.\nauth bearer { value env "NOT_SET" }\ncan bare_name`,
    beside: `withhold "purge" { reason "No."; }\npin "find" { argument "team" file "missing" }\nserver-info`,
  });
  for (const saved of [text, `\ufeff${text.replaceAll("\n", "\r\n")}`]) {
    const stdout = "bare_name\nfind\npurge\nweir_info\nzip\n";
    const { stderr, ...result } = await world.weir("lint", world.write("a.mcp.kdl", saved));
    assert.deepEqual(result, { code: 0, stdout });
    assert.match(stderr, /^warning: .*"find" has a pin, which cannot be checked until it is locked.*\n$/);
  }
  assert.deepEqual([upstreams.received, world.exists("a.mcp.lock")], [[], false]);
});

Deno.test("lint reports every file, and fails if one does", async () => {
  await using world = await lockedWorld();
  world.write("typo.mcp.kdl", httpGuardfile(world.url, ["read"], { beside: `confrim "read"` }));
  world.write("other.kdl", `wrap "a" {}`);
  world.write("damaged.mcp.kdl", world.guardfile);
  world.write("damaged.mcp.lock", "{");
  const files = ["typo.mcp.kdl", "other.kdl", "missing.kdl", "damaged.mcp.kdl", "notes.mcp.kdl"];
  const { code, stdout, stderr } = await world.weir("lint", ...files);
  assert.deepEqual([code, stdout], [1, "ping\nread\nwrite\n"]);
  const lines = stderr.trim().split("\n");
  const causes = [/^typo.mcp.kdl:1:1: .*"confirm"/, /dialect/, /no such file/, /damaged.mcp.lock/, /notes.mcp.kdl: ok/];
  causes.forEach((cause, index) => assert.match(lines[index], cause));
});

Deno.test("lint fails on a guard that guards nothing, and warns of a doubtful one", async () => {
  await using world = await lockedWorld();
  const deny = (body: string) => `rule "r" effect="deny" { ${body} }`;
  const rows: [string, string?, RegExp?][] = [
    [deny(`tools "notes__*"; hint "mutating"; when "args.path == 'a'"; unless { attestation "verified" }`)],
    [`rule "r" effect="allow" { tools "weir__*" }`],
    [deny(`tools "notes__wirte"`), "error", /:\d+:1: rule "r" matches nothing.*did you mean "notes__write"/],
    [deny(`tools "notes__read"; hint "mutating"`), "error", /no tool that it names has the hint mutating/],
    [deny(`tools "*"; who { type "agent" }; unless { type "agent" "service" }`), "error", /can never match/],
    [deny(`tools "*"; unless { attestation "none" }`), "error", /can never match/],
    [`rule "r" effect="allow" { tools "notes__*" }`, "error", /matches no native tool/],
    [deny(`tools "notes__write"; when "args.paht == 'a'"`), "error", /argument "paht".*did you mean "path"/],
    [deny(`tools "notes__*"; hint "silent"; when "args['path'] == 'a'"`), "error", /no tool that it matches declares/],
    [deny(`tools "notes__write"; when "'pth' in args"`), "error", /argument "pth".*did you mean "path"/],
    [deny(`tools "*"; when "subject.type == 'agnet'"`), "error", /subject.type is never "agnet".*did you mean "agent"/],
    [deny(`tools "*"; when "subject.agency in ['autonomous', 'solo']"`), "error", /agency is never "solo"/],
    [deny(`tools "*"; when "'human' != subject.type && subject.user == 'anyone'"`)],
    [deny(`tools "*"; when "1 > 2"`), "error", /its when is always false/],
    [deny(String.raw`tools "notes__read"; when #"args.path.matches(r"\p{Lu}")"#`)],
    [deny(`tools "notes__read"; when "args.path.matches('^(?!a)')"`), "warning", /not RE2, so it runs as JavaScript/],
    [
      deny(`tools "notes__read"; when "args.path.matches('(?=a)[[:alpha:]]')"`),
      "warning",
      /reads \[:alpha:\] as plain/,
    ],
    [deny(`tools "notes__read"; when "args.path.matches('a[^]*[b]')"`), "warning", /RE2 reads \[\^\] as the start/],
    [deny(`tools "notes__*"; when "pick(args, ['path', 'source']).exists(p, glob(p, '*.env'))"`)],
    [
      deny(`tools "notes__*"; when "size(pick(args, ['to', 'cc'])) > 1"`),
      "error",
      /argument "to" or "cc", which no tool/,
    ],
    [deny(`tools "notes__*"; except "notes__read"`)],
    [deny(`tools "notes__*"; except "notes__raed"`), "warning", /spares nothing .*did you mean "notes__read"/],
    [deny(`tools "notes__read"; except "notes__*"`), "error", /its except spares all/],
    [`rule "r" effect="approve" { tools "weir__approval_*" }`, "error", /never gated/],
    [deny(`tools "notes__*"; when "args.path == 'a'"`), "warning", /"path", which "notes__ping" does not take/],
    [deny(`tools "notes__*"; when "has(args.path) && args.path == 'a'"`)],
    [deny(`tools "notes__*"; when "['path'].exists(name, name in args && args.path == 'a')"`)],
    [deny(`tools "notes__write" "notes__raed"`), "warning", /names "notes__raed".*did you mean "notes__read"/],
    [deny(`tools "*"; who { user "mee" }`), "warning", /user "mee", whom no session has; did you mean "me"/],
    [`role "other" { bind "notes" "find_*" }`, "warning", /bind "find_\*" matches no tool/],
    [`app "gone" guardfile="gone.mcp.kdl"\n${deny(`tools "gone__*"`)}`, "error", /gone.mcp.kdl: no such file/],
  ];
  const files = rows.map(([rules], index) => {
    world.configure({ notes: world.guardfile }, { rules });
    return world.write(`${index}.kdl`, world.read("weir.kdl"));
  });
  const { code, stdout } = await world.weir("lint", "--json", ...files);
  for (const [index, { findings }] of JSON.parse(stdout).entries()) {
    const [rules, level, message] = rows[index];
    assert.deepEqual(findings.map(({ level }) => level), level ? [level] : [], `${rules}\n${JSON.stringify(findings)}`);
    if (message) assert.match(findings[0].message, message);
  }
  assert.equal(code, 1);
  assert.equal((await world.weir("lint", ...files.filter((_, index) => rows[index][1] !== "error"))).code, 0);
  assert.deepEqual(world.upstreams.received, []);
});

Deno.test("lint holds pins and conditions against the lock, and says when there is none yet", async () => {
  await using world = await lockedWorld();
  const guards = `pin "read" { argument "paht" literal "a" }\nwithhold "wipe" { reason "No."; alternative "wirte" }\n`;
  world.configure({ notes: guards + world.guardfile, fresh: world.guardfile }, {
    rules: `rule "r" effect="deny" { tools "fresh__write"; when "args.path == 'a'" }`,
  });
  const { code, stderr } = await world.weir("lint", "weir.kdl");
  assert.equal(code, 1);
  assert.match(stderr, /^\S+notes.mcp.kdl: "read" is not served: its pin names "paht"/m);
  assert.match(stderr, /^warning: .*withhold "wipe" offers "wirte".*did you mean "write"/m);
  assert.match(stderr, /^warning: .*cannot be checked until "fresh__write" is locked/m);
});

Deno.test("lint holds rules and bindings against the prompts and resources that a guardfile allows", async () => {
  await using world = await lockedWorld();
  world.write("notes.mcp.kdl", world.guardfile.replace(/can "read"/, `prompt "review"\nresource "notes://*"\n$&`));
  const deny = (body: string) => `rule "r" effect="deny" { ${body} }`;
  const reader = `role "reader" { bind "notes" "*"; resources "notes" "*" }\nsession "me" { roles "reader" }\n`;
  const rows: [string, string?, RegExp?][] = [
    [deny(`prompts "notes__rev*"; resources "NOTES://private/*"`)],
    [deny(`resources "*"; when "args.uri.endsWith('.key')"`)],
    [deny(`resources "*"; when "args.url == ''"`), "error", /did you mean "uri"/],
    [deny(`prompts "notes__reveiw"`), "error", /matches nothing.*did you mean "notes__review"/],
    [deny(`resources "file:///*"`), "error", /matches nothing/],
    [deny(`tools "notes__read"; prompts "notes__read"`), "warning", /names "notes__read", which no guardfile allows/],
    [deny(`tools "*"; prompts "*"; hint "mutating"`), "warning", /only tools have/],
    [deny(`prompts "*"; when "args.code == ''"`), "warning", /until "notes__review" is locked/],
    [`role "a" { prompts "notes" "read" }`, "warning", /prompts "read" matches no prompt that notes allows/],
    [`role "a" { resources "notes" "file:*" }`, "warning", /resources "file:\*" matches no resource/],
    [reader + deny(`tools "notes__read"`), "warning", /guards tools of notes, but the session "me" can still read/],
    [
      `role "r" { resources "notes" "notes://a/*" "notes://b/*" }\nsession "me" { roles "r" }\n` +
      deny(`tools "notes__read"; resources "notes://a/key"`),
      "warning",
      /can still read/,
    ],
    [reader + deny(`tools "*"; hint "mutating" "silent"`)],
    [reader + deny(`tools "notes__read"; who { type "agent" }`)],
    [reader + deny(`tools "notes__read"; resources "notes://private/*"`)],
  ];
  await expectFindings(world, `app "notes" guardfile="notes.mcp.kdl"`, rows);
});

Deno.test("lint finds labels that nothing has, and a team's nodes that lack another", async () => {
  await using world = await lockedWorld();
  world.write("notes.mcp.kdl", `label "untrusted" "read"\nlabel "outbound" "wr*"\n${world.guardfile}`);
  world.write("typo.mcp.kdl", `label "untrusted" "raed"\n${world.guardfile}`);
  world.write("own.mcp.kdl", httpGuardfile(world.url, ["read"], { inside: `auth bearer { value user "token" }` }));
  const ask = (body: string) => `rule "r" effect="approve" { ${body} }`;
  const team = (roles: string) =>
    `identity "c" issuer="https://login.example" audience="a" user-claim="email" { group "g" { roles ${roles} }; page-client id="w" }\n`;
  const [own, key] = [`app "own" guardfile="own.mcp.kdl"`, `store "sqlite" { key env "NOT_SET" }\n`];
  const rows: [string, string?, RegExp?][] = [
    [ask(`tools "*"; labels "outbound"; after "untrusted" "open-world"`)],
    [ask(`tools "*"; after "untrustd"`), "error", /can never fire.*did you mean "untrusted"/],
    [ask(`tools "*"; labels "outbound" "destrutive"`), "warning", /did you mean "destructive"/],
    [ask(`tools "notes__read"; labels "outbound"`), "error", /no tool that it names has the label outbound/],
    [`app "typo" guardfile="typo.mcp.kdl"`, "warning", /typo.mcp.kdl:1:1: label "untrusted" names "raed"/],
    [`session "me" list="search" { always "notes__raed" }`, "warning", /always "notes__raed".*did you mean/],
    [own, "error", /give the app per-user=#true/],
    [`${team(`"a"`)}${own} per-user=#true`, "error", /add key to store/],
    [`${key}${own} per-user=#true`, "error", /add an identity with a page-client/],
    [`${key}${team(`"a"`)}${own} per-user=#true`],
    [`app "all" guardfile="notes.mcp.kdl" per-user=#true`, "warning", /the same account/],
    [ask(`tools "*"; approvers { role "a" }`), "error", /nobody can approve.*page-client/],
    [team("") + ask(`tools "*"; approvers { role "a" }`), "error", /no group gives the role "a"/],
    [team(`"a"`) + ask(`tools "*"; approvers { role "a" }; who { user "ada@my.example" }`)],
  ];
  await expectFindings(world, `app "notes" guardfile="notes.mcp.kdl"\nrole "a"`, rows);
});

Deno.test("a rule for a tool that is locked but no longer allowed is only a warning", async () => {
  await using world = await lockedWorld();
  const rules = `rule "r" effect="deny" { tools "notes__write" }`;
  world.configure({ notes: world.guardfile.replace(/can "write".*/, "") }, { rules });
  const { code, stderr } = await world.weir("lint", "weir.kdl");
  assert.equal(code, 0);
  assert.match(stderr, /^warning: .*matches nothing while "notes__write" is not allowed/);
});

Deno.test("lint --frozen fails where serve --frozen would leave something out, and plain lint does not", async () => {
  await using world = await lockedWorld();
  world.configure({ notes: world.guardfile });
  const codes = async () => [
    (await world.weir("lint")).code,
    ...await Promise.all(
      ["weir.kdl", "notes.mcp.kdl"].map(async (file) => (await world.weir("lint", "--frozen", file)).code),
    ),
  ];
  assert.deepEqual(await codes(), [0, 0, 0]);
  world.write("notes.mcp.kdl", world.guardfile.replace(/can "read"/, `can "new"\nprompt "review"\n$&`));
  assert.match(
    (await world.weir("lint", "--frozen", "weir.kdl")).stderr,
    /not locked: "new", "prompt review"; run weir accept/,
  );
  world.write("notes.mcp.kdl", world.guardfile);
  Deno.removeSync(world.path("notes.mcp.lock"));
  assert.deepEqual(await codes(), [0, 1, 1]);
});

Deno.test("a pin that no call can get past fails every check, and stops serve-upstream", async () => {
  await using world = new World();
  const inputSchema = { type: "object", properties: { id: { type: "integer" } } };
  const url = startUpstreams(world).add([{ ...hinted("find", true), inputSchema }]);
  await world.weir("pull", "notes", "--upstream", url, "-o", "notes.mcp.kdl");
  const pulled = world.read("notes.mcp.kdl");
  for (
    const [name, cause] of [["id", /its pin of "id" is not of that argument's type/], ["di", /its pin names "di"/]]
  ) {
    const file = world.write("notes.mcp.kdl", `pin "find" { argument "${name}" literal "s3cret" }\n${pulled}`);
    for (
      const words of [
        ["lint", file],
        ["lint-upstream", file],
        ["lint-upstream", file, "--read-only", "strict"],
        ["serve-upstream", file],
        ["serve-upstream", "--upstream", url, "--tool", "find", "--pin", `find.${name}=s3cret`],
      ]
    ) {
      const { code, stderr } = await world.weir(...words);
      assert.match(stderr, cause);
      assert.deepEqual([code, stderr.includes("s3cret")], [1, false]);
    }
  }
});

Deno.test("a tool that cannot be listed is named by pull and both checks, and is not among the exposed", async () => {
  await using world = new World();
  const url = startUpstreams(world).add([hinted("find", true), {
    ...hinted("odd", true),
    inputSchema: { type: "string" },
  }]);
  const pulled = await world.weir("pull", "notes", "--upstream", url, "-o", "notes.mcp.kdl");
  const linted = await world.weir("lint", "notes.mcp.kdl");
  for (
    const { code, stderr } of [pulled, linted, await world.weir("lint-upstream", "notes.mcp.kdl", "--read-only=strict")]
  ) {
    assert.match(stderr, /^warning: .*"odd" .*served: its input schema is not an object schema/m);
    assert.equal(code, 0);
  }
  assert.equal(linted.stdout, "find\n");
});

Deno.test("lint-upstream connects only when asked, and strict wants every hint to be true", async () => {
  await using world = await lockedWorld();
  const lint = (...words) => world.weir("lint-upstream", ...words);
  assert.deepEqual(await lint("notes.mcp.kdl"), { code: 0, stdout: "ping\nread\nwrite\n", stderr: "" });
  assert.deepEqual(world.upstreams.received, []);

  const strict = await lint("notes.mcp.kdl", "--read-only", "strict");
  assert.deepEqual([strict.code, strict.stdout], [1, ""]);
  assert.match(strict.stderr, /"ping" is not read-only: it declares no readOnlyHint.*\n.*"write".*readOnlyHint: false/);
  assert.equal((await lint("--upstream", world.url, "--tool", "read", "--read-only", "strict")).stdout, "read\n");

  const missing = await lint("--upstream", world.url, "--tool", "write", "--tool", "raed", "--json");
  assert.equal(missing.code, 1);
  assert.deepEqual(JSON.parse(missing.stdout).findings, [`the upstream does not list "raed"; did you mean "read"?`]);
  assert.equal(world.upstreams.count("tools/call"), 0);
});

Deno.test("lint-upstream refuses an empty allowlist, the heuristic, and a server that it cannot ask", async () => {
  await using world = new World();
  const url = startUpstreams(world).add({ status: 403 });
  const rows: [string[], number, RegExp][] = [
    [[world.write("empty.mcp.kdl", httpGuardfile(url, []))], 1, /it allows nothing/],
    [["--upstream", url], 1, /the allowlist is empty/],
    [["--upstream", url, "--tool", "a", "--read-only", "heuristic"], 2, /names miss most mutating tools/],
    [["--upstream", url, "--tool", "a"], 1, /cannot be checked: it answered HTTP 403/],
  ];
  for (const [words, code, cause] of rows) {
    const result = await world.weir("lint-upstream", ...words);
    assert.match(result.stderr, cause);
    assert.deepEqual([result.code, result.stdout], [code, ""]);
  }
});
