import { MIB } from "../base/limits.ts";
import type { Output } from "../base/output.ts";

/** The way back to the client for one request. */
export interface Channel {
  /** While the client has left too much unread, the limit that it has passed, in bytes. */
  readonly congestion: number | undefined;
  /** Aborts once what is sent can no longer reach the client, where that can happen to one request alone. */
  readonly lost?: AbortSignal;
  /** Sends a message that belongs to the request. */
  send(text: string): void;
  /** Ends the request, with its response unless it was cancelled. `status` is for a transport that has one. */
  finish(response?: Output, status?: number): void;
}

export function congestionText(limit: number): string {
  return `the client has left the limit of ${limit / MIB} MiB unread`;
}
