// How a client learns where to sign in (RFC 9728).
import type { Config, IdentityConfig } from "../../../config/types.ts";

const WELL_KNOWN = "/.well-known/oauth-protected-resource";
export const METADATA_PATH = /^\/\.well-known\/oauth-protected-resource(\/mcp(\/[^/]+)?)?$/;

/** weir's origin as the client of `request` sees it. The request's `Host` has been checked. */
function originOf({ http }: Config, request: Request): string {
  return http?.publicUrl ?? new URL(request.url).origin;
}

/** A client asks the issuer for a token for this, and accepts only a URL that its own address lies under. */
function resourceOf({ audience }: IdentityConfig, config: Config, request: Request): string {
  const url = /^https?:/.test(audience) && URL.parse(audience);
  const isOwn = url && (!config.http || url.origin === config.http.publicUrl) && /^\/(mcp)?$/.test(url.pathname);
  return isOwn ? audience : `${originOf(config, request)}/mcp`;
}

export function resourceMetadata(identity: IdentityConfig, config: Config, request: Request): Response {
  return Response.json({
    resource: resourceOf(identity, config, request),
    authorization_servers: [identity.issuer],
    scopes_supported: identity.scopes,
    bearer_methods_supported: ["header"],
    resource_name: "weir",
  });
}

/** The `WWW-Authenticate` header of a 401. */
export function challenge(config: Config, request: Request): string {
  if (!config.identity) return "Bearer";
  const error = request.headers.has("authorization") ? `error="invalid_token", ` : "";
  const scope = config.identity.scopes ? `, scope="${config.identity.scopes.join(" ")}"` : "";
  return `Bearer ${error}resource_metadata="${originOf(config, request)}${WELL_KNOWN}/mcp"${scope}`;
}
