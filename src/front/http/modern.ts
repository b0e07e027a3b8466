import { classifyInboundRequest } from "@modelcontextprotocol/server";
import type { View } from "../../catalog/view.ts";
import { envelopeFault, HEADER_MISMATCH } from "../../wire/eras.ts";
import { type Answer, failure, METHOD_NOT_FOUND, type Request as RpcRequest } from "../../wire/jsonrpc.ts";
import { decodeHeaderValue, mirroredArguments } from "../../wire/mirror_headers.ts";
import { methodNamed } from "../methods.ts";

function mirrors(header: string | null, value: string): boolean {
  const decoded = header === null ? undefined : decodeHeaderValue(header);
  return decoded === value || (/^-?\d/.test(value) && decoded !== "" && Number(decoded) === Number(value));
}

/** Why a modern request cannot be served over HTTP, with the status that says so. */
export function modernFault(
  headers: Headers,
  request: RpcRequest,
  view: View,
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
  if (method === "tools/call" && typeof params.name === "string") {
    const schema = view.resolve(params.name)?.definition?.inputSchema;
    expected.push(["mcp-name", params.name], ...mirroredArguments(schema, params.arguments));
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
  if (!methodNamed(method, "modern")) {
    return { status: 404, answer: failure(METHOD_NOT_FOUND, "weir: method not found; weir serves tools only") };
  }
}
