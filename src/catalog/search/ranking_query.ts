// What a query asks for: its own terms, and at a lower weight the other words that tools use for the same.
import { pairsOf, termsOf } from "./ranking_terms.ts";

/** The verbs and nouns of any API, for which authors pick freely among a few words. */
const SYNONYMS = [
  "get fetch retrieve read obtain",
  "list enumerate",
  "search find query lookup",
  "create make generate add new",
  "write save store",
  "update edit modify change",
  "delete remove drop erase",
  "run execute",
  "show display view",
  "send post",
  "convert transform export",
  "move rename",
  "stop cancel close",
  "folder directory",
  "image picture photo",
  "chart graph plot diagram",
  "website webpage url link",
  "email mail",
  "repository repo",
  "database db sql",
  "document doc",
  "information info details",
  "configuration config settings",
].map((words) => termsOf(words));

const RELATED = new Map(
  SYNONYMS.flatMap((group) => group.map((term) => [term, group.filter((each) => each !== term)])),
);

/** A query may be a whole task, but not a book. */
const LONGEST_QUERY = 2000;

const URL_TEXT = /\bhttps?:\/\/(?:www\.)?([^\s/]+)\S*/gi;
const PATH_TEXT = /(?<![\w/])(?:[~.]{0,2}\/|[A-Za-z]:\\)[\w.\\/-]+/g;

/** An address or a path in a query is an argument. Only its kind, with its site or its ending, says which tool fits. */
function withoutArguments(query: string): string {
  return query.replace(URL_TEXT, (_, host: string) => ` url ${host.replace(/\.\w+(:\d+)?$/, "")} `)
    .replace(PATH_TEXT, (path) => ` ${/\w\.(\w+)\.?$/.exec(path)?.[1].concat(" file") ?? "directory"} `);
}

export interface SearchQuery {
  words: { term: string; synonyms: readonly string[] }[];
  pairs: string[];
}

export function readQuery(text: string): SearchQuery {
  const inOrder = termsOf(withoutArguments(text.slice(0, LONGEST_QUERY)));
  const terms = new Set(inOrder);
  return {
    words: [...terms].map((term) => ({ term, synonyms: RELATED.get(term)?.filter((each) => !terms.has(each)) ?? [] })),
    pairs: [...new Set(pairsOf(inOrder))],
  };
}
