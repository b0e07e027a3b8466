// A server may repeat what it was given in its definitions, which go into the lock and to the model.
import { canonicalContract } from "../contract/canonical.ts";
import type { Mask, Secrets } from "../guardfile/secrets.ts";
import { isObject, type JsonObject } from "../wire/json.ts";

const PROSE = ["description", "title", "$comment"];
const SAMPLES = ["default", "examples"];
/** Under these a schema holds the very values that it accepts. */
const ACCEPTED = ["enum", "const"];

/** Masks the text under `fields`, at any depth. */
function maskFields(value: unknown, mask: Mask, fields: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => maskFields(item, mask, fields));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => {
      if (ACCEPTED.includes(key)) return [key, member];
      return [
        key,
        fields.includes(key) && !isObject(member) ? mask.redactJson(member) : maskFields(member, mask, fields),
      ];
    }),
  );
}

/** The first release masked every value everywhere. Where that did no harm, its lock still holds. */
function fitsEarlierLock(definition: JsonObject, mask: Mask, locked: JsonObject): boolean {
  const harmless = maskFields(definition.inputSchema, mask, [...PROSE, ...SAMPLES]);
  return !mask.occursIn([definition.name, harmless]) &&
    canonicalContract(mask.redactJson(definition)) === canonicalContract(locked);
}

/** A definition with its prose masked. Undefined if a key stands elsewhere, where a mask would change its meaning. */
export function maskDefinition<T extends JsonObject>(
  definition: T,
  secrets: Secrets,
  locked?: JsonObject | null,
): T | undefined {
  const { everything, keys } = secrets;
  if (!everything.occursIn(definition)) return definition;
  if (locked && fitsEarlierLock(definition, everything, locked)) return everything.redactJson(definition);
  const masked = maskFields(definition, secrets, PROSE) as T;
  return keys.occursIn(masked) ? undefined : masked;
}
