// What a server offers beside tools, as a guardfile allows it.
import type { Listing } from "../contract/listing.ts";
import type { Extras } from "../guardfile/emit.ts";

/** The words of `--with`. */
export const EXTRA_KINDS = ["prompts", "resources", "instructions"] as const;
export type ExtraKind = typeof EXTRA_KINDS[number];

/**
 * A glob for each scheme in use, since a tool's result may link to a resource that no list holds. A wider glob would
 * also claim the resources of other apps. Views are left out, because they are locked with their tools.
 */
export function resourceGlobs({ resources = [], templates = [], capabilities }: Listing): string[] {
  const uris = [...resources.map(({ uri }) => uri), ...templates.map(({ uriTemplate }) => uriTemplate)];
  const globs = new Set(uris.map((uri) => `${/^[a-z][a-z\d+.-]*:(\/\/)?/i.exec(uri)?.[0] ?? ""}*`));
  if (globs.has("*") || (globs.size === 0 && capabilities.resources)) return ["*"];
  return [...globs].filter((glob) => glob !== "ui://*").sort();
}

/** The lines that allow all that a server offers of these kinds. */
export function extrasOffered(listing: Listing, kinds: readonly ExtraKind[] = EXTRA_KINDS): Extras {
  const prompts = new Set(listing.prompts?.map(({ name }) => name).filter((name) => name && name.isWellFormed()));
  return {
    prompts: kinds.includes("prompts") ? [...prompts].sort() : [],
    resources: kinds.includes("resources") ? resourceGlobs(listing) : [],
    forwardInstructions: kinds.includes("instructions") && Boolean(listing.instructions),
  };
}

export function allowsExtras({ prompts, resources, forwardInstructions }: Extras): boolean {
  return Boolean(prompts?.length || resources?.length || forwardInstructions);
}
