import { log } from "../base/log.ts";
import { interrupted } from "../base/shutdown.ts";
import { Access } from "../gateway/access.ts";
import type { Coordinator } from "../gateway/coordinator.ts";
import type { Principal } from "../gateway/principal.ts";
import type { Address } from "./http/address.ts";
import type { Authenticator } from "./http/http.ts";
import { serveStdio } from "./stdio/stdio.ts";

export type Front = { principal: Principal } | { address: Address; authenticate: Authenticator };

/** Serves until a signal comes or, on stdio, the client goes: under a launcher such as npx no signal may arrive. */
export async function serveUntilEnded(gateway: Coordinator, front: Front): Promise<void> {
  const signalled = interrupted();
  if ("principal" in front) return await Promise.race([serveStdio(new Access(gateway, front.principal)), signalled]);
  const { serveHttp } = await import("./http/http.ts");
  using listener = serveHttp(gateway, front.address, front.authenticate);
  log(`listening on ${listener.origin}/mcp`);
  await signalled;
}
