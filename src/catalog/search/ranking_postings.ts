// For each term, the tools that have it: BM25 over weighted fields.
import { type JsonObject, objectOrEmpty } from "../../wire/json.ts";
import { pairsOf, termsOf } from "./ranking_terms.ts";

export interface Searchable {
  /** The name on the wire. */
  name: string;
  app: string | null;
  /** The upstream's own name for it. */
  tool: string;
  definition: JsonObject;
}

/** Three lists of one length. */
export interface Postings {
  /** Places in the list of tools. */
  tools: number[];
  /** What the term adds to that tool's score. */
  scores: number[];
  /** How much of that tool's name the term is, from 0 to 1. */
  nameShares: number[];
  rarity: number;
}

/** BM25's usual constants: how soon repeats of a term stop counting, and how much a long text is discounted. */
const SATURATION = 1.2;
const LENGTH_DISCOUNT = 0.75;
/** Bounds the time to index, whatever a server lists. */
const LONGEST_FIELD = 4000;

function textOf(values: unknown[]): string {
  return values.filter((value) => typeof value === "string").join(" ").slice(0, LONGEST_FIELD);
}

/** A description opens with what the tool does, and goes on to how it is used. */
function summaryOf({ description, title, annotations }: JsonObject): string {
  const [first] = textOf([description]).trim().split(/(?<=[.!?])\s|[。\n]/, 1);
  return textOf([title ?? objectOrEmpty(annotations).title, first]);
}

function argumentsOf({ inputSchema }: JsonObject): string {
  return textOf(
    Object.entries(objectOrEmpty(objectOrEmpty(inputSchema).properties))
      .flatMap(([name, schema]) => [name, objectOrEmpty(schema).description, objectOrEmpty(schema).enum].flat()),
  );
}

/** The shorter a field, the more its author meant by each word. The name comes first. */
const FIELDS: { weight: number; hasPhrases?: true; text(tool: Searchable): string }[] = [
  { weight: 3, hasPhrases: true, text: ({ tool }) => textOf([tool]) },
  { weight: 2, text: ({ app }) => app ?? "" },
  { weight: 1, hasPhrases: true, text: ({ definition }) => summaryOf(definition) },
  { weight: 1, text: ({ definition }) => textOf([definition.description]) },
  { weight: 0.3, text: ({ definition }) => argumentsOf(definition) },
];

export function postingsOf(tools: readonly Searchable[]): Map<string, Postings> {
  const words = new Map<string, string[]>();
  const fields = tools.map((tool) => FIELDS.map(({ text }) => termsOf(text(tool), words)));
  const meanLengths = FIELDS.map((_, field) =>
    fields.reduce((sum, each) => sum + each[field].length, 0) / tools.length
  );
  const byTerm = new Map<string, Postings>();

  function count(term: string, tool: number, weight: number, nameShare: number): void {
    const postings = byTerm.getOrInsertComputed(term, () => ({ tools: [], scores: [], nameShares: [], rarity: 0 }));
    const isNew = postings.tools.at(-1) !== tool;
    const at = isNew ? postings.tools.push(tool) - 1 : postings.tools.length - 1;
    postings.scores[at] = (isNew ? 0 : postings.scores[at]) + weight;
    postings.nameShares[at] = (isNew ? 0 : postings.nameShares[at]) + nameShare;
  }

  fields.forEach((ofTool, tool) =>
    ofTool.forEach((terms, field) => {
      const weight = FIELDS[field].weight / (1 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * terms.length / meanLengths[field]);
      for (const term of terms) count(term, tool, weight, field === 0 ? 1 / terms.length : 0);
      if (FIELDS[field].hasPhrases) { for (const pair of pairsOf(terms)) count(pair, tool, weight, 0); }
    })
  );
  for (const postings of byTerm.values()) {
    const { length } = postings.tools;
    postings.rarity = Math.log(1 + (tools.length - length + 0.5) / (length + 0.5));
    postings.scores = postings.scores.map((weight) => postings.rarity * weight / (SATURATION + weight));
  }
  return byTerm;
}
