import { join } from "node:path";
import { ROOT } from "../support/servers.ts";

const names = [...Deno.readDirSync(join(ROOT, "docs"))].map(({ name }) => `docs/${name}`).filter((name) =>
  name.endsWith(".md")
);

/** The text of each page of the manual, by its path from the project's root. */
export const PAGES = new Map(
  ["README.md", ...names.sort()].map((
    name,
  ) => [name, Deno.readTextFileSync(join(ROOT, name)).replaceAll("\r\n", "\n")]),
);

const BLOCK = /^ *```(\w*)\n(.*?)^ *```$/gms;

export function blocksIn(page: string, ...languages: string[]) {
  return [...page.matchAll(BLOCK)].filter(([, language]) => languages.includes(language)).map(([, , text]) => text);
}

export const proseOf = (page: string) => page.replace(BLOCK, "");
