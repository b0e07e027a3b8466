import assert from "node:assert/strict";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { compactSchema, compactTool } from "../../src/catalog/compact.ts";
import { ROOT } from "../support/servers.ts";
import { stdioGuardfile, World } from "../support/world.ts";

const NAMES = ["a", "b/c", "d e", "é~"];
const refTo = (name: string) => ({ $ref: `#/$defs/${encodeURI(name.replaceAll("~", "~0").replaceAll("/", "~1"))}` });

Deno.test("a compact schema accepts what it did", async () => {
  const leaf = fc.constantFrom(
    { type: "number" },
    { type: "string" },
    ...NAMES.map((name) => ({ properties: { x: refTo(name) } })),
  );
  const value =
    fc.letrec((tie) => ({ value: fc.oneof(fc.constantFrom(1, "s"), fc.record({ x: tie("value") })) })).value;
  let dropped = 0;
  await fc.assert(
    fc.property(leaf, fc.tuple(...NAMES.map(() => leaf)), value, (root, definitions, value) => {
      const schema = { ...root, $defs: Object.fromEntries(NAMES.map((name, index) => [name, definitions[index]])) };
      const compact = compactSchema(schema);
      dropped += NAMES.length - Object.keys(compact.$defs ?? {}).length;
      const accepts = (each: object) =>
        new Validator(JSON.parse(JSON.stringify(each)), "2020-12").validate(value).valid;
      assert.equal(accepts(compact), accepts(schema));
    }),
    { seed: 20261226, numRuns: 300 },
  );
  assert(dropped > 0);
});

Deno.test("a definition that is reached by an anchor, an id, a part of it or a discriminator stays", () => {
  const kept = { anchored: { $anchor: "x" }, named: { $id: "urn:x" }, part: { items: {} }, mapped: {} };
  const root = {
    items: { $ref: "#/definitions/part/items" },
    discriminator: { mapping: { m: "#/definitions/mapped" } },
  };
  const unused = { loop: { $ref: "#/definitions/loop" } };
  assert.deepEqual(compactSchema({ ...root, definitions: { ...kept, ...unused } }), { ...root, definitions: kept });
});

Deno.test("compact lists the Notion server in under a third of its size, and leaves its lock alone", async () => {
  await using world = new World();
  const lock = Deno.readTextFileSync(join(ROOT, "guardfiles", "notion.mcp.lock"));
  const { tools } = JSON.parse(lock);
  world.configure({ n: stdioGuardfile(["never-started"], tools.map(({ name }) => name)) }, {
    rules: "catalog compact=#true",
  });
  world.write("n.mcp.lock", lock);
  const listed = (await (await world.serve()).client.listTools()).tools;
  assert(JSON.stringify(listed).length < JSON.stringify(tools).length / 3);
  assert.deepEqual(
    listed.find(({ name }) => name === `n__${tools[0].name}`).inputSchema,
    compactTool(tools[0]).inputSchema,
  );
  assert.equal(world.read("n.mcp.lock"), lock);
});
