import type { HttpEndpoint } from "../guardfile/types.ts";
import type { Token, TokenName } from "../connection/plan.ts";
import { clientToken } from "./client_credentials.ts";
import { signedInToken } from "./refresh.ts";
import type { SignInKeeper } from "./sign_in.ts";
import { signInFileOf } from "./sign_in_file.ts";
import { resourceOf } from "./token_request.ts";

/** A worker asks again after this long, and so learns of a new sign-in or a rotated client secret. */
const LEASE_MS = 2000;

/** A token for `endpoint`, other than `rejected`, which the upstream has just refused. */
export async function obtainToken(
  endpoint: HttpEndpoint,
  name: TokenName,
  rejected?: string,
  keeper?: SignInKeeper,
): Promise<Token> {
  const { value, expiresAt = Infinity } = name === null
    ? await signedInToken(keeper ?? signInFileOf(endpoint), rejected)
    : await clientToken(endpoint.oauth2Clients.find((client) => client.name === name)!, resourceOf(endpoint), rejected);
  return { value, expiresAt: Math.min(expiresAt, Date.now() + LEASE_MS) };
}
