import assert from "node:assert/strict";
import { RequestBodies } from "../../src/front/http/bodies.ts";
import { FakeClock, settle } from "../support/fake_clock.ts";

function reader() {
  const clock = new FakeClock();
  const bodies = new RequestBodies(clock, { totalBytes: 100, stepMs: 1000, stepBytes: 10, deadlineMs: 3000 });
  function start(size = 0) {
    let feed;
    const body = new ReadableStream({ start: (controller) => void (feed = controller) });
    const upload = {
      /** The text, or the status of the refusal. */
      outcome: undefined,
      add: (
        bytes: number | number[],
      ) => (feed.enqueue(Buffer.from(bytes.length ? bytes : "x".repeat(bytes))), settle()),
      end: () => (feed.close(), settle()),
      fail: () => (feed.error(new Error("reset")), settle()),
    };
    bodies.read({ body, headers: new Headers() }).then((outcome) => upload.outcome = outcome.status ?? outcome);
    return upload.add(size).then(() => upload);
  }
  return { clock, start };
}

Deno.test("a body may come in any pieces", async () => {
  const upload = await reader().start(1);
  for (const byte of Buffer.from("é😀")) await upload.add([byte]);
  await upload.end();
  assert.equal(upload.outcome, "xé😀");
});

Deno.test("a body that stops or drips is refused at the next step, and a steady one at the deadline", async () => {
  const { clock, start } = reader();
  const uploads = [await start(0), await start(10), await start(10)];
  const [, dripping, steady] = uploads;
  const outcomes = async () => (await clock.advance(1000), uploads.map(({ outcome }) => outcome));
  assert.deepEqual(await outcomes(), [408, undefined, undefined]);
  await Promise.all([dripping.add(9), steady.add(10)]);
  assert.deepEqual(await outcomes(), [408, 408, undefined]);
  await steady.add(10);
  assert.deepEqual(await outcomes(), [408, 408, 408]);
});

Deno.test("past the budget the largest body gives way, and one that has ended in any way holds nothing", async () => {
  const { start } = reader();
  const uploads = [await start(40), await start(60), await start(5)];
  await uploads[2].end();
  await uploads[0].fail();
  assert.deepEqual(uploads.map(({ outcome }) => outcome), [400, 503, "xxxxx"]);
  const whole = await start(100);
  await whole.end();
  assert.equal(whole.outcome.length, 100);
});
