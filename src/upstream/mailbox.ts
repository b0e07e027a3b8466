// The messages between a supervisor and its worker. Payloads travel as JSON text, which keeps every number whole.
// Those of one tick cross in one array, since waking the other thread costs more than the rest of a call.
import type { ConnectPlan, TokenName } from "../connection/plan.ts";
import type { DriftKind } from "../contract/drift.ts";
import type { Era } from "../wire/eras.ts";
import type { Answer } from "../wire/jsonrpc.ts";
import type { Failure } from "./request.ts";

export type { Failure };

export interface ExpectedMessage {
  type: "expected";
  revision: number;
  allowed: readonly string[];
  volatile: readonly string[];
  /** In the lock file's format. */
  lock: string;
  recheckMs: number;
  /** Bounds one listing. */
  listTimeoutMs: number;
}

export interface CallMessage {
  type: "call";
  id: number;
  tool: string;
  args: string | undefined;
  meta: string | undefined;
  wantsProgress: boolean;
  /** It has waited already, so it needs a `confirm` before it leaves. */
  isHeld?: boolean;
}

export type ToWorker =
  | { type: "connect"; plan: ConnectPlan }
  | ExpectedMessage
  | CallMessage
  /** List now, and answer with a {@link Listing}. */
  | { type: "inspect"; id: number }
  | { type: "cancel"; id: number }
  | { type: "roots-changed" }
  /** Answers a message that has a ticket. */
  | { type: "reply"; ticket: number; text?: string; problem?: string }
  | { type: "close" };

export type FromWorker =
  | { type: "spawned"; pid: number }
  /** The worker is done with this child, whose process tree should end. */
  | { type: "released"; ticket: number; pid: number }
  | { type: "connected"; era: Era }
  /** `live` comes along while an allowed tool has no lock entry. */
  | { type: "checked"; revision: number; drift: Map<string, DriftKind>; live?: string }
  /** The request is waiting, and will not leave without a `confirm`. */
  | { type: "held"; id: number }
  /** A reply with any text lets the request leave. */
  | { type: "confirm"; ticket: number; id: number }
  | { type: "answer"; id: number; answer: Answer }
  | { type: "failed"; id: number; failure: Failure }
  | { type: "progress"; id: number; params: string }
  /** `id` is the call that it belongs to, where the transport tells. */
  | { type: "ask"; ticket: number; id?: number; request: string }
  | { type: "withdraw"; ticket: number }
  | { type: "notice"; id?: number; method: string; params: string }
  | { type: "token"; ticket: number; name: TokenName; rejected?: string }
  | { type: "log"; line: string }
  /** `sent` are the only open calls that the upstream can have seen. A worker that has crashed cannot tell. */
  | { type: "down"; cause: string; sent?: number[] }
  | { type: "closed" };
