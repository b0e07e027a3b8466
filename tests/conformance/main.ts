// deno task conformance
import { withInspector } from "./inspector.ts";
import { asClient, asServer } from "./suite.ts";

const PARTS = {
  "weir between a legacy client and a legacy upstream": () => asServer("legacy", "legacy"),
  "weir between a legacy client and a modern upstream": () => asServer("legacy", "modern"),
  "weir between a modern client and a legacy upstream": () => asServer("modern", "legacy"),
  "weir between a modern client and a modern upstream": () => asServer("modern", "modern"),
  "weir as a client": asClient,
  "the Inspector's CLI": withInspector,
};

for (const [title, run] of Object.entries(PARTS)) {
  console.log(title);
  for (const [name, fault] of await run()) {
    console.log(fault === undefined ? `  ok      ${name}` : `  FAILED  ${name}: ${fault}`);
    if (fault !== undefined) Deno.exitCode = 1;
  }
}
