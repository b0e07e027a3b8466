// A call's arguments for a person to review: the short ones first, and text as text.
import { escapeUnseen, visibleLines } from "../base/text.ts";
import { isObject, parseJson } from "../wire/json.ts";

/** A longer string is shown as text, and so is one with a line break. */
const SHORT_CHARS = 200;

export interface ShownArgument {
  /** Its name, or for text within a list or an object its path, such as `edits[0].newText`. */
  name: string;
  /** Whether `text` is a string's own content. Otherwise it is JSON. */
  isText: boolean;
  /** With invisible characters spelt out. */
  text: string;
}

function isText(value: unknown): value is string {
  return typeof value === "string" && (value.length > SHORT_CHARS || value.includes("\n"));
}

function holdsText(value: unknown): boolean {
  return isText(value) || ((Array.isArray(value) || isObject(value)) && Object.values(value).some(holdsText));
}

/** A key that could pass for a path is quoted, so that no argument can pose as another. */
function pathTo(parent: string, key: string): string {
  if (!/^[\w-]+$/.test(key)) return `${parent}[${escapeUnseen(JSON.stringify(key))}]`;
  return parent ? `${parent}.${key}` : key;
}

/** Tabs and Windows line ends are on every line of many files, so they get one sign each. */
function readable(text: string): string {
  const withoutSigns = text.replaceAll("␍", "\\u{240d}").replaceAll("⇥", "\\u{21e5}");
  return visibleLines(withoutSigns.replaceAll("\r\n", "␍\n").replaceAll("\t", "⇥   "));
}

function shown(name: string, value: unknown): ShownArgument[] {
  if (isText(value)) return [{ name, isText: true, text: readable(value) }];
  if (!holdsText(value)) return [{ name, isText: false, text: escapeUnseen(JSON.stringify(value, null, 2)) }];
  if (Array.isArray(value)) return value.flatMap((item, index) => shown(`${name}[${index}]`, item));
  return Object.entries(value as object).flatMap(([key, member]) => shown(pathTo(name, key), member));
}

/** `args` is the JSON text of an object. Nothing is left out or cut short. */
export function shownArguments(args: string): ShownArgument[] {
  const rank = ({ isText, text }: ShownArgument): number => isText ? 2 : text.length > SHORT_CHARS ? 1 : 0;
  return Object.entries(parseJson(args) as object).flatMap(([key, value]) => shown(pathTo("", key), value))
    .sort((a, b) => rank(a) - rank(b));
}
