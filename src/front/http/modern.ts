import { classifyInboundRequest } from "@modelcontextprotocol/server";
import { envelopeFault, HEADER_MISMATCH } from "../../wire/eras.ts";
import { type Answer, failure, type Request as RpcRequest } from "../../wire/jsonrpc.ts";
import { decodeHeaderValue, mirroredArguments, mirroredName } from "../../wire/mirror_headers.ts";
import { methodNamed, methodNotFound } from "../methods.ts";
import type { Peer } from "../peer.ts";

function mirrors(header: string | null, value: string): boolean {
  const decoded = header === null ? undefined : decodeHeaderValue(header);
  return decoded === value || (/^-?\d/.test(value) && decoded !== "" && Number(decoded) === Number(value));
}

/** Why a modern request cannot be served over HTTP, with the status that says so. */
export function modernFault(
  headers: Headers,
  request: RpcRequest,
  peer: Peer,
): { status: number; answer: Answer } | undefined {
  const { method, params } = request;
  const route = classifyInboundRequest({
    httpMethod: "POST",
    protocolVersionHeader: headers.get("mcp-protocol-version") ?? undefined,
    mcpMethodHeader: headers.get("mcp-method") ?? undefined,
    body: { jsonrpc: "2.0", id: 0, method, params: { _meta: params._meta } },
  });
  if (route.kind === "reject") {
    return { status: route.httpStatus, answer: failure(route.code, route.message, route.data) };
  }
  const fault = envelopeFault(params);
  if (fault) return { status: 400, answer: fault };

  const expected: [string, string][] = [["mcp-method", method]];
  const name = mirroredName(method, params);
  if (name !== undefined) expected.push(["mcp-name", name]);
  if (name !== undefined && method === "tools/call") {
    expected.push(...mirroredArguments(peer.access.tier2.resolve(name)?.definition?.inputSchema, params.arguments));
  }
  const wrong = headers.has("mcp-protocol-version")
    ? expected.find(([name, value]) => !mirrors(headers.get(name), value))?.[0]
    : "mcp-protocol-version";
  if (wrong) {
    return {
      status: 400,
      answer: failure(HEADER_MISMATCH, `weir: the ${wrong} header is missing or differs from the body`),
    };
  }
  if (!methodNamed(method, "modern", peer)) return { status: 404, answer: methodNotFound(method, peer.access.offers) };
}
