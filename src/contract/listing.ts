import type { JsonObject } from "../wire/json.ts";
import {
  type Item,
  type ItemType,
  nameOf,
  type Prompt,
  type Resource,
  type ResourceTemplate,
  type View,
} from "./kinds.ts";
import type { Tool } from "./tool.ts";

/** What an upstream offers now. A list that is undefined was not asked for, or could not be had. */
export interface Listing {
  tools: Tool[];
  capabilities: JsonObject;
  instructions?: string;
  prompts?: Prompt[];
  templates?: ResourceTemplate[];
  views?: View[];
  /** These come and go by nature, and are never locked. */
  resources?: Resource[];
  /** Left out because a key stands in the name or the schema. The names are masked. */
  keptOut?: Item[];
  /** What a server with no lock yet offers to a client that shows no views, if it tells the two apart. */
  withoutViews?: Listing;
}

/** The definitions of one kind by name, of which a faulty server may give several. */
export function definitionsIn(listing: Listing, type: ItemType): Map<string, JsonObject[]> | undefined {
  const lists: Record<ItemType, JsonObject[] | undefined> = {
    tool: listing.tools,
    prompt: listing.prompts,
    template: listing.templates,
    view: listing.views,
    instructions: listing.instructions ? [{ text: listing.instructions }] : [],
  };
  return lists[type] && Map.groupBy(lists[type], (definition) => nameOf(type, definition));
}
