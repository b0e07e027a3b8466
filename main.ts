import { dropRuntimeSpans } from "./src/base/runtime_spans.ts";
import { trustSystemAuthorities } from "./src/base/trust.ts";
import { dispatch } from "./src/cli/dispatch.ts";

dropRuntimeSpans();
trustSystemAuthorities();
Deno.exit(await dispatch(Deno.args));
