import { DatabaseSync } from "node:sqlite";
import { browserTests } from "../support/page.ts";
import { tool } from "../support/scripted.ts";
import { eventually, World } from "../support/world.ts";
import { shows, withScript } from "./setups.ts";

const { test, open } = browserTests();

test("the audit log is live, can be filtered and paged, and tells of a broken chain", async () => {
  await using world = new World();
  const { url } = await withScript(world, [tool("find")]);
  const page = await open(world, `${url}#/audit`);
  await shows(page, "#chain", /Chain intact.*1 row verified/);
  const weir = await world.serve();
  await weir.call("notes__purge").catch(() => {});
  await Promise.all(Array.from({ length: 110 }, () => weir.call("notes__find")));
  const rows = (count: number) => eventually(async () => await page.locator("summary").count() === count);

  await shows(page, "summary", "#112");
  await rows(100);
  await page.getByRole("button", { name: "Show older rows" }).click();
  await rows(112);
  await page.getByLabel("Tool", { exact: true }).fill("purge");
  await rows(1);
  await shows(page, "summary", /unknown.*notes__purge/);
  await page.getByLabel("Decision").selectOption("allowed");
  await page.getByText("No rows").waitFor();

  const db = new DatabaseSync(world.path("state", "weir.db"), { timeout: 10_000 });
  db.exec("UPDATE audit SET decision = 'allowed' WHERE seq = 2");
  db.close();
  await page.getByRole("button", { name: "Verify again" }).click();
  await shows(page, "#chain", /Chain broken.*Row 2/);
});
