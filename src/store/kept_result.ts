// The start of a result, for `keep-results`. A server may repeat what it was given, and the log holds none of that.
import { cutToBytes } from "../base/text.ts";
import { MASK, Mask } from "../guardfile/secrets.ts";

/** Tokens that only a worker knows are told by their form: after a scheme, or as a JWT. */
const TOKEN = /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{12,}|\beyJ[\w-]{8,}\.[\w.-]*/g;

/** `json` may be cut short, but should run on past `bytes`, so that a secret which straddles the cut is masked whole. */
export function keptResult(json: string, bytes: number, given: readonly string[]): string {
  const mask = new Mask();
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  // A result's text often holds JSON itself, in which a value is then escaped twice or more.
  for (const value of given) for (const form of [escaped(escaped(value)), value]) mask.add(form);
  return cutToBytes(mask.redact(json).replace(TOKEN, MASK), bytes);
}
