// What `weir login` leaves for `auth oauth`: one private file per upstream URL, in the state folder.
import * as z from "zod/mini";
import { messageOf, WeirError } from "../base/errors.ts";
import { readTextIfPresent, statIfPresent, writeAtomically } from "../base/files.ts";
import { log } from "../base/log.ts";
import { exclusively, stateFileFor } from "../base/state_files.ts";
import type { HttpEndpoint } from "../guardfile/types.ts";
import { stillWorks } from "./lifetime.ts";

const VERSION = 1;
/** RFC 6749, section 3.3, and of a sane length. */
const SCOPE = /^[!#-[\]-~]{1,200}$/;
const MAX_NEEDED_SCOPES = 50;

export const LOGIN_ADVICE = "run weir login with this app's name or guardfile";

const SignInFile = z.object({
  version: z.literal(VERSION),
  /** Refreshes go where the sign-in went, whatever the upstream names later. */
  tokenUrl: z.string(),
  resource: z.optional(z.string()),
  /** What this sign-in asked for. */
  scope: z.optional(z.string()),
  /** What the server has refused calls for want of. */
  neededScope: z.optional(z.string()),
  client: z.object({ id: z.string(), secret: z.optional(z.string()), authStyle: z.enum(["basic", "post", "none"]) }),
  /** Both are absent once the authorization server has ended the sign-in. */
  access: z.optional(
    z.object({ value: z.string(), renewAt: z.optional(z.number()), expiresAt: z.optional(z.number()) }),
  ),
  refreshToken: z.optional(z.string()),
});

export type SignIn = Omit<z.infer<typeof SignInFile>, "version">;

function pathFor({ url }: HttpEndpoint): string {
  return stateFileFor("sign-ins", new URL(url).href);
}

export function readSignIn(endpoint: HttpEndpoint): SignIn | undefined {
  const path = pathFor(endpoint);
  const text = readTextIfPresent(path);
  if (text === undefined) return undefined;
  let version: unknown;
  try {
    const stored = JSON.parse(text);
    version = stored.version;
    return SignInFile.parse(stored);
  } catch {
    // The parser's own message would quote the file.
    const isNewer = typeof version === "number" && version > VERSION;
    const fault = isNewer ? "was written by a newer weir; upgrade weir, or" : "is damaged;";
    throw new WeirError(`the sign-in ${path} ${fault} ${LOGIN_ADVICE}`);
  }
}

/** Only inside {@link holdingSignIn}. */
export function writeSignIn(endpoint: HttpEndpoint, signIn: SignIn): void {
  writeAtomically(pathFor(endpoint), `${JSON.stringify({ version: VERSION, ...signIn }, null, 2)}\n`, { secret: true });
}

/** Runs `work` while no other process changes this sign-in. */
export function holdingSignIn<T>(endpoint: HttpEndpoint, work: () => T | Promise<T>): Promise<T> {
  // The key shows in a message, and a URL may hold a secret.
  return exclusively(pathFor(endpoint), work);
}

/** Deletes the stored tokens, and tells whether there were any. */
export function forgetSignIn(endpoint: HttpEndpoint): Promise<boolean> {
  return holdingSignIn(endpoint, () => {
    const existed = statIfPresent(pathFor(endpoint)) !== undefined;
    if (existed) Deno.removeSync(pathFor(endpoint));
    return existed;
  });
}

/** A file that cannot be read counts as none. */
export function readableSignIn(endpoint: HttpEndpoint): SignIn | undefined {
  try {
    return readSignIn(endpoint);
  } catch {
    return undefined;
  }
}

/** Notes the scope that a 403 `insufficient_scope` named, for the next `weir login` to add. Never rejects. */
export async function noteNeededScope(endpoint: HttpEndpoint, scope: string): Promise<void> {
  await holdingSignIn(endpoint, () => {
    const signIn = readSignIn(endpoint);
    const all = new Set(`${signIn?.neededScope ?? ""} ${scope}`.split(" ").filter((one) => SCOPE.test(one)));
    const neededScope = [...all].slice(-MAX_NEEDED_SCOPES).join(" ");
    if (signIn && neededScope && neededScope !== signIn.neededScope) writeSignIn(endpoint, { ...signIn, neededScope });
  }).catch((error) => log(`a scope that the server asked for was not noted: ${messageOf(error)}`));
}

/** Offline, so a revocation shows only after weir has met it. */
export function signInState(endpoint: HttpEndpoint): "signed_in" | "expired" | "none" {
  const signIn = readableSignIn(endpoint);
  if (!signIn) return "none";
  return signIn.refreshToken || (signIn.access && stillWorks(signIn.access)) ? "signed_in" : "expired";
}
