// A team's gateway on loopback: PostgreSQL, an identity provider, two replicas and two real servers. Each step is checked.
import "./quiet_provider.ts";
import assert from "node:assert/strict";
import { Company, PAGE_CLIENT } from "../support/company.ts";
import { serveOverHttp } from "../support/fronts.ts";
import { Postgres } from "../support/postgres.ts";
import { serveLoopback } from "../support/registry.ts";
import { roundRobin } from "../support/round_robin.ts";
import { realServer } from "../support/servers.ts";
import { connectSignedIn } from "../support/signed_in.ts";
import { eventually, stdioGuardfile, textOf, World } from "../support/world.ts";

const PEOPLE = { "ada@corp.test": ["engineering"], "bo@corp.test": ["security"], "guest@corp.test": [] };

const gatewayFile = (company: Company) =>
  `store "postgres" { url env "WEIR_DATABASE_URL"; key env "WEIR_STORE_KEY" }
${
    company.nodes(`    group "engineering" { roles "everyday" }
    group "security" { roles "everyday" "approver" }
    group "platform" { roles "admin" }
    page-client id="${PAGE_CLIENT.id}" { secret env "WEIR_PAGE_SECRET" }
    admins "admin"`)
  }webhook { url env "WEIR_WEBHOOK" }
app "account" guardfile="account.mcp.kdl" per-user=#true
app "files" guardfile="files.mcp.kdl"
role "everyday" { bind "account" "*"; bind "files" "*" }
role "approver"
role "admin"
rule "writing-asks" effect="approve" { tools "files__write_file"; approvers { role "approver" } }
`;

await using postgres = await Postgres.start().catch((error) => {
  if (!/not installed/.test(error.message)) throw error;
  console.error("This demo needs PostgreSQL's programs. Install them with: sudo apt install postgresql");
  console.error("On macOS: brew install postgresql@17, and put its bin folder on the PATH.");
  Deno.exit(1);
});
await using world = new World();

const heading = (text: string) => console.log(`\n%c${text}`, "font-weight: bold");
const show = (text: string) => console.log(text.trimEnd().replaceAll(world.dir, "…").replace(/^/gm, "   "));

async function showWeir(code: number, ...args: string[]) {
  const result = await world.weir(...args);
  show(`$ weir ${args.join(" ")}\n${result.stdout || result.stderr}`);
  assert.equal(result.code, code, result.stderr);
}

/** Keeps the body of each request. */
function collector() {
  const bodies: string[] = [];
  const url = serveLoopback(world, async (request) => (bodies.push(await request.text()), Response.json({})));
  return { url, bodies };
}

/** Signs in to the page as a browser would, and gives a way to use its API. */
async function openPage(email: string) {
  const cookies = new Map<string, string>();
  async function visit(url: string | URL, init = {}) {
    const headers = { cookie: [...cookies.values()].join("; "), origin: proxy.origin };
    const reply = await fetch(new URL(url, `${proxy.origin}/ui/`), { redirect: "manual", headers, ...init });
    for (const [pair] of reply.headers.getSetCookie().map((each) => each.split(";"))) {
      cookies.set(pair.split("=")[0], pair);
    }
    return { status: reply.status, text: await reply.text(), location: reply.headers.get("location") };
  }
  let location = "/ui/";
  while (!location.startsWith(company.issuer)) location = (await visit(location)).location!;
  await visit(await company.signIn(location, email));
  return (route: string, fields: Record<string, string>) =>
    visit(route, { method: "POST", body: new URLSearchParams(fields) });
}

async function signIn(email: string, kind: "1.x" | "2.x negotiating") {
  const { client, call } = await connectSignedIn(world, kind, company, email);
  const name = email.split("@")[0];
  const tools = (await client.listTools()).tools.map(({ name }) => name);
  show(`${name} (${PEOPLE[email].join() || "no group"}): ${tools.join(", ") || "no tools"}`);
  /** `expected` is the part of the answer that is shown. */
  async function shows(tool: string, args: object, expected: RegExp) {
    const answer = await call(tool, args).then(textOf, (error) => error.message);
    assert.match(answer, expected);
    show(`${name} → ${tool}: ${expected.exec(answer)![0]}`);
  }
  return { tools, call, shows };
}

heading("1. Two replicas start on one database, behind a proxy that takes them in turn");
const proxy = await roundRobin(world);
const company = await Company.start(world, proxy.origin, PEOPLE);
const [chat, traces] = [collector(), collector()];
Object.assign(world.env, {
  WEIR_DATABASE_URL: postgres.url,
  WEIR_STORE_KEY: crypto.randomUUID(),
  WEIR_PAGE_SECRET: PAGE_CLIENT.secret,
  WEIR_WEBHOOK: chat.url,
});
const plan = { path: world.write("shared/plan.txt", "Ship on Friday.") };
world.write("weir.kdl", gatewayFile(company));
world.write(
  "account.mcp.kdl",
  stdioGuardfile(realServer("everything"), ["get-env"], { inside: `env "ACCOUNT" user "account"` }),
);
world.write(
  "files.mcp.kdl",
  stdioGuardfile(realServer("filesystem", world.path("shared")), ["read_text_file", "write_file"]),
);
show(world.read("weir.kdl").replace(/^scopes/m, "    scopes"));
world.env.WEIR_USER_ACCOUNT = "whoever-locks";
for (const app of ["account", "files"]) assert.equal((await world.weir("accept", app, "--yes")).code, 0);
delete world.env.WEIR_USER_ACCOUNT;
const TRACING = {
  OTEL_DENO: "true",
  OTEL_EXPORTER_OTLP_ENDPOINT: traces.url,
  OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
};
Object.assign(world.env, TRACING);
const replicas = await Promise.all([1, 2].map(() => serveOverHttp(world, "serve", "--frozen")));
for (const name in TRACING) delete world.env[name];
proxy.targets.push(...replicas.map(({ url }) => url));

heading("2. People sign in from their clients, and their groups decide their tools");
const ada = await signIn("ada@corp.test", "1.x");
const bo = await signIn("bo@corp.test", "2.x negotiating");
assert.deepEqual((await signIn("guest@corp.test", "2.x negotiating")).tools, []);

heading("3. Each connects their own account on the page, and reaches the server as themselves");
await ada.shows("account__get-env", {}, /Ask the user to connect theirs at \S+/);
const pages = { ada: await openPage("ada@corp.test"), bo: await openPage("bo@corp.test") };
for (const name in pages) {
  const values = JSON.stringify({ account: `account-of-${name}` });
  assert.equal((await pages[name]("api/values", { app: "account", values })).status, 200);
}
await ada.shows("account__get-env", {}, /"ACCOUNT": "account-of-ada"/);
await bo.shows("account__get-env", {}, /"ACCOUNT": "account-of-bo"/);

heading("4. A risky call waits for someone else");
const write = { ...plan, content: "Ship on Monday.", _weir_justification: "The date has moved." };
const held = ada.shows("files__write_file", write, /Successfully wrote.*/);
const { text, ref } = JSON.parse(await eventually(() => chat.bodies[0], "the webhook's post"));
show(`The webhook gets: ${text}`);
const own = await pages.ada("api/approve", { ref });
assert.notEqual(own.status, 200);
show(`ada approves on the page: ${own.text}`);
await showWeir(1, "approve", ref, "--yes");
assert.equal((await pages.bo("api/approve", { ref })).status, 200);
show("bo approves on the page.");
await held;

heading("5. A replica is killed, and ada's session goes on at the other");
replicas[0].child.kill("SIGKILL");
proxy.targets.shift();
await ada.shows("files__read_text_file", plan, /Ship on Monday\./);

heading("6. While the database is away calls are refused, and weir recovers by itself");
await postgres.kill();
await ada.shows("files__read_text_file", plan, /^weir.*/);
await postgres.resume();
await eventually(async () => !(await ada.call("files__read_text_file", plan)).isError, "recovery");
await ada.shows("files__read_text_file", plan, /Ship on Monday\./);

heading("7. Calls are traced without their arguments, and the audit log names who did what");
const [span] = await eventually(() => /tools\/call files__\w+/.exec(traces.bodies.join()), "a span");
assert.doesNotMatch(traces.bodies.join(), /Monday|plan\.txt/);
show(`The collector has a span "${span}".`);
await showWeir(0, "audit", "--ref", ref);
await showWeir(0, "audit", "verify");
