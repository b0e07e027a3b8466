import assert from "node:assert/strict";
import * as fc from "fast-check";
import { InFlight } from "../../src/base/in_flight.ts";

Deno.test("InFlight holds what a Map would, also when entries are deleted while it is gone through", async () => {
  const step = fc.tuple(fc.constantFrom("set", "set", "delete", "sweep"), fc.nat(8), fc.nat());
  await fc.assert(
    fc.property(fc.array(step), (steps) => {
      const [own, usual] = [new InFlight(), new Map()].map((map) =>
        steps.map(([action, key, value]) => {
          const seen = [];
          if (action === "set") map.set(key, value);
          else if (action === "delete") seen.push(map.delete(key));
          else for (const entry of map) seen.push(entry, map.delete(key));
          return [seen, map.size, map.has(key), map.get(key), [...map.keys()], [...map.values()]];
        })
      );
      assert.deepEqual(own, usual);
    }),
    { seed: 17 },
  );
});
