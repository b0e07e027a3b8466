import assert from "node:assert/strict";
import { SqliteStore } from "../../src/store/sqlite/sqlite_store.ts";
import { Vault } from "../../src/store/vault.ts";
import { World } from "../support/world.ts";

Deno.test("a secret is stored encrypted, and opens only in its own place and under its own key", async () => {
  await using world = new World();
  await using store = new SqliteStore({ path: world.path("weir.db") });
  const under = (address: string) => new Vault(store.records, { provider: "literal", address });
  const vault = under("k".repeat(32));
  await vault.put("s", "ada", "her-token");
  const stored = await store.records.get("s", "ada");
  assert.doesNotMatch(stored + atob(stored.split(".")[2]), /her-token/);
  await store.records.put("s", "bob", stored);
  assert.deepEqual([await vault.get("s", "bob"), await under("x".repeat(32)).get("s", "ada")], [undefined, undefined]);
  await assert.rejects(under("short").get("s", "ada"), /too short/);
  assert.deepEqual([await vault.take("s", "ada"), await vault.get("s", "ada")], ["her-token", undefined]);
});
