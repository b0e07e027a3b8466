// What the page's tests share.
import assert from "node:assert/strict";
import { startUi } from "../support/page.ts";
import { Scripted } from "../support/scripted.ts";
import { realServer } from "../support/servers.ts";
import { stdioGuardfile, type World } from "../support/world.ts";

export const MARKUP =
  `<img src=x onerror="document.title='run'"><script>document.title='run'</script><b id="bold">bold</b>`;
export const SESSIONS = `
  session "desktop" { roles "all" }
  session "night shift" type="agent" { roles "all" }
  session "guest"`;
export const AGENTS_READ = `
  rule "agents-read" effect="deny" reason="Agents only read." { tools "*"; hint "mutating"; who { type "agent" } }`;

export async function withFiles(world: World, config: object) {
  world.write("src/a.txt", "a");
  const can = ["read_text_file", "write_file", "move_file"];
  world.configure({ files: stdioGuardfile(realServer("filesystem", world.path("src")), can) }, config);
  assert.equal((await world.weir("accept", "files", "--yes")).code, 0);
  return (await startUi(world)).url;
}

export async function withScript(world: World, tools: { name: string }[], config = {}) {
  const upstream = new Scripted(world, { tools });
  world.configure({ notes: upstream.guardfile(tools.map(({ name }) => name)) }, config);
  assert.equal((await world.weir("accept", "notes", "--yes")).code, 0);
  return { upstream, ...await startUi(world) };
}

export const totals = (page) => page.locator(".total").allTextContents();
export const thirdColumn = (page) => page.locator(".lane > .held:nth-child(3) .name").allTextContents();
export const focused = (page, selector: string) => page.locator(`${selector}:focus`).waitFor();
export const shows = (page, selector: string, hasText: string | RegExp) =>
  page.locator(selector, { hasText }).waitFor();
