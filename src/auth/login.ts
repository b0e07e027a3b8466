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
import { discover, fetchFor } from "./discovery.ts";
import { keptWithinOrigin } from "./oauth_fetch.ts";
import { signInHolds } from "./refresh.ts";
import { holdingSignIn, writeSignIn } from "./sign_in_file.ts";
import { type RegisteredClient, requestTokens } from "./token_request.ts";

export { signInState } from "./sign_in_file.ts";

const AUTH_STYLES = { client_secret_basic: "basic", client_secret_post: "post", none: "none" } as const;
const OWN_CLIENT_ADVICE = "register an OAuth app there yourself, and pass it to weir login with --client-id";

export interface SignInOptions {
  /** A client that the user registered. Default: weir registers one. */
  clientId?: string;
  clientSecret?: string;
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
    throw new WeirError(`${quote(issuer)} does not let clients register themselves; ${OWN_CLIENT_ADVICE}`);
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

/** Signs the user in to `endpoint` and stores the tokens. An earlier sign-in stays until this one has succeeded. */
export async function signIn(
  endpoint: HttpEndpoint,
  tell: (line: string) => void,
  { clientId, clientSecret, scopes = [], port, timeoutMs = 300_000 }: SignInOptions = {},
): Promise<void> {
  const send = fetchFor(endpoint);
  const { metadata, resource, scope: asked } = await discover(endpoint, send);
  const wanted = computeScopeUnion(...scopes) ?? asked;
  // Alone, offline_access would take the place of the server's default scope.
  const offline = wanted && metadata.scopes_supported?.includes("offline_access") ? "offline_access" : undefined;
  const scope = computeScopeUnion(wanted, offline);

  await using callback = new Callback(port);
  const clientInformation = clientId
    ? { client_id: clientId, client_secret: clientSecret }
    : await register(metadata, callback.url, scope, send);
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
  await holdingSignIn(endpoint, () => writeSignIn(endpoint, { tokenUrl, resource, client, ...granted }));
  callback.succeed();
}

/** For `--oauth`: opens the browser only if `endpoint` uses a sign-in and has none that still works. */
export async function ensureSignedIn(endpoint: Endpoint, tell: (line: string) => void): Promise<void> {
  if (endpoint.transport !== "stdio" && endpoint.signIn && !await signInHolds(endpoint)) await signIn(endpoint, tell);
}
