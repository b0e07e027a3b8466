import { isObject, parseJson } from "../wire/json.ts";
import type { ValueSource } from "./types.ts";

export const MASK = "[redacted]";

/** A shorter value would mask ordinary words. */
const SHORTEST_SECRET = 6;
const REMEMBERED = 64;
const PLAIN_WORD = /^([A-Za-z][a-z]{0,15}|[A-Z]{1,16})$/;
const PLAIN_WORDS = /^[A-Za-z][a-z]{0,15}([_,. -]+[A-Za-z][a-z]{0,15})*$/;
const KEY_RUN = /(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}|[A-Za-z\d]{24}|:\/\/[^/@]*:[^/@]+@|^(Bearer|Basic) /;
const COUNTED_WORDS = new Set([
  "tokens",
  "keys",
  "max",
  "ms",
  "s",
  "sec",
  "secs",
  "seconds",
  "minutes",
  "hours",
  "days",
]);
const SETTING_WORDS = new Set(
  ("mode type kind method provider backend strategy scheme region encoding algorithm alg format version model scope " +
    "scopes field prefix name domain host port limit size length count budget ttl timeout expiry author")
    .split(" "),
);

/**
 * What a value given to a server is, from most to least secret. A `key` must never be stored or shown. A `setting` is
 * masked in text, but may stand in a name or a schema. A `word` is ordinary language, and is left alone.
 */
export type Secrecy = "key" | "setting" | "word";

export function namesASecret(name: string): boolean {
  return /token|key|secret|passw|credential|auth|cookie/i.test(name);
}

/** As `MAX_TOKENS=4096` and `AUTH_MODE=oauth2` are, which are about a secret or only sound like one. */
function isSetting(name: string, value: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase().split(/[^a-z\d]+/);
  if (/^\d{1,9}$/.test(value) && COUNTED_WORDS.has(words.at(-1)!)) return true;
  return /^[a-z\d][a-z\d._:/-]{0,23}$/.test(value) && SETTING_WORDS.has(words.at(-1)!);
}

export function secrecyOf(name: string, value: string): Secrecy {
  if (PLAIN_WORD.test(value)) return "word";
  const isPath = /^([/~]|[A-Za-z]:[\\/]).*[\\/]/.test(value) && !/[+=]/.test(value);
  if (isPath) return "setting";
  if (namesASecret(name) && !isSetting(name, value)) {
    return PLAIN_WORDS.test(value) && value.length < 16 ? "setting" : "key";
  }
  if (PLAIN_WORDS.test(value)) return namesASecret(name) ? "setting" : "word";
  return KEY_RUN.test(value) ? "key" : "setting";
}

/** Values, in every form in which a server may echo them. */
export class Mask {
  #known = new Set<string>();
  /** So that a value is masked whole when another is part of it. */
  #longestFirst: string[] = [];

  add(value: string): void {
    if (value.length < SHORTEST_SECRET || this.#known.has(value)) return;
    // An upstream may echo one line of a key, the token without its scheme, or an escaped form.
    const pieces = [...value.split(/\r?\n/), value.replace(/^(Bearer|Basic|Token) /i, "")];
    const inJson = JSON.stringify(value).slice(1, -1);
    const inAscii = inJson.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    const escaped = [inJson, inAscii, encodeURIComponent(value.toWellFormed())];
    for (const form of [value, ...escaped, ...pieces]) if (form.length >= SHORTEST_SECRET) this.#known.add(form);
    if (this.#known.size > REMEMBERED * 16) this.#known = new Set([...this.#known].slice(REMEMBERED));
    this.#longestFirst = [...this.#known].sort((a, b) => b.length - a.length);
  }

  redact(text: string): string {
    for (const secret of this.#longestFirst) text = text.replaceAll(secret, MASK);
    return text;
  }

  occursIn(value: unknown): boolean {
    if (this.#known.size === 0) return false;
    const text = JSON.stringify(value);
    return this.#longestFirst.some((secret) => text.includes(JSON.stringify(secret).slice(1, -1)));
  }

  /** Redacts the strings and keys in a JSON value. A value without secrets is returned as it is. */
  redactJson<T>(value: T): T {
    return this.occursIn(value) ? parseJson(JSON.stringify(value, (_, item) => this.#redactItem(item))) as T : value;
  }

  /** Replaces each number in a JSON value that is one of the values, as a numeric password may be. */
  redactNumbers<T>(value: T): T {
    // Few secrets could be a number, and looking for one means writing the whole value out.
    if (!this.#longestFirst.some((secret) => /^-?\d[\d.eE+-]*$/.test(secret)) || !this.occursIn(value)) return value;
    const isSecret = (item: unknown): boolean =>
      (typeof item === "number" || JSON.isRawJSON(item)) && this.#known.has(JSON.stringify(item));
    return parseJson(JSON.stringify(value, (_, item) => isSecret(item) ? MASK : item)) as T;
  }

  #redactItem(item: unknown): unknown {
    if (typeof item === "string") return this.redact(item);
    if (!isObject(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, member]) => [this.redact(key), member]));
  }
}

/** What one upstream was given. It masks keys and settings in whatever the upstream says about itself. */
export class Secrets extends Mask {
  readonly keys = new Mask();
  /** Plain words too, as locks of the first release have them masked. */
  readonly everything = new Mask();
  /** For the log, and for results under `mask-secrets`: also a password that is a plain word, and a literal key. */
  readonly inLog = new Mask();

  /** Notes the value given to a variable or header called `name`. A literal counts only under a telling name. */
  note(name: string, source: ValueSource, value: string): void {
    if (name !== "PATH" && (source.provider !== "literal" || namesASecret(name))) {
      this.add(value, secrecyOf(name, value));
      if (namesASecret(name)) this.inLog.add(value);
    } else if (name !== "PATH" && secrecyOf(name, value) === "key") this.inLog.add(value);
  }

  override add(value: string, secrecy: Secrecy = "key"): void {
    this.everything.add(value);
    if (secrecy === "word") return;
    super.add(value);
    this.inLog.add(value);
    if (secrecy === "key") this.keys.add(value);
  }
}
