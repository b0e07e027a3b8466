import { log } from "../base/log.ts";
import { interrupted } from "../base/shutdown.ts";
import type { Coordinator } from "../gateway/coordinator.ts";
import type { Address } from "./http/address.ts";
import type { Authenticator } from "./http/http.ts";
import { serveStdio } from "./stdio/stdio.ts";

export type Front = { session: string } | { address: Address; authenticate: Authenticator };

/** Serves until a signal comes or, on stdio, the client goes: under a launcher such as npx no signal may arrive. */
export async function serveUntilEnded(gateway: Coordinator, front: Front): Promise<void> {
  const signalled = interrupted();
  if ("session" in front) return await Promise.race([serveStdio(gateway, front.session), signalled]);
  const { serveHttp } = await import("./http/http.ts");
  using listener = serveHttp(gateway, front.address, front.authenticate);
  log(`listening on ${listener.origin}/mcp`);
  await signalled;
}
