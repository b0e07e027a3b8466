import assert from "node:assert/strict";
import { exchange } from "../../workers/exchange.ts";
import { risingProgress } from "../../workers/tasks.ts";
import { supervised } from "../support/scripted_gateway.ts";
import { realServer } from "../support/servers.ts";
import { textOf, World } from "../support/world.ts";

Deno.test("server-everything's research task runs, with its progress and its question", async () => {
  await using world = new World();
  const { call } = await supervised(world, realServer("everything"), { allowed: ["simulate-research-query"] });
  const [steps, questions] = [[], []];
  const result = await call("simulate-research-query", { topic: "python", ambiguous: true }, {
    progress: (params) => steps.push(params),
    canAnswer: () => true,
    ask({ params }) {
      questions.push(params);
      return Promise.resolve({ action: "accept", content: { interpretation: "snake" } });
    },
  });
  assert.match(textOf(result), /Research Report: python \(snake\)/);
  assert.match(questions[0].message, /^The server "app" asks: The research query/);
  assert.deepEqual([result._meta, questions[0]._meta, questions.length], [undefined, undefined, 1]);
  assert(steps.length > 1 && steps.every(({ progress }, index) => progress === index), JSON.stringify(steps));
});

const DONE = { content: [] };
const task = (status: string, more = {}) => ({ taskId: "t", status, pollInterval: 1, ...more });
const CREATED = { modern: { resultType: "task", ...task("working") }, legacy: { task: task("working") } };

/** Runs a call against a relay that gives these results in turn. A function among them is called instead. */
async function run(era: string, results: unknown[], abort = new AbortController()) {
  const sent = [];
  const request = (method, params, { signal }) => {
    if (signal.aborted) return Promise.reject(new Error("cancelled"));
    sent.push(method === "tasks/update" ? params.inputResponses : method);
    const next = results.shift();
    return Promise.try(() => ({ result: typeof next === "function" ? next() : next }));
  };
  const options = {
    signal: abort.signal,
    onTaskProgress() {},
    mayGoOn: () => Promise.resolve(),
    ask: () => Promise.resolve({ action: "accept" }),
  };
  return { outcome: await exchange({ era, request }, "tools/call", {}, options).catch(String), sent: sent.slice(1) };
}

Deno.test("a modern task is polled, and each of its questions is answered once", async () => {
  const asking = task("input_required", { inputRequests: { a: { method: "elicitation/create" } } });
  const { outcome, sent } = await run("modern", [
    CREATED.modern,
    asking,
    {},
    asking,
    task("completed", { result: DONE }),
  ]);
  assert.deepEqual(outcome.result, DONE);
  assert.deepEqual(sent, ["tasks/get", { a: { action: "accept" } }, "tasks/get", "tasks/get"]);
});

Deno.test("a task that fails or is cancelled at its server ends the call with that", async () => {
  const error = { code: -32603, message: "broke" };
  assert.deepEqual((await run("modern", [CREATED.modern, task("failed", { error })])).outcome.error, error);
  const failed = await run("legacy", [CREATED.legacy, task("failed", { statusMessage: "broke" }), undefined]);
  assert.equal(textOf(failed.outcome.result), "The task failed: broke");
  for (const era of ["legacy", "modern"]) {
    assert.equal((await run(era, [CREATED[era], task("cancelled")])).outcome.result.isError, true);
  }
});

Deno.test("cancelling a call cancels its task, in both designs", async () => {
  for (const era of ["legacy", "modern"]) {
    const abort = new AbortController();
    const { sent } = await run(era, [CREATED[era], () => (abort.abort(), task("working"))], abort);
    assert.deepEqual(sent, ["tasks/get", "tasks/cancel"]);
  }
});

Deno.test("a task's progress rises, wherever it comes from", () => {
  const steps = [];
  [{}, {}, { progress: 1, total: 9 }, { progress: 5, total: 9 }, {}].forEach(
    risingProgress((step) => steps.push(step)),
  );
  assert.deepEqual(steps, [{ progress: 0 }, { progress: 1 }, { progress: 2 }, { progress: 5, total: 9 }, {
    progress: 6,
  }]);
});

Deno.test("a task survives a failed poll, and ends at its ttl", async () => {
  const dropped = () => assert.fail("dropped");
  assert.deepEqual(
    (await run("modern", [CREATED.modern, dropped, task("completed", { result: DONE })])).outcome.result,
    DONE,
  );
  const { outcome, sent } = await run("modern", [CREATED.modern, task("working", { ttlMs: 1 })]);
  assert.deepEqual([outcome, sent.at(-1)], ["Error: its task has outlived its ttl", "tasks/cancel"]);
});
