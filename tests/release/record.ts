// Makes the fixtures with the bundle in dist/. It ran once, at the release; see fixtures/README.md.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { outputOf, refOf } from "../support/gated.ts";
import { OAuthWorld } from "../support/oauth.ts";
import { entry, remote, startRegistry } from "../support/registry.ts";
import { WEIR, World } from "../support/world.ts";
import { filesIn, FIXTURES, layOut, pay, startServers, stateName, WIKI } from "./layout.ts";
import { observeCommand, observeHttp, observePage, observeWire } from "./observe.ts";

/** The runtime and the bundle are copied here too, so that no file names the machine's own folders. */
const FOLDER = "/tmp/weir-release";

/** Loaded ahead of the bundle, it notes each statement as it runs. */
const SQL_SPY = `import { DatabaseSync } from "node:sqlite";
const { prepare } = DatabaseSync.prototype;
DatabaseSync.prototype.prepare = function (sql) {
  const statement = prepare.call(this, sql);
  const columns = statement.columns().map(({ name }) => name);
  const noting = (method) => (...values) => {
    Deno.writeTextFileSync("${FOLDER}/sql.log", JSON.stringify({ sql, values, columns }) + "\\n", { append: true });
    return statement[method](...values);
  };
  return { run: noting("run"), get: noting("get"), all: noting("all") };
};`;

const written = ({ issuer, feed, reports, tickets, notes }: Record<string, string>) => ({
  "weir.kdl": `format 1
catalog policy-filter=#true page-size=1000 native-app="weir"

app "bank" guardfile="bank.mcp.kdl" start="lazy" idle="1h30m" timeout="2m" connect-timeout="30.5s" recheck="0s"
${
    ["meter", "wiki", "desk", "notes", "reports", "tickets", "feed"]
      .map((app) => `app "${app}" guardfile="${app}.mcp.kdl"`).join("\n")
  }

role "reader" { bind "bank" "bal*" "close"; bind "wiki" "read" }
role "owner" {
${
    ["bank", "meter", "wiki", "desk", "notes", "reports", "tickets", "feed"]
      .map((app) => `    bind "${app}" "*"`).join("\n")
  }
}

session "ada" type="human" agency="interactive" attestation="verified" { roles "owner"; token literal "token-of-ada" }
session "nightly" user="robot" type="agent" agency="autonomous" attestation="advisory" {
    roles "reader" "owner"
    token file "secrets/nightly"
}
session "report" type="service" agency="supervised" attestation="none" { roles "reader"; token { env "TEAM" } }

rule "pay-asks" effect="approve" hold="1ms" { tools "bank__pay" }
rule "no-large" effect="deny" reason="That is too much." {
    tools "bank__pay"
    when #"args.amount > 1000 || args.to.matches("^x+$") || within("/" + args.to, "/etc") || subject.user == args.to"#
}
rule "no-lone-edits" effect="deny" {
    tools "bank__*" "wiki__*"
    hint "mutating" "silent"
    who { user "robot" "ada"; role "owner"; type "agent" "human"; agency "autonomous" "interactive" }
    unless { attestation "verified" }
}
rule "no-reading" effect="deny" { tools "wiki__*"; hint "read-only"; who { type "service" } }
rule "own-tools" effect="allow" { tools "weir__*"; who { type "human" } }
/-rule "switched-off" effect="deny" { tools "*" }
`,
  "other.kdl": `// KDL 1, with the settings that weir.kdl leaves at their defaults.
catalog policy-filter=false page-size=50 native-app="gate"
app "bank" guardfile="bank.mcp.kdl" start="eager"
role "all" { bind "bank" "*"; }
session "me" { roles "all"; }
rule "no-closing" effect="deny" { tools r"bank__close"; }
rule "pay-asks" effect="approve" { tools "bank__pay"; }
rule "own-tools" effect="allow" { tools "gate__*"; }
`,
  "bank.mcp.kdl": `format 1
description "A bank."
instructions { text "Look before you pay."; text "Amounts are in euros." }
icon "https://bank.example/icon.svg" mime="image/svg+xml" sizes="any"
icon "data:image/png;base64,AA=="
server-info name="bank_info"
confirm "close" message="Close the account?"
pin "balance" {
    argument "team" env "TEAM"
    argument "branch" file "secrets/word"
    argument "limit" literal "20"
}
withhold "borrow" { reason "No debts."; alternative "balance" }
volatile "balance" "description"

mcp-upstream "bank" {
    transport stdio
    command "bank-server" "--ledger" "main"
    env "REGION" literal "eu"
    env "TEAM" env "TEAM"
    annotation-coverage partial annotated=2 silent=2
    can "pay"
    can "balance"
    can "close"
    can "gone"
}
`,
  "meter.mcp.kdl": `rate-limit "1/240h"
server-info
mcp-upstream "meter" { transport stdio; command "meter-server"; can "tick" }
`,
  "wiki.mcp.kdl": `server-info disabled
mcp-upstream "wiki" { transport stdio; command "wiki-server"; can "read"; can "edit" }
`,
  "desk.mcp.kdl": `mcp-upstream "desk" {
    transport stdio
    command "./bin/desk-server" "one" "two"
    cwd "~/desk"
    env "A" env "TEAM"
    env "B" file "secrets/word"
    env "C" literal "plain"
    forward-roots
    annotation-coverage declared annotated=1 silent=0
    can look
}
`,
  "notes.mcp.kdl": `mcp-upstream "notes" { url "${notes}"; auth oauth; can "whoami" }\n`,
  "reports.mcp.kdl": `oauth2-client "service" {
    token-url "${issuer}/token"
    client-id "weir"
    client-secret file "secrets/word"
    scope "read" "list"
    scope "more"
    auth-style post
}
oauth2-client "second" { token-url "${issuer}/token"; client-id "two"; client-secret { env "TEAM" }; auth-style basic }
mcp-upstream "reports" {
    url "${reports}"
    transport streamable-http
    auth header-token { header "X-Key"; prefix "Key "; value oauth2 "service" }
    header "X-Second" oauth2 "second"
    header "X-Tenant" literal "research"
    can "list"
}
`,
  "tickets.mcp.kdl": `mcp-upstream "tickets" {
    url "${tickets}"
    auth bearer { value { env "TICKETS_TOKEN" } }
    can "search"
}
`,
  "feed.mcp.kdl": `mcp-upstream "feed" {
    url "${feed}"
    transport sse
    auth none
    annotation-coverage undeclared annotated=0 silent=1
    can "latest"
}
`,
  "secrets/word": "north\n",
  "secrets/nightly": "token-of-nightly\n",
  "home/.cursor/mcp.json": `{
  // The clock.
  "mcpServers": { "clock": { "command": "clock-server", "env": { "ZONE": "zone-\${env:TEAM}" } } }
}
`,
  "home/.codex/config.toml": `model = "a"\n\n[mcp_servers.time]\n# The same clock.\ncommand = 'clock-server'\n`,
  "project.json":
    `{"mcpServers": {"watch": {"command": "clock-server", "args": ["-w"]}, "lost": {"command": "./no"}}}\n`,
  "broken.kdl": `confrim "pay"\n`,
});

function save(name: string, content: string | Uint8Array | object) {
  const path = join(FIXTURES, name);
  const text = typeof content === "string" ? content : `${JSON.stringify(content, null, 1)}\n`;
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeFileSync(path, content instanceof Uint8Array ? content : new TextEncoder().encode(text), {
    createNew: true,
  });
}

async function recordFiles(world: World) {
  const run = (line: string) => outputOf(world, ...line.split(" "));
  const { addresses, wiki, upstreams } = await startServers(world);
  const oauth = await OAuthWorld.start(world);
  Object.assign(addresses, { notes: oauth.url, provider: oauth.issuer });
  for (const [name, text] of Object.entries(written(addresses))) world.write(name, text);
  assert.equal((await oauth.withBrowser(["login", "notes"])).code, 0);

  const drifted = JSON.parse(world.read("servers/wiki/script.json")).tools;
  wiki.set({ tools: WIKI });
  const locking = await world.spawn("serve", "--session", "ada").initialize();
  await locking.request("tools/list");
  for (let calls = 0; calls < 2; calls++) await locking.call("bank__balance");
  await locking.close();
  await run(`audit prune --yes --before ${new Date().toISOString()}`);

  wiki.set({ tools: drifted });
  const weir = await world.serve("--session", "ada");
  const refs: Record<string, string> = {};
  for (const state of ["used", "pending", "granted", "denied"] as const) refs[state] = refOf(await pay(weir, state));
  for (const line of [`approve ${refs.used}`, `approve ${refs.granted}`, `deny ${refs.denied}`]) {
    await run(`${line} -y`);
  }
  await pay(weir, "used");
  await weir.call("bank__pay", { to: "anyone", amount: 5000 });
  for (const name of ["bank__balance", "meter__tick", "meter__tick", "wiki__edit"]) await weir.call(name);
  await weir.close();

  for (const line of ["import -y", "install cursor -y", "install codex -y"]) await run(line);

  // The second sweep finds one server failing, and so carries the hash of its guardfile.
  const listed = (name: string, url = addresses.listed) => entry(`example.test/${name}`, remote(url));
  const entries = [listed("stays"), listed("leaves"), listed("fails")];
  addresses.registry = startRegistry(world, entries).url;
  await run(`directory -o site --registry ${addresses.registry}`);
  entries[2] = listed("fails", addresses.failing = upstreams.add({ status: 401 }));
  await run(`directory -o site --registry ${addresses.registry}`);

  save("audit.jsonl", await run("audit --json"));
  save("recorded.json", { folder: FOLDER, at: Date.now(), addresses, refs });
  const era = `state/eras/${stateName(JSON.stringify(["bank-server", ["--ledger", "main"], null]))}.json`;
  const unwanted = /^(bin|weir|servers|state\/(mutex|eras))\/|^(a browser|opened|spy\.js|sql\.log)$|\.html$/;
  for (const name of filesIn(FOLDER).filter((name) => name === era || !unwanted.test(name))) {
    save(`files/${name}`, Deno.readFileSync(world.path(name)));
  }
  return { refs, addresses, head: JSON.parse(await run("audit verify --json")).head.hash };
}

async function recordFlags(world: World) {
  const flags = {};
  for (const [, command] of (await outputOf(world, "help")).matchAll(/^ {2}(\S+)/gm)) {
    const help = await outputOf(world, command, "--help");
    flags[command] = [...help.matchAll(/^ {2}((?:-\w, )?--\S+(?: \S+)?) {2}/gm)].map(([, flag]) => flag);
  }
  return flags;
}

async function recordSurface({ refs, addresses, head }) {
  const reading = [
    "--version",
    "audit --help",
    "nonsense",
    "approve",
    "catalog --config missing.kdl",
    ...["--session ada", "--session nightly", "--session report", "--config other.kdl"].map((flag) =>
      `catalog ${flag} --json`
    ),
    `explain bank__pay --session ada --json --args {"to":"bob","amount":5}`,
    `explain bank__pay --session ada --json --args {"to":"etc/a","amount":5}`,
    "explain bank__balance --session ada --json",
    "approvals --json",
    `approve ${refs.pending}`,
    `approve ${refs.used} --yes`,
    `audit --json --event approval --decision used --session ada --user ada --app bank --tool bank__* --rule pay-asks ` +
    `--ref ${refs.used} --since 2000-01-01 --before 2999-01-01 --limit 5`,
    `audit verify --json --head ${head}`,
    `audit verify --json --head ${"f".repeat(64)}`,
    "lint weir.kdl other.kdl bank.mcp.kdl --json",
    "lint broken.kdl --json",
    `lint-upstream --upstream ${addresses.listed} --tool find --tool drop --read-only strict --json`,
    "doctor --offline --json",
    "tools bank --json",
    "diff wiki --json",
    "diff tickets --json",
    `pull listed --upstream ${addresses.listed}`,
    "directory -o copy --from site/sweep.json --json",
  ];
  const changing = [
    "import project.json --client cursor --gate --yes --json",
    `add listed --upstream ${addresses.listed} --role owner`,
    "allow listed drop",
    "accept wiki --yes",
    `deny ${refs.pending} --yes`,
    "login notes --forget",
    "audit prune --before 2999-01-01 --yes",
  ];
  async function inNewWorld(observe) {
    await using world = new World();
    return await observe(world, await layOut(world));
  }
  const commands = (lines: string[]) =>
    inNewWorld(async (world, release) => {
      const seen = {};
      for (const line of lines) seen[line] = await observeCommand(world, release, line);
      return seen;
    });
  save("surface.json", {
    flags: await inNewWorld(recordFlags),
    reading: await commands(reading),
    changing: await commands(changing),
    wire: await inNewWorld(observeWire),
    http: await inNewWorld(observeHttp),
    page: await inNewWorld(observePage),
  });
}

Deno.mkdirSync(FOLDER);
await using world = new World();
Deno.removeSync(world.dir);
for (const name in world.env) world.env[name] = world.env[name].replace(world.dir, FOLDER);
Object.assign(world, { dir: FOLDER });
// import writes the PATH into a guardfile.
world.env.PATH = "/usr/bin:/bin";
for (const folder of ["bin", "weir"]) Deno.mkdirSync(world.path(folder));
Deno.copyFileSync(WEIR[0], WEIR[0] = world.path("bin", "deno"));
const dist = dirname(WEIR.pop()!);
for (const name of ["weir.js", "weir_worker.js"]) Deno.copyFileSync(join(dist, name), world.path("weir", name));
WEIR.push("--preload", world.write("spy.js", SQL_SPY), world.path("weir", "weir.js"));

await recordSurface(await recordFiles(world));
const statements = world.read("sql.log").trim().split("\n").map((line) => JSON.parse(line));
// The release runs these only on a database that is still empty.
const creates = /CREATE |auto_vacuum|user_version =/;
const distinct = Map.groupBy(statements.filter(({ sql }) => !creates.test(sql)), ({ sql }) => sql).values();
save("sql.jsonl", [...distinct].map(([first]) => `${JSON.stringify(first)}\n`).join(""));
