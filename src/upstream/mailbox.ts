// The messages between a supervisor and its worker. Payloads travel as JSON text, which keeps every number whole.
// Those of one tick cross in one array, since waking the other thread costs more than the rest of a call.
import type { ConnectPlan, TokenName } from "../connection/plan.ts";
import type { DriftKind } from "../contract/drift.ts";
import type { Era } from "../wire/eras.ts";
import type { Answer } from "../wire/jsonrpc.ts";
import type { Clearance } from "./clearance.ts";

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
  /** Its audit row is still being committed, so it needs its {@link Clearance}. */
  isAhead?: boolean;
}

export type ToWorker =
  | { type: "connect"; plan: ConnectPlan; clearance: Clearance }
  | ExpectedMessage
  | CallMessage
  /** List now, and answer with a {@link Listing}. */
  | { type: "inspect"; id: number }
  | { type: "cancel"; id: number }
  | { type: "roots-changed" }
  /** Answers an `ask` or a `token`. */
  | { type: "reply"; ticket: number; text?: string; problem?: string }
  | { type: "close" };

/** Why a request has no answer from the upstream. */
export interface Failure {
  cause: string;
  /** False only when the upstream cannot have seen the call. */
  mayHaveRun: boolean;
  drift?: DriftKind;
}

export type FromWorker =
  | { type: "spawned"; pid: number }
  /** The worker is done with this child, whose process tree should end. */
  | { type: "released"; pid: number }
  | { type: "connected"; era: Era }
  /** `live` comes along while an allowed tool has no lock entry. */
  | { type: "checked"; revision: number; drift: Map<string, DriftKind>; live?: string }
  /** A call that came ahead was not cleared in time, and the worker has forgotten it. */
  | { type: "uncleared"; id: number }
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
