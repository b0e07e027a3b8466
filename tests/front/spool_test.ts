import assert from "node:assert/strict";
import * as fc from "fast-check";
import { SLICE_BYTES } from "../../src/base/queued_writer.ts";
import { Spool } from "../../src/front/spool.ts";
import { World } from "../support/world.ts";

const text = fc.tuple(fc.constantFrom("a", "b", "é", "😀"), fc.constantFrom(1, 1000, SLICE_BYTES, SLICE_BYTES + 1))
  .map(([letter, count]) => letter.repeat(count));
/** A text to push, or a slice to take. */
const steps = fc.array(fc.option(text, { freq: 2 }), { maxLength: 12 });

function check(folder: string, free: number, script: (string | null)[]) {
  const budget = { free };
  const spool = new Spool({ budget, folder });
  const taken: Uint8Array[] = [];
  let leastFree = free;
  for (const step of script) {
    if (step === null) taken.push(spool.shift() ?? new Uint8Array());
    else spool.push(step);
    leastFree = Math.min(leastFree, budget.free);
  }
  for (let slice; (slice = spool.shift());) taken.push(slice);
  assert(Buffer.concat(taken).toString() === script.join(""), "the text differs");
  assert(taken.every(({ length }) => length <= SLICE_BYTES));
  assert.deepEqual([spool.size, budget.free], [0, free]);
  return free - leastFree;
}

Deno.test("a spool gives back what it was given, in order, within its budget, and leaves no file", async () => {
  await using world = new World();
  await fc.assert(
    fc.property(fc.constantFrom(0, 2 * SLICE_BYTES), steps, (free, script) => {
      // A character that is counted once may come to two bytes when it is encoded.
      assert(check(world.dir, free, script) <= 2 * (free + SLICE_BYTES));
    }),
    { seed: 1, numRuns: 60 },
  );
  assert.deepEqual([...Deno.readDirSync(world.dir)], []);
});

Deno.test("a spool that can have no file loses nothing", async () => {
  await using world = new World();
  const large = "x".repeat(2 * SLICE_BYTES);
  assert(check(world.path("missing"), 0, ["first", large, null, large, "last"]) > large.length);
});
