import type { Caller } from "../../upstream/caller.ts";
import type { Answer } from "../../wire/jsonrpc.ts";
import type { Access } from "../access.ts";
import { toolError } from "../answers.ts";
import type { Invocation } from "../call.ts";
import { ownFailure, runCall } from "../pipeline.ts";
import { searchToolOf, unwrap } from "./unwrap.ts";

/** Any call of a session that searches. One by a tool's own name works as it does in any other session. */
export async function callWithSearch(access: Access, given: Invocation, caller: Caller): Promise<Answer> {
  const { tier2 } = access;
  const outer = searchToolOf(tier2, given);
  const asked = outer === "call" || outer === "call_read" ? unwrap(tier2, given, outer) : given;
  if (typeof asked === "string") return toolError(asked);
  if (searchToolOf(tier2, asked) !== "find_tools") return await runCall(access, asked, caller);
  const { runFindTools } = await import("./find_tools.ts");
  return await runFindTools(access, asked).catch((error) => ownFailure(asked, error));
}
