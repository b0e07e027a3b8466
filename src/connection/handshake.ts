import { Client, type ClientCapabilities, ProtocolError, SdkHttpError, SseError } from "@modelcontextprotocol/client";
import { messageOf, WeirError } from "../base/errors.ts";
import { WEIR } from "../base/version.ts";
import type { Secrets } from "../guardfile/secrets.ts";
import { type ConnectPlan, VIEWS_EXTENSION } from "./plan.ts";
import type { Era } from "../wire/eras.ts";
import { httpFailure } from "./http_link.ts";
import { type Link, UpstreamError } from "./link.ts";

/** How long a silent server is given to show that it is modern. */
const PROBE_MS = 3000;

/** The same whoever the real client is, because some servers list different tools for different capabilities. */
export function clientCapabilities({ forwardRoots, forwardSampling, declaresViews }: ConnectPlan): ClientCapabilities {
  return {
    elicitation: { form: {}, url: {} },
    ...forwardRoots && { roots: { listChanged: true } },
    ...forwardSampling && { sampling: {} },
    ...declaresViews && { extensions: { [VIEWS_EXTENSION]: { mimeTypes: ["text/html;profile=mcp-app"] } } },
  };
}

/** `probe` asks for the modern era and falls back in a hurry. `modern` does the same with patience. */
export type HandshakeMode = "probe" | Era;

export function firstMode({ endpoint, era }: ConnectPlan): HandshakeMode {
  return endpoint.transport === "sse" ? "legacy" : era ?? "probe";
}

/** What to try after the first opening failed, if anything is worth it. */
export function secondMode(first: HandshakeMode, error: unknown, exited: boolean): HandshakeMode | undefined {
  const status = knownCause(error)?.details.status ?? 0;
  // A legacy server may die on a probe, choke on it, or refuse it as it does all that comes before `initialize`.
  if (first !== "legacy" && (exited || status >= 500 || status === 401 || status === 403)) return "legacy";
  // A modern server may have started too slowly for the probe, or was remembered from before an upgrade.
  if (first !== "modern" && (error instanceof ProtocolError || (first === "legacy" && status === 400))) return "modern";
}

/** The error beneath the SDK's wrapping, in weir's words, if it is one that weir knows. */
function knownCause(error: unknown): UpstreamError | undefined {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (cause instanceof UpstreamError) return cause;
    if (cause instanceof WeirError) return new UpstreamError(cause.message);
    if (cause instanceof SdkHttpError) return httpFailure(cause.data.status);
    if (cause instanceof SseError && cause.code) return httpFailure(cause.code);
  }
}

export function explainFailure(error: unknown, secrets: Secrets): UpstreamError {
  const said = secrets.redact(messageOf(error)).replace(/\s+/g, " ").slice(0, 200);
  return knownCause(error) ?? new UpstreamError(`its handshake failed: ${said}`);
}

/** Runs the SDK's handshake over `link`. */
export async function shakeHands(link: Link, plan: ConnectPlan, opening: HandshakeMode): Promise<Client> {
  const hasty = opening === "probe" && plan.endpoint.transport === "stdio";
  const timeoutMs = hasty ? Math.min(PROBE_MS, plan.connectTimeoutMs / 2) : plan.connectTimeoutMs;
  const client = new Client(WEIR, {
    capabilities: clientCapabilities(plan),
    versionNegotiation: opening === "legacy" ? { mode: "legacy" } : { mode: "auto", probe: { timeoutMs } },
  });
  await client.connect(link.transport, { timeout: plan.connectTimeoutMs });
  if (client.getProtocolEra() === "legacy") await link.ready?.();
  return client;
}
