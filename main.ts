import { trustSystemAuthorities } from "./src/base/trust.ts";
import { dispatch } from "./src/cli/dispatch.ts";

trustSystemAuthorities();
Deno.exit(await dispatch(Deno.args));
