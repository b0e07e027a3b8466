// A gateway file and the files that it includes are read as one. No file overrides another: a repeated name is an error.
import { dirname, resolve } from "node:path";
import { resolveFrom } from "../base/folders.ts";
import { realPathOf } from "../base/paths.ts";
import { quote } from "../base/text.ts";
import { openFile } from "../kdl/file_kind.ts";
import { type Children, readNodes } from "../kdl/reader.ts";

/** Gives a file's text, or undefined when there is no such file. */
export type FileReader = (path: string) => string | undefined;

export interface GatewayFile {
  /** Absolute. */
  path: string;
  top: Children;
}

const TOP = {
  once: ["catalog", "store", "http", "identity", "webhook"],
  many: ["include", "app", "role", "session", "rule", "test"],
};

/** Each file once, and after those that it includes. */
export function openWithIncludes(text: string, file: string, read: FileReader): GatewayFile[] {
  const opened = new Map<string, GatewayFile>();

  function open(text: string, name: string, above: string[]): void {
    const path = resolve(name);
    const chain = [...above, realPathOf(path)];
    const top = openFile(readNodes(text, name), name, "gateway file", TOP);
    for (const node of top.all("include")) {
      const field = node.only(`include "team.kdl"`);
      const included = resolveFrom(dirname(path), field.word());
      const real = realPathOf(included);
      if (chain.includes(real)) field.fail(`${quote(field.word())} would include itself; remove this line`);
      if (opened.has(real)) continue;
      const text = read(included) ?? field.fail(`there is no file ${included}; restore it, or remove this line`);
      // A file is empty for a moment while it is rewritten, and its rules must not lapse meanwhile.
      if (text.trim() === "") field.fail(`${included} is empty; restore it, or remove this line`);
      open(text, included, chain);
    }
    opened.set(chain.at(-1)!, { path, top });
  }

  open(text, file, []);
  return [...opened.values()];
}
