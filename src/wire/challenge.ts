// The SDK's parser misses a challenge that is not the first, and finds `scope=` inside another parameter's quotes.

/** A word by itself begins a challenge, and one with a value is a parameter of the latest (RFC 9110, section 11). */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** The parameters of the first Bearer challenge in a `WWW-Authenticate` header, by their names in lower case. */
export function bearerChallenge(header: string): Map<string, string> {
  const parameters = new Map<string, string>();
  let isBearer = false;
  for (const [, word, quoted, bare] of header.matchAll(PART)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined && parameters.size > 0) break;
    if (value === undefined) isBearer = word.toLowerCase() === "bearer";
    else if (isBearer) parameters.getOrInsert(word.toLowerCase(), value);
  }
  return parameters;
}
