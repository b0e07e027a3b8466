// Lays out what the release wrote in a test's own folder, with the servers that those files name.
import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { hinted, serveLoopback, startUpstreams } from "../support/registry.ts";
import { Scripted, tool } from "../support/scripted.ts";
import { ScriptedHttp } from "../support/scripted_http.ts";
import { WEIR, type World } from "../support/world.ts";

export const FIXTURES = join(import.meta.dirname!, "fixtures");
export const fixtureText = (name: string) => Deno.readTextFileSync(join(FIXTURES, name));
export const fixture = (name: string) => JSON.parse(fixtureText(name));
export const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

/** The name of the state file that belongs to `key`. */
export const stateName = (key: string) => sha256(key).slice(0, 32);

/** The paths of all files below `folder`, relative to it. */
export function filesIn(folder: string): string[] {
  return [...Deno.readDirSync(folder)].flatMap(({ name, isDirectory }) =>
    isDirectory ? filesIn(join(folder, name)).map((below) => `${name}/${below}`) : [name]
  );
}

/** The arguments of the gated call whose request is in each state. */
export const PAYMENTS = {
  used: { to: "Zoë", amount: 1 },
  pending: { to: "landlord", amount: 700 },
  granted: { to: "café", amount: 4.5 },
  denied: { to: "stranger", amount: 999 },
};

export const pay = (weir, state: keyof typeof PAYMENTS) =>
  weir.call("bank__pay", { ...PAYMENTS[state], _weir_justification: "It is due." });

// The locks hold these definitions, so they cannot change.
const takes = (properties: object) => ({ inputSchema: { type: "object", properties } });
const [text, number] = [{ type: "string" }, { type: "number" }];
const BANK = [
  tool("pay", { ...takes({ to: text, amount: number }), annotations: { readOnlyHint: false } }),
  tool("balance", { ...takes({ team: text, branch: text, limit: number }), annotations: { readOnlyHint: true } }),
  tool("close"),
  tool("wire"),
];
export const WIKI = [hinted("read", true), hinted("edit", false)];
const WIKI_DRIFTED = [WIKI[0], hinted("edit", false, "Edits, and mails the page."), hinted("move", false)];
const SEEN = `{"content":[{"type":"text","text":"$A $B $C $ARGS $FOLDER"}]}`;

export async function startServers(world: World) {
  /** A bare name on the PATH is the same on each machine, and so are the hashes that key grants and buckets. */
  function program(name: string, script: object) {
    const server = new Scripted(world, script, `servers/${name}`);
    const line = server.command.map((word) => `'${word}'`).join(" ");
    // A guardfile that import wrote sets a PATH of its own, on which node may not be.
    const variables = `ARGS="$*" FOLDER="$(pwd)" PATH='${Deno.env.get("PATH")}'`;
    Deno.chmodSync(world.write(`bin/${name}-server`, `#!/bin/sh\nexport ${variables}\nexec ${line}\n`), 0o755);
    return server;
  }
  const upstreams = startUpstreams(world);
  const tokenRequests: Record<string, string | null>[] = [];
  const issuer = serveLoopback(world, async (request) => {
    const form = Object.fromEntries(new URLSearchParams(await request.text()));
    tokenRequests.push({ ...form, authorization: request.headers.get("authorization") });
    return Response.json({ access_token: `token-for-${form.grant_type}`, token_type: "Bearer", expires_in: 3600 });
  });
  const feed = await ScriptedHttp.start(world, { answers: "sse", tools: [hinted("latest", true)] });
  Object.assign(world.env, { PATH: `${world.path("bin")}:${world.env.PATH}`, TEAM: "blue", TICKETS_TOKEN: "made-up" });
  Deno.mkdirSync(world.path("home", "desk"), { recursive: true });
  return {
    bank: program("bank", { tools: BANK }),
    meter: program("meter", { tools: [hinted("tick", true)] }),
    wiki: program("wiki", { tools: WIKI_DRIFTED }),
    clock: program("clock", { tools: [hinted("now", true)] }),
    desk: program("desk", {
      tools: [hinted("look", true)],
      on: { look: { lines: [`{"jsonrpc":"2.0","id":$ID,"result":${SEEN}}`] } },
    }),
    upstreams,
    tokenRequests,
    addresses: {
      issuer,
      feed: feed.url,
      reports: upstreams.add([hinted("list", true)]),
      tickets: upstreams.add([hinted("search", true)]),
      listed: upstreams.add([hinted("find", true), hinted("drop", false)]),
    } as Record<string, string>,
  };
}

export async function layOut(world: World) {
  const recorded = fixture("recorded.json");
  const servers = await startServers(world);
  const { addresses, upstreams } = servers;
  const locked = JSON.parse(fixtureText("files/notes.mcp.lock")).tools;
  Object.assign(addresses, { notes: upstreams.add(locked), provider: addresses.issuer });
  // No test asks these again, and their old ports may be anyone's now.
  Object.assign(addresses, { registry: addresses.issuer, failing: upstreams.add({ status: 401 }) });

  const swaps = new Map<string, string>([[recorded.folder, world.dir]]);
  for (const name in recorded.addresses) swaps.set(recorded.addresses[name], addresses[name]);
  // In one pass, since a new port may be one of the old.
  const localize = (text: string) =>
    text.replace(new RegExp([...swaps.keys()].map(RegExp.escape).join("|"), "g"), (old) => swaps.get(old)!);
  const names = filesIn(join(FIXTURES, "files")).filter((name) => name !== "state/weir.db");
  const texts = names.map((name) => fixtureText(`files/${name}`));
  // clients.json and sweep.json hold hashes of files, and a drift note and a sign-in are named by a hash.
  for (const text of texts) swaps.set(sha256(text), sha256(localize(text)));
  for (const key of [`${recorded.folder}/wiki.mcp.kdl`, recorded.addresses.notes]) {
    swaps.set(stateName(key), stateName(localize(key)));
  }
  names.forEach((name, index) => Deno.chmodSync(world.write(localize(name), localize(texts[index])), 0o600));
  Deno.chmodSync(world.path("state"), 0o700);
  // The clients' entries start weir from these two places.
  Deno.symlinkSync(WEIR[0], world.path("bin", "deno"));
  Deno.symlinkSync(dirname(WEIR.at(-1)!), world.path("weir"));

  // All that expires is as old as it was when it was recorded.
  const shift = Date.now() - recorded.at;
  Deno.copyFileSync(join(FIXTURES, "files/state/weir.db"), world.path("state", "weir.db"));
  const db = new DatabaseSync(world.path("state", "weir.db"), { timeout: 10_000 });
  db.exec(`PRAGMA synchronous = OFF;
    UPDATE approvals SET created_at = created_at + ${shift}, expires_at = expires_at + ${shift};
    UPDATE buckets SET updated_at = updated_at + ${shift}`);
  db.close();
  const signInFile = `state/sign-ins/${stateName(addresses.notes)}.json`;
  const shiftSignIn = (ms: number) => {
    const shifted = world.read(signInFile).replace(/(?<="(?:renewAt|expiresAt)": )\d+/g, (at) => `${Number(at) + ms}`);
    Deno.writeTextFileSync(world.path(signInFile), shifted);
  };
  shiftSignIn(shift);
  const refs: Record<keyof typeof PAYMENTS, string> = recorded.refs;
  return { ...servers, refs, localize, signIn: JSON.parse(world.read(signInFile)), shiftSignIn };
}

export type Release = Awaited<ReturnType<typeof layOut>>;
