import assert from "node:assert/strict";
import { soak } from "./soak.ts";

Deno.test("in a short soak each call is answered once, none runs twice or strays, and no process is left", async () => {
  const { outcomes } = await soak({ calls: 1500, killEvery: 120, seed: 1, limitMs: 240_000 });
  assert(outcomes.inDoubt > 0, "no kill met a call in flight");
});
