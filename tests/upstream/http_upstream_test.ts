import assert from "node:assert/strict";
import { everythingOverHttp } from "../support/http_upstream.ts";
import { httpGuardfile, textOf, World } from "../support/world.ts";

for (const [mode, transport] of [["streamableHttp", "streamable-http"], ["sse", "sse"]] as const) {
  Deno.test(`a real ${transport} upstream is locked, listed and called`, async () => {
    await using world = new World();
    const { url } = await everythingOverHttp(world, mode);
    world.configure({ web: httpGuardfile(url, ["echo", "get-sum"], { inside: `transport ${transport}` }) });
    const weir = await world.serve();
    assert.deepEqual(await weir.names(), ["web__echo", "web__get-sum"], weir.stderr);
    assert.equal(textOf(await weir.call("web__echo", { message: "héllo" })), "Echo: héllo");
    assert.equal(weir.stderr, "");
  });
}

Deno.test("a real HTTP upstream that is restarted is reached again", async () => {
  await using world = new World();
  const first = await everythingOverHttp(world, "streamableHttp");
  world.configure({ web: httpGuardfile(first.url, ["echo"]) }, { options: `recheck="0s"` });
  const weir = await world.serve();
  await weir.call("web__echo", { message: "one" });
  await first.stop();
  await everythingOverHttp(world, "streamableHttp", first.port);
  assert.equal(textOf(await weir.call("web__echo", { message: "two" })), "Echo: two");
});
