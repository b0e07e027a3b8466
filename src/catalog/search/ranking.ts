// Ranks tools for a query, offline and with no model.
import { type Postings, postingsOf, type Searchable } from "./ranking_postings.ts";
import { readQuery, type SearchQuery } from "./ranking_query.ts";

export type { Searchable };

export interface SearchOptions {
  /** Only this app's tools. Default: those of every app. */
  app?: string;
  limit: number;
}

/** What a synonym counts for beside the word that was asked for, and what a word that only starts with it does. */
const SYNONYM_WEIGHT = 0.8;
const PREFIX_WEIGHT = 0.5;
/** What two words add for standing together, on top of what each counts alone. */
const PAIR_WEIGHT = 0.3;
/** A query that says all of a tool's name means that tool, rather than one whose name says more. */
const WHOLE_NAME_BONUS = 0.5;
/** A shorter term starts too many unrelated words. */
const SHORTEST_PREFIX = 4;

/** The terms that can stand for one word or pair of the query. Only a tool's best one counts. */
type Alternatives = { postings: Postings; weight: number }[];

export class SearchIndex {
  readonly #postings: Map<string, Postings>;
  /** The words, by how they start. */
  readonly #byPrefix: Map<string, string[]>;
  readonly #byName = new Map<string, number[]>();

  constructor(private readonly tools: readonly Searchable[]) {
    this.#postings = postingsOf(tools);
    const words = this.#postings.keys().filter((term) => !term.includes(" "));
    this.#byPrefix = Map.groupBy(words, (term) => term.slice(0, SHORTEST_PREFIX));
    for (const key of ["name", "tool"] as const) {
      tools.forEach((each, tool) => this.#byName.getOrInsert(each[key].toLowerCase(), []).push(tool));
    }
  }

  /** The names on the wire, best first. A tool that matches nothing is left out, and ties keep the order of the list. */
  search(query: string, { app, limit }: SearchOptions): string[] {
    const isWanted = (tool: number): boolean => app === undefined || this.tools[tool].app === app;
    const name = query.trim();
    const exactness = (tool: number): number => [this.tools[tool].tool, this.tools[tool].name].lastIndexOf(name);
    const named = (this.#byName.get(name.toLowerCase()) ?? []).filter(isWanted).sort((a, b) =>
      exactness(b) - exactness(a)
    );
    const ranked = highest(this.#scores(this.#alternativesIn(readQuery(query))), limit, isWanted);
    return [...new Set([...named, ...ranked])].slice(0, limit).map((tool) => this.tools[tool].name);
  }

  #alternativesIn({ words, pairs }: SearchQuery): Alternatives[] {
    const found = (terms: readonly string[]): Postings[] => terms.flatMap((term) => this.#postings.get(term) ?? []);
    const ofWords = words.map(({ term, synonyms }): Alternatives => {
      const own = this.#postings.get(term);
      // Names run words together, and people type the start of a word.
      const longer = this.#byPrefix.get(term.slice(0, SHORTEST_PREFIX))?.filter((each) =>
        each !== term && each.startsWith(term)
      );
      // A rare synonym says no more than the word that was asked for.
      const weighed = (terms: readonly string[], weight: number): Alternatives =>
        found(terms).map((postings) => ({
          postings,
          weight: weight * Math.min(1, (own ?? postings).rarity / postings.rarity),
        }));
      const related = [...weighed(synonyms, SYNONYM_WEIGHT), ...weighed(longer ?? [], PREFIX_WEIGHT)];
      return own ? [{ postings: own, weight: 1 }, ...related] : related;
    });
    return [...ofWords, ...found(pairs).map((postings) => [{ postings, weight: PAIR_WEIGHT }])];
  }

  #scores(parts: Alternatives[]): Float32Array {
    const [totals, ofPart, ofName] = [0, 1, 2].map(() => new Float32Array(this.tools.length));
    const counted = new Set<Postings>();
    for (const alternatives of parts) {
      ofPart.fill(0);
      for (const { postings, weight } of alternatives) {
        const { tools, scores, nameShares } = postings;
        const isNew = !counted.has(postings);
        counted.add(postings);
        for (let at = 0; at < tools.length; at++) {
          const gain = Math.max(0, scores[at] * weight - ofPart[tools[at]]);
          ofPart[tools[at]] += gain;
          totals[tools[at]] += gain;
          if (isNew) ofName[tools[at]] += nameShares[at];
        }
      }
    }
    for (let tool = 0; tool < totals.length; tool++) totals[tool] *= 1 + WHOLE_NAME_BONUS * ofName[tool];
    return totals;
  }
}

/** The places of the `count` highest scores above zero, highest first. */
function highest(scores: Float32Array, count: number, isWanted: (place: number) => boolean): number[] {
  const best: number[] = [];
  for (let place = 0, least = 0; place < scores.length; place++) {
    if (scores[place] <= least || !isWanted(place)) continue;
    best.splice(best.findLastIndex((each) => scores[each] >= scores[place]) + 1, 0, place);
    if (best.length > count) best.pop();
    if (best.length === count) least = scores[best[count - 1]];
  }
  return best;
}

export function buildIndex(tools: readonly Searchable[]): SearchIndex {
  return new SearchIndex(tools);
}
