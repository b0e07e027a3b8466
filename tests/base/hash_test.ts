import assert from "node:assert/strict";
import { HASHES_BEFORE_NATIVE, hashOf } from "../../src/base/hash.ts";

Deno.test("a text has the same hash before and after the change to node:crypto", () => {
  const texts = ["", "\0", "é한😀", "\ufeffa", "\ud800", "a\udfffb", "\udfff\ud800", "é".repeat(100_000)];
  const early = texts.map(hashOf);
  for (let count = 0; count < HASHES_BEFORE_NATIVE; count++) hashOf("");
  assert.deepEqual(texts.map(hashOf), early);
  assert.equal(hashOf("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
});
