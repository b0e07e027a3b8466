// The browser sign-in: discovery, registration, authorization with PKCE, and the exchange of the code.
import {
  type AuthorizationServerMetadata,
  computeScopeUnion,
  exchangeAuthorization,
  type FetchLike,
  type OAuthClientInformationMixed,
  registerClient,
  RegistrationRejectedError,
  selectClientAuthMethod,
  startAuthorization,
  validateAuthorizationResponseIssuer,
} from "@modelcontextprotocol/client";
import { openBrowser } from "../base/browser.ts";
import { WeirError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { WEIR } from "../base/version.ts";
import type { Endpoint, HttpEndpoint } from "../guardfile/types.ts";
import { Callback } from "./callback.ts";
import { discover, fetchFor, withFirstServer } from "./discovery.ts";
import { keptWithinOrigin } from "./oauth_fetch.ts";
import { signInHolds } from "./refresh.ts";
import { holdingSignIn, readableSignIn, type SignIn, writeSignIn } from "./sign_in_file.ts";
import { type RegisteredClient, requestTokens } from "./token_request.ts";

export { signInState } from "./sign_in_file.ts";

const AUTH_STYLES = { client_secret_basic: "basic", client_secret_post: "post", none: "none" } as const;
const OWN_CLIENT_ADVICE = "register an OAuth app there yourself, and pass it to weir login with --client-id";

export interface SignInOptions {
  /** A client that the user registered. Default: weir registers one. */
  clientId?: string;
  clientSecret?: string;
  /** A client ID metadata document, for the authorization servers that take one. */
  clientMetadataUrl?: string;
  /** Default: what the upstream asks for. */
  scopes?: string[];
  /** Where the browser returns. Default: a free one. */
  port?: number;
  /** How long to wait for the person. Default: 5 minutes. */
  timeoutMs?: number;
}

/** Each sign-in registers anew: the port has changed, and a client that the server forgot fails only in the browser. */
async function register(
  metadata: AuthorizationServerMetadata,
  redirectUrl: string,
  scope: string | undefined,
  send: FetchLike,
): Promise<OAuthClientInformationMixed> {
  const { issuer, token_endpoint_auth_methods_supported: offered = ["none"] } = metadata;
  if (!metadata.registration_endpoint) {
    const or = metadata.client_id_metadata_document_supported
      ? ", or name a metadata document with --client-metadata"
      : "";
    throw new WeirError(`${quote(issuer)} does not let clients register themselves; ${OWN_CLIENT_ADVICE}${or}`);
  }
  const mayRefresh = metadata.grant_types_supported?.includes("refresh_token") ?? true;
  const clientMetadata = {
    client_name: WEIR.name,
    application_type: "native",
    redirect_uris: [redirectUrl],
    response_types: ["code"],
    grant_types: mayRefresh ? ["authorization_code", "refresh_token"] : ["authorization_code"],
    token_endpoint_auth_method: ["none", "client_secret_basic", "client_secret_post"].find((m) => offered.includes(m)),
  };
  try {
    return await registerClient(issuer, { metadata, clientMetadata, scope, fetchFn: keptWithinOrigin(send) });
  } catch (error) {
    if (error instanceof WeirError) throw error;
    const cause = error instanceof RegistrationRejectedError
      ? `HTTP ${error.status} ${quote(error.body)}`
      : "its answer names no client";
    throw new WeirError(`${quote(issuer)} did not register weir: ${cause}; ${OWN_CLIENT_ADVICE}`);
  }
}

function codeIn(answer: URLSearchParams, metadata: AuthorizationServerMetadata): string {
  // First, because not even an error may be shown if it is another issuer's (RFC 9207).
  try {
    validateAuthorizationResponseIssuer({
      iss: answer.get("iss") ?? undefined,
      expectedIssuer: metadata.issuer,
      issParameterSupported: metadata.authorization_response_iss_parameter_supported === true,
    });
  } catch {
    throw new WeirError(
      `the browser's answer does not name ${quote(metadata.issuer)} as its issuer, so it was dropped`,
    );
  }
  const code = answer.get("code");
  if (code) return code;
  const said = [answer.get("error") ?? "no code", answer.get("error_description")].filter(Boolean).join(": ");
  throw new WeirError(`the sign-in was refused with ${quote(said)}; run the command again to retry`);
}

/** In the specification's order: the user's own app, a metadata document, and a new registration. */
async function clientAt(
  metadata: AuthorizationServerMetadata,
  { clientId, clientSecret, clientMetadataUrl }: SignInOptions,
  registerAnew: () => Promise<OAuthClientInformationMixed>,
): Promise<OAuthClientInformationMixed> {
  if (clientId) return { client_id: clientId, client_secret: clientSecret };
  if (clientMetadataUrl && metadata.client_id_metadata_document_supported) return { client_id: clientMetadataUrl };
  return await registerAnew();
}

/**
 * `given` takes the place of what the server asks for. But a scope that a call turned out to need is added to those of
 * the last sign-in, which other calls still need.
 */
function scopeToAsk(given: string[], asked: string | undefined, last: SignIn | undefined): string | undefined {
  const named = computeScopeUnion(...given);
  const needed = last?.neededScope?.split(" ") ?? [];
  const isAdding = named ? named.split(" ").some((scope) => needed.includes(scope)) : needed.length > 0;
  return isAdding ? computeScopeUnion(last?.scope ?? asked, named ?? last?.neededScope) : named ?? asked;
}

/** Signs the user in to `endpoint` and stores the tokens. An earlier sign-in stays until this one has succeeded. */
export async function signIn(
  endpoint: HttpEndpoint,
  tell: (line: string) => void,
  options: SignInOptions = {},
): Promise<void> {
  const { scopes = [], port, timeoutMs = 300_000 } = options;
  const send = fetchFor(endpoint);
  const { issuers, resource, scope: asked } = await discover(endpoint, send);
  const last = readableSignIn(endpoint);
  const wanted = scopeToAsk(scopes, asked, last);
  // Kept for the next sign-in, unless the user has just chosen to do without it.
  const neededScope = computeScopeUnion(
    ...last?.neededScope?.split(" ").filter((one) => wanted?.split(" ").includes(one)) ?? [],
  );

  await using callback = new Callback(port);
  const { metadata, scope, clientInformation } = await withFirstServer(issuers, endpoint, send, async (metadata) => {
    // Alone, offline_access would take the place of the server's default scope.
    const offline = wanted && metadata.scopes_supported?.includes("offline_access") ? "offline_access" : undefined;
    const scope = computeScopeUnion(wanted, offline);
    const clientInformation = await clientAt(metadata, options, () => register(metadata, callback.url, scope, send));
    return { metadata, scope, clientInformation };
  });
  const method = selectClientAuthMethod(clientInformation, metadata.token_endpoint_auth_methods_supported ?? []);
  const client: RegisteredClient = {
    id: clientInformation.client_id,
    secret: clientInformation.client_secret,
    authStyle: AUTH_STYLES[method],
  };
  const { authorizationUrl, codeVerifier } = await startAuthorization(metadata.issuer, {
    metadata,
    clientInformation,
    redirectUrl: callback.url,
    scope,
    state: callback.state,
    resource,
  });
  tell(`To sign in to ${new URL(endpoint.url).host}, open this address in a browser on this machine:`);
  tell(authorizationUrl.href);
  openBrowser(authorizationUrl.href);

  const authorizationCode = codeIn(await callback.answer(timeoutMs), metadata);
  const tokenUrl = metadata.token_endpoint;
  const exchange = { authorizationCode, codeVerifier, redirectUri: callback.url, resource };
  const granted = await requestTokens(
    tokenUrl,
    client,
    (options) => exchangeAuthorization(tokenUrl, { ...options, ...exchange }),
    send,
  );
  await holdingSignIn(
    endpoint,
    () => writeSignIn(endpoint, { tokenUrl, resource, scope: wanted, neededScope, client, ...granted }),
  );
  callback.succeed();
}

/** For `--oauth`: opens the browser only if `endpoint` uses a sign-in and has none that still works. */
export async function ensureSignedIn(endpoint: Endpoint, tell: (line: string) => void): Promise<void> {
  if (endpoint.transport !== "stdio" && endpoint.signIn && !await signInHolds(endpoint)) await signIn(endpoint, tell);
}
