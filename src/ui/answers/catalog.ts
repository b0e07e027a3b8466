// What the API gives the Catalog tab.

/** As `weir catalog` gives it. */
export type ShownStatus =
  | "visible"
  | "approve_gated"
  | "denied_visible"
  | "hidden_policy"
  | "no_binding"
  | "drifted"
  | "unavailable"
  | "invalid";

export interface Lane {
  /** A resource's lane is about one glob of its guardfile. */
  kind: "tool" | "prompt" | "resource";
  name: string;
  /** As rules see it, where `name` had to be shortened. */
  fullName: string;
  tool: string;
  status: ShownStatus;
  reason: string;
  hint?: "read-only" | "mutating" | "silent";
  labels: readonly string[];
  /** The guardfile gives the hint, in place of the server. */
  hintIsOwn?: boolean;
  description?: string;
  /** It stands in the list only to say why it cannot be called. */
  withheld: boolean;
  /** The last column that holds it: 1 for candidates, 2 for Tier 1, 3 for the list. */
  reach: number;
  /** The argument that a gate adds to its schema. */
  addedArgument?: string;
  /** The rules that name it, whomever they apply to. */
  rules: { name: string; where: string }[];
  /** The line that would bind it, if no role of the session does. */
  binding?: string;
  /** Its status for each of the peers. */
  peers: ShownStatus[];
}

export interface LeftOut {
  fullName: string;
  tool: string;
  /** The command that allows it. */
  command: string;
}

export interface AppLanes {
  name: string;
  native: boolean;
  /** Why its files do not load now. Its lanes are then the last that did. */
  fault?: string;
  paused: boolean;
  /** How many more tools the upstream had at the last lock, which the guardfile leaves out. */
  unexposed: number;
  leftOut: LeftOut[];
  /** The tools. */
  lanes: Lane[];
  /** The prompts and resources. */
  others: Lane[];
}

export interface ShownSession {
  /** The name in ASCII, which comes back from the page unchanged. */
  id: string;
  name: string;
  subject: { user: string; type: string; agency: string; attestation: string };
  listed: number;
}

export interface SharedTier {
  roles: readonly string[];
  size: number;
  sessions: ShownSession[];
}

export interface CatalogData {
  policyFilter: { shown: boolean; inFile: boolean };
  tiers: SharedTier[];
  session: { id: string; name: string };
  /** What its client is sent. `size` is in words. */
  list: { searches: boolean; tools: number; size: string; advice?: string };
  peers: string[];
  apps: AppLanes[];
}
