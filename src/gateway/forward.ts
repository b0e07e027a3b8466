// The end of the call path.
import { driftReason } from "../catalog/inventory.ts";
import { contractHash } from "../contract/canonical.ts";
import { type Call, type CallContext, type Outcome, refused } from "./call.ts";
import { runOwnTool } from "./native/tools.ts";
import { driftRefusal } from "./stages/contract.ts";

export async function forward(call: Call, context: CallContext): Promise<Outcome> {
  const { entry, asked, args, catalog } = call;
  const { access: { gateway, principal }, caller } = context;
  if (entry.source !== "upstream") return { kind: "answered", answer: await runOwnTool(call, context) };

  using upstream = await gateway.pool.acquire(entry.app, principal);
  const isStillAllowed = (): Promise<boolean> => context.isStillAllowed(call);
  if (catalog !== context.access.catalog && !await isStillAllowed()) return { kind: "again" };
  const isAbsent = !asked.args && Object.keys(args).length === 0;
  const { answer, failure } = await upstream.send({
    kind: "tool",
    name: entry.tool,
    args: isAbsent ? undefined : args,
    contract: contractHash(entry.contract),
    isStillAllowed,
  }, caller);
  if (answer) return { kind: "answered", answer };
  if (failure.superseded) return { kind: "again" };
  const files = gateway.apps.get(entry.app)?.files;
  if (!failure.drift || !files) return { kind: "failed", entry, failure };
  return refused(call, driftRefusal(asked.name, driftReason(failure.drift, files, catalog.layout)));
}
