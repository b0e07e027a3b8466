// What the API gives the Drift tab.

export interface ShownField {
  path: string;
  locked?: string;
  live?: string;
}

export interface ShownChange {
  /** A tool's name, or another item's kind and name. */
  tool: string;
  type: string;
  kind: string;
  cause: string;
  acceptable: boolean;
  fields: ShownField[];
}

export interface ShownReview {
  id: string;
  changes: ShownChange[];
  newTools: string[];
}

/** Its fields are those that are not shared. */
export interface ChangeSection extends ShownChange {
  section: "change";
  concerns: string[];
  sharedPaths: string[];
  /** Its place among the changes that are left. Undefined once it is accepted. */
  index?: number;
}

export type ReviewSection = ChangeSection | { section: "shared"; field: ShownField; names: string[]; concern?: string };

export interface AppDrift {
  name: string;
  fault?: string;
  /** Its server is started only when this app's own Check is pressed. */
  paused: boolean;
  /** What the last check by any weir process found drifted. */
  drifted: string[];
  /** How many allowed items have no lock entry yet. */
  unlocked: number;
  /** The ids of its reviews that can still be accepted. */
  reviews: string[];
  review?: {
    id: string;
    checkedAt: number;
    /** The files have changed since, so it cannot be accepted. */
    outdated: boolean;
    sections: ReviewSection[];
    newTools: string[];
    /** The kinds that the server failed to list. */
    unchecked: readonly string[];
  };
  /** What is drifted, and not in the review. */
  noted: string[];
  failure?: { action: "check" | "accept"; at: number; message: string };
  /** Only a new check can tell what there is to review. */
  needsCheck: boolean;
}
