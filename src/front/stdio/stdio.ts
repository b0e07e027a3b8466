import { delay, settlesWithin } from "../../base/async.ts";
import { MAX_MESSAGE_BYTES, MESSAGE_LIMIT, MIB } from "../../base/limits.ts";
import { log } from "../../base/log.ts";
import type { Access } from "../../gateway/access.ts";
import { guessId, INVALID_REQUEST, readMessage } from "../../wire/jsonrpc.ts";
import { LineSplitter } from "../../wire/lines.ts";
import { type Channel, isCongested } from "../channel.ts";
import { OwnPipes } from "./own_pipes.ts";
import { Peer } from "../peer.ts";

/** With this much unread, the client's next requests wait in its own pipe. */
const PAUSE_READING_AT = 8 * MIB;
/** A script may close its end right after its last request. Ending the upstreams has to fit in 5 s as well. */
const LAST_ANSWERS_MS = 2000;

/** Serves one client on stdin and stdout, until either is closed. */
export async function serveStdio(access: Access): Promise<void> {
  const gone = Promise.withResolvers<void>();
  const pipes = new OwnPipes(gone.resolve);
  const { stdout } = pipes;
  const channel: Channel = {
    get backlog(): number {
      return stdout.backlog;
    },
    send: (text) => stdout.write(`${text}\n`),
    finish: (response) => response && channel.send(response),
  };
  const peer = new Peer(access, (text) => isCongested(channel) || channel.send(text));
  const lines = new LineSplitter(MAX_MESSAGE_BYTES, {
    line: (text) => {
      const message = readMessage(text);
      peer.receive(message, channel);
      if (message.kind === "request" && message.method === "tools/call") pipes.expectCalls();
    },
    overflow: (head, tail) => {
      const problem = `is past ${MESSAGE_LIMIT}`;
      peer.receive({ kind: "malformed", id: guessId(head, tail), code: INVALID_REQUEST, problem }, channel);
    },
  });

  async function read(): Promise<void> {
    await pipes.read((chunk) => {
      lines.push(chunk);
      return stdout.backlog > PAUSE_READING_AT ? stdout.drained() : undefined;
    });
    lines.flush();
    const deadline = Date.now() + LAST_ANSWERS_MS;
    while (peer.busy && Date.now() < deadline) await delay(10);
    if (peer.busy) log("the client's input has ended, so its open calls are cancelled; they may have taken effect");
    await settlesWithin(stdout.drained(), Math.max(100, deadline - Date.now()));
  }

  await Promise.race([read(), gone.promise]);
  peer.close();
}
