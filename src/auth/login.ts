// A sign-in from a terminal, with the browser returning to a port on this machine.
import { openBrowser } from "../base/browser.ts";
import type { Endpoint, HttpEndpoint } from "../guardfile/types.ts";
import { Callback } from "./callback.ts";
import { type ClientOptions, finishFlow, startFlow } from "./flow.ts";
import { signInHolds } from "./refresh.ts";
import { readableSignIn, signInFileOf } from "./sign_in_file.ts";

export { signInState } from "./sign_in_file.ts";

export interface SignInOptions extends ClientOptions {
  /** Where the browser returns. Default: a free one. */
  port?: number;
  /** How long to wait for the person. Default: 5 minutes. */
  timeoutMs?: number;
}

function ownClientAdvice(takesMetadataDocument: boolean): string {
  const or = takesMetadataDocument ? ", or name a metadata document with --client-metadata" : "";
  return `register an OAuth app there yourself, and pass it to weir login with --client-id${or}`;
}

/** Signs the user in to `endpoint` and stores the tokens. An earlier sign-in stays until this one has succeeded. */
export async function signIn(
  endpoint: HttpEndpoint,
  tell: (line: string) => void,
  { port, timeoutMs = 300_000, ...client }: SignInOptions = {},
): Promise<void> {
  await using callback = new Callback(port);
  const { url: redirectUrl, state } = callback;
  const last = readableSignIn(endpoint);
  const { flow, address } = await startFlow(endpoint, { ...client, redirectUrl, state, last, ownClientAdvice });
  tell(`To sign in to ${new URL(endpoint.url).host}, open this address in a browser on this machine:`);
  tell(address);
  openBrowser(address);

  const granted = await finishFlow(endpoint, flow, await callback.answer(timeoutMs));
  const file = signInFileOf(endpoint);
  await file.holding(async () => await file.write(granted));
  callback.succeed();
}

/** For `--oauth`: opens the browser only if `endpoint` uses a sign-in and has none that still works. */
export async function ensureSignedIn(endpoint: Endpoint, tell: (line: string) => void): Promise<void> {
  if (endpoint.transport !== "stdio" && endpoint.signIn && !await signInHolds(signInFileOf(endpoint))) {
    await signIn(endpoint, tell);
  }
}
