import { batched, settlesWithin } from "../base/async.ts";
import { newClearance } from "./clearance.ts";
import type { ConnectPlan } from "../connection/plan.ts";
import type { FromWorker, ToWorker } from "./mailbox.ts";
import { permissionsFor } from "./permissions.ts";
import { endProcessTree } from "./process_tree.ts";

const WORKER = new URL(
  import.meta.url.endsWith(".ts") ? "../../workers/upstream.ts" : "./weir_worker.js",
  import.meta.url,
);
const CLOSE_WAIT_MS = 1500;

/** One life of one worker, with the processes that it starts. */
export class WorkerHandle {
  #worker: Worker;
  #children = new Set<number>();
  #endings: Promise<void>[] = [];
  #closed = Promise.withResolvers<void>();
  #stopping: Promise<void> | undefined;
  readonly clearance = newClearance();
  readonly post = batched<ToWorker>((messages) => this.#worker.postMessage(messages));

  constructor(plan: ConnectPlan, private readonly receive: (message: FromWorker) => void) {
    this.#worker = new Worker(WORKER, { type: "module", deno: { permissions: permissionsFor(plan) } });
    this.#worker.onmessage = ({ data }: MessageEvent<FromWorker[]>) => data.forEach((message) => this.#route(message));
    this.#worker.onerror = (event) => {
      // Otherwise an error in one worker ends the whole process.
      event.preventDefault();
      this.#closed.resolve();
      this.#route({ type: "down", cause: `its worker failed: ${event.message.split("\n")[0].slice(0, 200)}` });
    };
    this.post({ type: "connect", plan, clearance: this.clearance });
  }

  /** Resolves once the worker and all of its children's process trees are gone. */
  stop(): Promise<void> {
    return this.#stopping ??= this.#stop();
  }

  async #stop(): Promise<void> {
    this.#children.forEach((pid) => this.#end(pid));
    this.post({ type: "close" });
    await settlesWithin(this.#closed.promise, CLOSE_WAIT_MS);
    this.#worker.terminate();
    await Promise.allSettled(this.#endings);
  }

  #end(pid: number): void {
    if (this.#children.delete(pid)) this.#endings.push(endProcessTree(pid));
  }

  #route(message: FromWorker): void {
    if (message.type === "spawned") {
      this.#children.add(message.pid);
      if (this.#stopping) this.#end(message.pid);
    } else if (message.type === "released") this.#end(message.pid);
    else if (message.type === "closed") this.#closed.resolve();
    else if (!this.#stopping || message.type === "log") this.receive(message);
  }
}
