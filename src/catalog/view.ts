import { hashOf } from "../base/hash.ts";
import type { CatalogOptions } from "../config/types.ts";
import type { Tool } from "../contract/tool.ts";
import { indexRules, type RuleFinder } from "../policy/match.ts";
import type { Rule, Subject } from "../policy/types.ts";
import type { Entry } from "./entry.ts";
import type { Tier1 } from "./tier1.ts";
import { buildOverlay, type Overlay } from "./tier2.ts";

export function subjectKey({ user, roles, type, agency, attestation }: Subject): string {
  return JSON.stringify([user, roles.toSorted(), type, agency, attestation]);
}

/** A Tier 1 under the rules that apply to some subject. Subjects to whom the same rules apply can share it. */
export class Selection {
  readonly findRules: RuleFinder;
  readonly overlay: Overlay;
  /** The whole list, in byte order of name. */
  readonly tools: readonly Tool[];
  #pages = new Map<number, string>();
  #text: string | undefined;
  #hash: Promise<string> | undefined;

  constructor(readonly tier1: Tier1, rules: readonly Rule[], readonly options: CatalogOptions) {
    this.findRules = indexRules(rules);
    const { hidden, swaps } = this.overlay = buildOverlay(tier1, this.findRules, options);
    const tools: Tool[] = this.tools = [];
    for (const { name, definition } of tier1.bound.values()) {
      if (definition && !hidden.has(name)) tools.push(swaps.get(name) ?? definition);
    }
  }

  get text(): string {
    return this.#text ??= JSON.stringify(this.tools);
  }

  /** The JSON text of the page that begins at `start`. Sessions and the digest share it. */
  pageText(start: number): string {
    const write = (): string => JSON.stringify(this.tools.slice(start, start + this.options.pageSize));
    // A cursor can name any offset, and must not be able to fill memory.
    return start % this.options.pageSize === 0 ? this.#pages.getOrInsertComputed(start, write) : write();
  }

  /** By the runtime's own SHA-256, which is ten times as fast on a long list, and takes a page while the next is written. */
  hash(): Promise<string> {
    const { tools, options: { pageSize } } = this;
    const hashPage = async (page: number): Promise<string> =>
      new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(this.pageText(page * pageSize))))
        .toHex();
    return this.#hash ??= Promise.all(
      Array.from({ length: Math.ceil(tools.length / pageSize) }, (_, page) => hashPage(page)),
    ).then(String);
  }
}

/** The catalog as one subject has it. */
export class View {
  readonly tier1: Tier1;
  readonly findRules: RuleFinder;
  readonly overlay: Overlay;
  readonly options: CatalogOptions;

  constructor(readonly subject: Subject, private readonly selection: Selection) {
    ({ tier1: this.tier1, findRules: this.findRules, overlay: this.overlay, options: this.options } = selection);
  }

  /** The tool behind a wire name, unless it is nonexistent, unbound or hidden. */
  resolve(name: string): Entry | undefined {
    return this.overlay.hidden.has(name) ? undefined : this.tier1.bound.get(name);
  }

  /** The whole list, in byte order of name. */
  list(): readonly Tool[] {
    return this.selection.tools;
  }

  pageText(start: number): string {
    return this.selection.pageText(start);
  }

  listsSameAs(other: View): boolean {
    return this.selection === other.selection || this.selection.text === other.selection.text;
  }

  /** Covers the subject and the content of the whole list. */
  async digest(): Promise<string> {
    return hashOf(subjectKey(this.subject) + await this.selection.hash()).slice(0, 32);
  }
}
