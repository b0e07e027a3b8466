import assert from "node:assert/strict";
import { inProcess } from "../gateway/in_process.ts";
import { bank } from "../support/gated.ts";
import { textOf, World } from "../support/world.ts";

for (const [option, expected] of [[`per="user"`, [true, false, true]], ["", [true, false, false]]]) {
  Deno.test(`a rate limit ${option ? "per user is shared only by one user's sessions" : "is shared by all users"}`, async () => {
    await using world = new World();
    const sessions = ["ada", "ada", "bob"].map((user, index) => `session "s${index}" user="${user}" { roles "all" }`);
    bank(world, { beside: `rate-limit "1/1h" ${option}`, sessions: sessions.join("\n") });
    const { ask } = await inProcess(world);
    const answers = [];
    for (const session of ["s0", "s1", "s2"]) {
      answers.push(await ask({ kind: "tool", name: "bank__pay", args: {} }, session));
    }
    assert.deepEqual(answers.map(({ isError }) => !isError), expected);
    assert.match(textOf(answers[1]), option ? /this user is at their/ : /its upstream is at its/);
  });
}
