import { delay } from "../src/base/async.ts";
import { MAX_NESTING } from "../src/base/limits.ts";
import type { Secrets } from "../src/guardfile/secrets.ts";
import { type InputRequest, inputWanted, isComplete, neutralResult } from "../src/wire/eras.ts";
import { isObject, type JsonObject, nestsDeeperThan, objectOrEmpty } from "../src/wire/json.ts";
import { type Answer, success } from "../src/wire/jsonrpc.ts";
import { afterSending, UpstreamError } from "../src/connection/link.ts";
import type { Relay, RequestOptions } from "../src/connection/relay.ts";

const MAX_ROUNDS = 100;
/** For an upstream that asks for nothing but to be called back. */
const CALL_BACK_MS = 250;

export interface CallOptions extends RequestOptions {
  /** Taken out of errors, where upstreams echo them. A successful result is never altered. */
  secrets: Secrets;
  ask(request: InputRequest): Promise<JsonObject>;
}

/** Makes one call. A modern upstream that wants input first gets it in further rounds, which it asked for itself. */
export async function callTool(relay: Relay, call: JsonObject, options: CallOptions): Promise<Answer> {
  for (let round = 0, params = call; round < MAX_ROUNDS; round++) {
    const { result, error } = await relay.request(
      "tools/call",
      params,
      round > 0 ? { ...options, gate: undefined } : options,
    ).catch((error) => {
      throw round > 0 ? afterSending(error) : error;
    });
    if (isObject(error)) return { error: JSON.stringify(options.secrets.redactJson(error)) };
    if (!isObject(result)) throw new UpstreamError("its answer is not an MCP result");
    if (isComplete(relay.era, result)) {
      return success(neutralResult(result.isError ? options.secrets.redactJson(result) : result));
    }
    const wanted = inputWanted(result);
    if (!wanted) throw new UpstreamError("its answer has a resultType that weir does not know");
    if (nestsDeeperThan(wanted, MAX_NESTING)) throw new UpstreamError("its question is nested too deeply");
    const answers: [string, JsonObject][] = [];
    for (const [key, request] of Object.entries(wanted.requests)) {
      const { method, params } = objectOrEmpty(request);
      if (method !== "elicitation/create" && method !== "roots/list") {
        throw new UpstreamError("it asked for sampling or another input that weir does not relay");
      }
      answers.push([key, await options.ask({ method, params: objectOrEmpty(params) })]);
    }
    if (answers.length === 0) await delay(CALL_BACK_MS);
    const inputResponses = answers.length > 0 ? Object.fromEntries(answers) : undefined;
    params = { ...call, inputResponses, requestState: wanted.requestState };
  }
  throw new UpstreamError(`it asked for input more than ${MAX_ROUNDS} times`);
}
