// Deno reads stdin and writes stdout on a helper thread, and waking that twice is a sixth of a call's time. A socket
// needs no such thread, but node:net is slow to load, so weir changes over only once the calls have begun.
import type { Socket } from "node:net";
import { statIfPresent } from "../../base/files.ts";
import { type ByteSink, QueuedWriter } from "../../base/queued_writer.ts";
import { Spool } from "../spool.ts";

const READ_BYTES = 256 * 1024;

/** `receive` gives a promise to pause the reading until then. The chunk is its own no longer than that. */
export type ChunkReceiver = (chunk: Uint8Array) => Promise<void> | undefined;

function isPipe(fd: number): boolean {
  const info = statIfPresent(`/proc/self/fd/${fd}`);
  return Boolean(info?.isFifo || info?.isSocket);
}

function sinkOf(socket: Socket): ByteSink {
  // Each write hears of its own failure.
  socket.on("error", () => {});
  return {
    write: (bytes) =>
      new Promise((resolve, reject) => socket.write(bytes, (error) => error ? reject(error) : resolve(bytes.length))),
  };
}

function readSocket(socket: Socket, receive: ChunkReceiver): Promise<void> {
  return new Promise((resolve) => {
    let pause: Promise<void> | undefined;
    socket.on("end", () => resolve(pause)).on("error", () => resolve()).on("data", (chunk: Uint8Array) => {
      pause = receive(chunk)?.then(() => void socket.resume());
      if (pause) socket.pause();
    });
  });
}

/** This process's stdin and stdout. */
export class OwnPipes {
  readonly stdout: QueuedWriter;
  #sink: ByteSink = Deno.stdout;
  #calls = 0;
  #Socket: typeof Socket | undefined;

  constructor(onBroken: () => void) {
    this.stdout = new QueuedWriter({ write: (bytes) => this.#sink.write(bytes) }, onBroken, new Spool());
  }

  /** The second prepares the change to sockets, on Linux and where both ends are pipes. The first has a server to start. */
  countCall(): void {
    if (++this.#calls === 2 && isPipe(0) && isPipe(1)) import("node:net").then(({ Socket }) => this.#Socket = Socket);
  }

  /** Resolves at the end of the input. */
  async read(receive: ChunkReceiver): Promise<void> {
    const buffer = new Uint8Array(READ_BYTES);
    // A socket makes its pipe non-blocking, which would fail a write that Deno has under way.
    while (!this.#Socket || this.stdout.backlog > 0) {
      const size = await Deno.stdin.read(buffer).catch(() => null);
      if (size === null) return;
      const pause = receive(buffer.subarray(0, size));
      if (pause) await pause;
    }
    this.#sink = sinkOf(new this.#Socket({ fd: 1, readable: false, writable: true }));
    await readSocket(new this.#Socket({ fd: 0, readable: true, writable: false }), receive);
  }
}
