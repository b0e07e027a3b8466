// A refresh token is often good for one use, and a second use ends the sign-in. So one process refreshes for all.
import { refreshAuthorization } from "@modelcontextprotocol/client";
import { messageOf, WeirError } from "../base/errors.ts";
import type { HttpEndpoint } from "../guardfile/types.ts";
import { type AccessToken, isFresh, stillWorks } from "./lifetime.ts";
import { holdingSignIn, LOGIN_ADVICE, readSignIn, type SignIn, writeSignIn } from "./sign_in_file.ts";
import { type Granted, requestTokens, TokenRefusedError } from "./token_request.ts";

/** The refusals that no later try will mend. */
const FINAL = ["invalid_grant", "invalid_client", "unauthorized_client"];

function storedSignIn(endpoint: HttpEndpoint): SignIn {
  const signIn = readSignIn(endpoint);
  if (!signIn) throw new WeirError(`you are not signed in to it; ${LOGIN_ADVICE}`);
  return signIn;
}

async function refresh(endpoint: HttpEndpoint, rejected?: string): Promise<AccessToken> {
  const { access, refreshToken, ...grant } = storedSignIn(endpoint);
  // Another process has refreshed while this one waited.
  if (access && isFresh(access, rejected)) return access;
  const fallback = access && stillWorks(access, rejected) ? access : undefined;
  if (!refreshToken) {
    if (fallback) return fallback;
    throw new WeirError(`your sign-in has expired; ${LOGIN_ADVICE}`);
  }
  // If the new token could not be stored, it is better not to spend the old one.
  writeSignIn(endpoint, { ...grant, access, refreshToken });
  let granted: Granted;
  try {
    const { tokenUrl, client, resource } = grant;
    granted = await requestTokens(
      tokenUrl,
      client,
      (options) => refreshAuthorization(tokenUrl, { ...options, refreshToken, resource }),
    );
  } catch (error) {
    if (error instanceof TokenRefusedError && FINAL.includes(error.code)) {
      writeSignIn(endpoint, grant);
      throw new WeirError(`your sign-in has expired: ${error.message}; ${LOGIN_ADVICE}`);
    }
    if (fallback) return fallback;
    throw new WeirError(`your sign-in cannot be renewed now: ${messageOf(error)}; try again, or ${LOGIN_ADVICE}`);
  }
  writeSignIn(endpoint, { ...grant, access: granted.access, refreshToken: granted.refreshToken ?? refreshToken });
  return granted.access;
}

export async function signedInToken(endpoint: HttpEndpoint, rejected?: string): Promise<AccessToken> {
  const { access } = storedSignIn(endpoint);
  if (access && isFresh(access, rejected)) return access;
  return await holdingSignIn(endpoint, () => refresh(endpoint, rejected));
}

/** Whether the stored sign-in still gives a token. Only a refresh shows that one was revoked, so one is made. */
export async function signInHolds(endpoint: HttpEndpoint): Promise<boolean> {
  try {
    const { access, refreshToken } = storedSignIn(endpoint);
    await signedInToken(endpoint, refreshToken && access?.value);
    return true;
  } catch {
    return false;
  }
}
