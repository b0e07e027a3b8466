// The values of a registry entry, which may hold `{placeholders}`.
import * as z from "zod/mini";

const PLACEHOLDER = /\{([^{}]*)\}/g;

export const Text = z.nullish(z.string());
export const Flag = z.nullish(z.boolean());
const Variable = z.object({ value: Text, default: Text, isSecret: Flag });
export const Variables = z.nullish(z.record(z.string(), Variable));
export const Input = z.extend(Variable, { isRequired: Flag, variables: Variables });

export interface Filled {
  text: string;
  /** The first placeholder that is left, with its braces. */
  unfilled?: string;
}

/** A placeholder takes the entry's own value or default, and is never a source of the user's. */
export function fillIn(template: string, variables: z.infer<typeof Variables>): Filled {
  const text = template.replace(PLACEHOLDER, (whole, name: string) => {
    const { value, default: usual, isSecret } = variables?.[name] ?? {};
    // The default of a secret is no more than an example.
    return value || !isSecret && usual || whole;
  });
  return { text, unfilled: text.match(PLACEHOLDER)?.[0] };
}

/** Someone else's word in a command that the user may paste into a shell, or `fallback` if it is not plainly safe. */
export function pastable(word: string | null | undefined, fallback: string): string {
  return word && /^[\w@][\w@./:=-]{0,199}$/.test(word) ? word : fallback;
}
