import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseKdl } from "../../src/kdl/document.ts";
import { KdlEdit } from "../../src/kdl/edit.ts";

const shapeOf = (nodes = []) =>
  nodes.map((node) => [node.getName(), node.entries.map((entry) => entry.getValue()), shapeOf(node.children?.nodes)]);
const read = (text: string) => shapeOf(parseKdl(text, "f").document.nodes);

Deno.test("removing nodes or arguments leaves all others and every comment, however the file is laid out", async () => {
  const gap = fc.constantFrom(" ", "\t ", " /* gap */ ", " \\\n  ");
  const end = fc.constantFrom(
    "\n",
    "\n\n  ",
    "; ",
    ";\n",
    " // note\n",
    " /* note */\n",
    " /* note */; ",
    ` /-"old"\n`,
  );
  const block = fc.constantFrom("", " {}", ` { c "1"; }`, ` {\n  c "😀"\n}`);
  const node = fc.record({ gap, end, block, action: fc.constantFrom("keep", "remove", 0, 1) });
  const file = fc.record({
    nodes: fc.array(node),
    eol: fc.constantFrom("\n", "\r\n"),
    head: fc.constantFrom("", "v true\n"),
  });
  await fc.assert(
    fc.property(file, ({ nodes, eol, head }) => {
      const lines = nodes.map(({ gap, end, block }, index) =>
        `n${index}${gap}"a"${gap}"b"${block}${block && end.includes("/-") ? "\n" : end}`
      );
      const text = (head + lines.join("")).replaceAll("\n", eol);
      const [edit, expected] = [new KdlEdit(text, "f"), read(text)];
      for (const [index, { action }] of nodes.entries()) {
        const at = index + (head ? 1 : 0);
        if (action === "remove") edit.removeNode(edit.nodes[at]), expected[at] = undefined;
        else if (action !== "keep") edit.removeEntry(edit.nodes[at].entries[action]), expected[at][1].splice(action, 1);
      }
      assert.deepEqual(read(edit.text), expected.filter(Boolean));
      assert.equal(edit.text.split("note").length, text.split("note").length);
    }),
    { seed: 12, numRuns: 500 },
  );
});

Deno.test("a space after the opening quotes of a multi-line string is named as the cause", () => {
  assert.throws(() => parseKdl(`a #true """ \n  b\n  """`, "f"), /remove the spaces/);
});
