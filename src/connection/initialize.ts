// The handshake with a local server that is known to be legacy. It is one request, and the SDK would be half of a
// worker's memory and of its time to start.
import { quote } from "../base/text.ts";
import { WEIR } from "../base/version.ts";
import { LEGACY_VERSIONS } from "../wire/eras.ts";
import { objectOrEmpty } from "../wire/json.ts";
import { failure, METHOD_NOT_FOUND, responseText, success } from "../wire/jsonrpc.ts";
import { clientCapabilities, type Handshake, InitializeRefusedError } from "./handshake.ts";
import type { Link } from "./link.ts";
import type { ConnectPlan } from "./plan.ts";
import type { Relay } from "./relay.ts";

/** The SDK takes the draft before the first version too. */
const VERSIONS = [...LEGACY_VERSIONS, "2024-10-07"];

/** Answers the requests of a legacy server that the relay does not take. */
export function answerOtherRequests(link: Link): void {
  link.transport.onmessage = (message) => {
    if (!("method" in message && "id" in message)) return;
    const answer = message.method === "ping" ? success({}) : failure(METHOD_NOT_FOUND, "Method not found");
    link.send(responseText(JSON.stringify(message.id), answer)).catch(() => {});
  };
}

export async function initialize(relay: Relay, plan: ConnectPlan): Promise<Handshake> {
  answerOtherRequests(relay.link);
  const params = { protocolVersion: VERSIONS[0], capabilities: clientCapabilities(plan), clientInfo: WEIR };
  const { result, error } = await relay.request("initialize", params);
  if (error !== undefined) throw new InitializeRefusedError(String(objectOrEmpty(error).message));
  const { protocolVersion, capabilities, instructions } = objectOrEmpty(result);
  const version = String(protocolVersion);
  if (!VERSIONS.includes(version)) throw new Error(`its protocol version ${quote(version)} is not supported`);
  relay.notify("notifications/initialized");
  return {
    era: "legacy",
    version,
    capabilities: objectOrEmpty(capabilities),
    instructions: typeof instructions === "string" ? instructions : undefined,
  };
}
