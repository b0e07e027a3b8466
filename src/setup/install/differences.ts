// How the entries that uninstall puts back differ from what weir serves now.
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../base/errors.ts";
import { plural, quote } from "../../base/text.ts";
import { type AppFiles, type LoadedApp, loadSetup, type Setup } from "../../config/setup.ts";
import type { SessionConfig } from "../../config/types.ts";
import { offeredWhenLocked } from "../../contract/lock.ts";
import type { Endpoint } from "../../guardfile/types.ts";
import { appliesTo } from "../../policy/match.ts";
import { member } from "../../wire/json.ts";
import { type ClientRecords, importOf, installOf, removedFrom } from "../client_records.ts";
import { entryNameFor, type Place } from "../clients/client_file.ts";
import { isRecorded } from "../clients/inherited.ts";
import { isOffInEntry, isSwitchedOn, listServers, type Server } from "../clients/servers.ts";
import { gatewayTarget } from "../clients/weir_target.ts";
import { addressOf, mapSources, sandboxOf, valuesGivenTo } from "../endpoints.ts";
import { endpointLines } from "../masking.ts";
import { appsOf, toolsGiven } from "../session_apps.ts";
import type { Edit } from "./change.ts";

const shown = (endpoint: Endpoint): string => endpointLines(endpoint)[0];

/** Names only: the values may be secrets. */
function* valueDifferences(old: Endpoint, now: Endpoint, guardfile: string): Generator<string> {
  const [before, after] = [valuesGivenTo(old), valuesGivenTo(now)];
  const written = new Map<string, { name: string; file: string }>();
  mapSources(now, (name, source) => {
    written.set(name.toLowerCase(), { name, file: source.provider === "file" ? source.address : guardfile });
    return source;
  });
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    if (before.get(key) === after.get(key) || !before.has(key) && isRecorded(key, now)) continue;
    const { name = key, file } = written.get(key.toLowerCase()) ?? {};
    if (!after.has(key)) yield `it gets ${name} again, which weir no longer gives it`;
    else if (!before.has(key)) yield `it loses ${name}, which is in ${file}`;
    else yield `it gets the earlier value of ${name}; the present one is in ${file}`;
  }
}

function* appDifferences(server: Server, app: LoadedApp, given: string[]): Generator<string> {
  const { config, guardfile: { endpoint }, lock } = app;
  if (!config.enabled) yield "it is disabled in weir, and comes back switched on";
  if (addressOf(server.endpoint) !== addressOf(endpoint)) {
    const [old, now] = [shown(server.endpoint), shown(endpoint)];
    yield old === now
      ? `it goes back to its earlier ${
        endpoint.transport === "stdio" ? "arguments or folder" : "URL"
      }; see ${config.guardfile}`
      : `it goes back to ${old}\nweir has ${now}`;
  }
  if (sandboxOf(endpoint) && !isDeepStrictEqual(sandboxOf(endpoint), sandboxOf(server.endpoint))) {
    yield `it leaves the sandbox of ${config.guardfile}`;
  }
  yield* valueDifferences(server.endpoint, endpoint, config.guardfile);
  const offered = [...offeredWhenLocked(lock)];
  const listed = (tools: string[]): string => `${plural(tools.length, "tool")}: ${tools.map(quote).join(", ")}`;
  const gained = offered.filter((tool) => isSwitchedOn(server, tool) && !given.includes(tool));
  const lost = given.filter((tool) => !isSwitchedOn(server, tool));
  if (gained.length > 0) yield `it gains what weir leaves out, ${listed(gained)}`;
  if (lost.length > 0) yield `it loses what its entry switches off, ${listed(lost)}`;
}

function* placeDifferences(
  place: Place,
  setup: Setup,
  session: SessionConfig,
  records: ClientRecords,
): Generator<Edit> {
  const { config } = setup;
  const { at } = place;
  const apps = appsOf(setup, session);
  const servers = importOf(records, config.path, place)?.servers ?? [];
  const appOf = (name: string): AppFiles | undefined =>
    apps.find((app) => app.config.name === servers.find((server) => server.name === name)?.app);
  const returning = listServers({
    ...place,
    servers: Object.fromEntries(removedFrom(place, installOf(records, place.file))),
  });
  for (const listed of returning) {
    if (listed.state !== "ready") continue;
    const { name, server } = listed;
    const app = appOf(name);
    const reasons = !app
      ? ["it was removed from weir, and comes back"]
      : app.state === "broken"
      ? [`it cannot be compared with weir's: ${app.fault}`]
      : [...appDifferences(server, app, toolsGiven(config, session, app))];
    if (isOffInEntry(member(place.servers, name))) {
      reasons.push("its entry is switched off, and comes back switched on");
    }
    for (const why of reasons) yield { verb: "restore", at, name, why };
  }
  const rules = config.rules.filter((rule) => rule.effect !== "allow" && appliesTo(rule, session.subject));
  if (rules.length > 0) {
    const why = `its rules no longer guard these servers: ${rules.map(({ name }) => quote(name)).join(", ")}`;
    yield { verb: "note", at, name: entryNameFor(place), why };
  }
  const direct = [...returning, ...listServers(place)].filter(({ state }) => state !== "weir");
  for (const app of apps.filter((app) => !direct.some(({ name }) => appOf(name) === app))) {
    const how = app.guardfile ? `: ${shown(app.guardfile.endpoint)}` : "";
    yield { verb: "lose", at, name: app.config.name, why: `only weir has it; to keep it, add it to the client${how}` };
  }
}

/** `entry` is one of weir's in that place, and names the gateway file and the session. */
export async function differencesIn(place: Place, entry: unknown, records: ClientRecords): Promise<Edit[]> {
  const target = gatewayTarget(entry);
  if (!target) return [];
  const unknown = (cause: string): Edit[] => [
    {
      verb: "note",
      at: place.at,
      name: entryNameFor(place),
      why: `what has changed since install cannot be told: ${cause}`,
    },
  ];
  const setup = await loadSetup(target.config).catch(messageOf);
  if (typeof setup === "string") return unknown(setup);
  const session = setup.config.sessions.get(target.session ?? "");
  return session ? [...placeDifferences(place, setup, session, records)] : unknown("its session is gone");
}
