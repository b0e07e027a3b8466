// A rough measure of what a definition costs a model to read. Each model has a tokenizer of its own.
import { byteLength } from "./text.ts";

const BYTES_PER_TOKEN = 4;

export function tokensIn(value: unknown): number {
  return Math.ceil(byteLength(JSON.stringify(value)) / BYTES_PER_TOKEN);
}

/** To two digits, which is all that the estimate is good for. */
export function aboutTokens(tokens: number): string {
  return `about ${tokens.toLocaleString("en-US", { maximumSignificantDigits: 2 })} tokens`;
}
