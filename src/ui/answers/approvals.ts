// What the API gives the Approvals tab.
import type { ShownOutcome } from "./audit.ts";

export interface ShownApproval {
  ref: string;
  user: string;
  tool: string;
  rule: string;
  justification: string | null;
  expiresAt: number;
  /** Each by itself, so that a long one cannot push another out of sight. */
  args: { name: string; value?: string }[];
}

export interface ShownCall {
  /** The short ones first. `text` is a string's own content if `isText`, and otherwise JSON. */
  args: { name: string; isText: boolean; text: string }[];
  justification: string | null;
}

export interface ShownRequest {
  ref: string;
  user: string;
  session: string | null;
  tool: string;
  rule: string;
  message: string | null;
  state: "pending" | "approved" | "denied" | "used" | "expired";
  requestedAt: number;
  expiresAt: number;
  /** Null unless a call is waiting for the decision. */
  heldUntil: number | null;
  decision: { at: number; where: string; by: string | null; reason: string | null } | null;
  standing: { state: "active" | "expired" | "revoked"; until: number; when: string | null; uses: number } | null;
  /** The durations for a standing approval, unless the rule forbids one. */
  offer?: { suggested: string; most: string };
  /** The earlier calls whose labels made a rule ask. */
  because: readonly { label: string; seq: number; tool: string; at: number }[];
  /** Who decides it, unless the viewer may. */
  decidedBy?: string;
  outcome?: ShownOutcome;
  call?: ShownCall;
}

export interface Requests {
  /** Those that the page shows already, then the others that can still be decided or revoked. */
  requests: ShownRequest[];
  /** The latest of the rest, newest first. */
  ended: ShownRequest[];
}
