// Telling a setting from a secret by its looks. What is in doubt counts as a secret.
import { namesASecret, Secrets } from "../guardfile/secrets.ts";
import type { Endpoint } from "../guardfile/types.ts";
import { mapSources, packageWordOf } from "./endpoints.ts";
import { spellsOutSecret } from "./masking.ts";

const PATH_START = /^([/~.]|[A-Za-z]:[\\/])/;
const PACKAGE = /^(@[a-z0-9-]+\/)?[a-z][a-z0-9.-]*(@[\w.^~-]{1,16})?$/;
/** A Python package at a version, or an image by its digest. */
const PINNED_PACKAGE = /^[\w./-]+((\[[\w,-]+\])?==[\w.!+-]{1,32}|(:[\w.-]+)?@sha256:[\da-f]{64})$/;

function hasKeyLikeRun(text: string): boolean {
  return text.split(/[^A-Za-z0-9_+-]/).some((run) => run.length >= 12 && /\d/.test(run) || /[A-Za-z]{24}/.test(run));
}

function looksHarmless(value: string): boolean {
  if (value.includes("://")) return !/[@?#;]/.test(value) && !hasKeyLikeRun(value);
  if (PATH_START.test(value)) return !value.includes("\n");
  return (PACKAGE.test(value) || /^[\w.,:*/ -]*$/.test(value)) && !/\b(bearer|basic) /i.test(value) &&
    !hasKeyLikeRun(value);
}

export function isSecret(name: string, value: string): boolean {
  return value.trim() !== "" &&
    (namesASecret(name) || /pass|pwd|(^|[_-])(pat|pin|dsn)$/i.test(name) || !looksHarmless(value));
}

function secretArguments(args: string[], launched: string | undefined): string[] {
  return args.flatMap((arg, index) => {
    if (arg === launched && PINNED_PACKAGE.test(arg.replace(/^--from=/, ""))) return [];
    const [, label, value] = /^([\w.-]+)(?:=|:(?![/\\]))(.*)$/s.exec(arg) ?? [];
    const flag = /^-[^=]*$/.test(args[index - 1] ?? "") && !arg.startsWith("-") ? args[index - 1] : "";
    if (isSecret(flag, "-")) return [arg];
    if (label) return isSecret(label, value) ? [value] : [];
    return isSecret("", arg) && !(arg === launched && PACKAGE.test(arg)) ? [arg] : [];
  });
}

/** What may be a secret in an endpoint's command line or URL, where a guardfile can only hold it as it is. */
function inlineSecrets(endpoint: Endpoint): string[] {
  if (endpoint.transport === "stdio") {
    // A reference that is filled in at each start is no secret itself.
    const isFilledIn = (arg: string): boolean => endpoint.arguments?.some(({ name }) => name === arg) ?? false;
    const args = endpoint.args.map((arg) =>
      isFilledIn(arg) ? arg.replace(/\$?\{(?:[\w:.-]+?)(?::-([^}]*))?\}|\$\w+/g, "$1") : arg
    );
    return secretArguments(args, packageWordOf(endpoint)).filter(Boolean);
  }
  const { pathname, search, searchParams } = new URL(endpoint.url);
  return [...pathname.split("/").filter(hasKeyLikeRun), ...search ? [search.slice(1), ...searchParams.values()] : []];
}

export function hasInlineSecret(endpoint: Endpoint): boolean {
  return inlineSecrets(endpoint).length > 0 || spellsOutSecret(endpoint);
}

/** The variables and headers whose values are written out. */
export function literalsOf(endpoint: Endpoint): { name: string; value: string }[] {
  const literals: { name: string; value: string }[] = [];
  mapSources(endpoint, (name, source) => {
    if (source.provider === "literal" && name !== "PATH") literals.push({ name, value: source.address });
    return source;
  });
  return literals;
}

/** Whether a guardfile for `endpoint` should be private. */
export function mayHoldSecret(endpoint: Endpoint): boolean {
  return hasInlineSecret(endpoint) ||
    literalsOf(endpoint).some(({ name, value }) => isSecret(name, value));
}

/** A server that fails may repeat its own command line. */
export function withoutInlineSecrets(text: string, endpoint: Endpoint): string {
  const secrets = new Secrets();
  for (const secret of inlineSecrets(endpoint)) secrets.add(secret);
  return secrets.redact(text);
}
