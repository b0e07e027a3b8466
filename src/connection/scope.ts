import type { HttpEndpoint } from "../guardfile/types.ts";
import { bearerChallenge } from "../wire/challenge.ts";
import { type ConnectionContext, UpstreamError } from "./link.ts";

/** The scopes go into a command for the user to paste, so they may hold nothing that a shell reads. */
const SAFE_SCOPES = /^[\w:./@+=,* -]{1,500}$/;

/** Throws for a 403 whose challenge says `insufficient_scope`, which promises that nothing ran. */
export async function requireScope(
  challenge: string,
  endpoint: HttpEndpoint,
  context: ConnectionContext,
  app = "APP",
): Promise<void> {
  const parameters = bearerChallenge(challenge);
  if (parameters.get("error") !== "insufficient_scope") return;
  const scope = parameters.get("scope") ?? "";
  const named = SAFE_SCOPES.test(scope) ? `"${scope}"` : undefined;
  if (named && endpoint.signIn) await context.needsScope?.(scope);
  const advice = endpoint.signIn
    ? `have the user run weir login ${app} --scope ${named ?? "SCOPE"}`
    : endpoint.oauth2Clients.length > 0
    ? "add it to the scopes of the guardfile's oauth2-client"
    : "give the guardfile a token that has it";
  const need = named ? `the scope ${named}` : "a further scope, which it does not name";
  throw new UpstreamError(`it needs ${need} (HTTP 403, insufficient_scope); ${advice}`, { status: 403, unseen: true });
}
