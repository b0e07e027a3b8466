import assert from "node:assert/strict";
import { browserTests } from "../support/page.ts";
import { eventually, textOf, World } from "../support/world.ts";
import { shows, withFiles } from "./setups.ts";

const { test, open } = browserTests();

test("an approval releases a held call, and a denial refuses one", async () => {
  await using world = new World();
  const url = await withFiles(world, { rules: `rule "ask" effect="approve" hold="55s" { tools "files__write_file" }` });
  const page = await open(world, `${url}#/approvals`);
  await page.getByText("Nothing is waiting").waitFor();
  const weir = await world.serve();
  const write = (name: string) =>
    weir.call("files__write_file", {
      path: world.path("src", name),
      content: "hi",
      _weir_justification: `For ${name}.`,
    });
  const card = (name: string) => page.locator(".request", { hasText: `For ${name}.` });

  const yes = write("yes.txt");
  await card("yes.txt").waitFor();
  const no = write("no.txt");
  await card("no.txt").waitFor();
  await eventually(async () => await page.title() === "(2) weir");
  assert.equal(world.exists("src/yes.txt"), false);

  const offset = () => card("no.txt").evaluate((element) => element.offsetTop);
  const before = await offset();
  await card("yes.txt").getByRole("button", { name: "Approve" }).click();
  assert.equal((await yes).isError, undefined);
  assert.equal(world.read("src/yes.txt"), "hi");
  await shows(page, "#pending-count", "1");
  await card("yes.txt").getByText("Approved").waitFor();
  assert.equal(await offset(), before, "no other request moves under the pointer");

  await card("no.txt").getByRole("button", { name: "Deny" }).press("Enter");
  assert.match(textOf(await no), /a person denied this call/);
  assert.equal(world.exists("src/no.txt"), false);
});
