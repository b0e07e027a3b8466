// Loaded only when a rule has `when`.
import { type ASTNode, Environment } from "@marcbachmann/cel-js";
import { formatDuration } from "../base/duration.ts";
import { suggest } from "../base/suggest.ts";
import { quote } from "../base/text.ts";
import { isObject, type JsonObject } from "../wire/json.ts";
import { schemaMisfit } from "./schema_check.ts";
import { CHECK_LIMIT_MS, withTimeLimit } from "./time_limit.ts";
import { AGENCIES, ATTESTATIONS, type Condition, type ConditionResult, type Subject, SUBJECT_TYPES } from "./types.ts";
import { isPlainAbsolute, PathError, within } from "./within.ts";

const environment = new Environment({ homogeneousAggregateLiterals: false, enableOptionalTypes: true })
  .registerVariable("args", "map")
  .registerVariable({
    name: "subject",
    schema: { user: "string", roles: "list<string>", type: "string", agency: "string", attestation: "string" },
  })
  .registerFunction("within(dyn, dyn): bool", (path: unknown, folder: unknown) => within(path, folder));

const SUBJECT_WORDS = new Map<string | undefined, readonly string[]>([
  ["type", SUBJECT_TYPES],
  ["agency", AGENCIES],
  ["attestation", ATTESTATIONS],
]);

/** Without the `u` flag, which the library does not set, `\p{Lu}` is the text "p{Lu}". */
const UNICODE_CLASS = /(?<!\\)(\\\\)*\\p\{/i;

/** By the error's code. The library's own messages are never shown, since they can quote a pinned value. */
const FAILURES: Record<string, string> = {
  no_such_key: "a value that it reads is missing",
  no_such_overload: "a value is of the wrong type",
  ERR_SCRIPT_EXECUTION_TIMEOUT: `it ran past the limit of ${formatDuration(CHECK_LIMIT_MS)}`,
};

function failureOf(error: unknown, missing: string | undefined): string {
  if (error instanceof PathError) return error.message;
  const { code = "an error" } = error as { code?: string };
  if (code === "no_such_key" && missing !== undefined) return `the argument ${quote(missing)} is missing`;
  return FAILURES[code] ?? code.replaceAll("_", " ");
}

/** JSON numbers are CEL doubles, except for an integer that a double would round. */
function toCel(value: unknown): unknown {
  if (JSON.isRawJSON(value)) return /^-?\d{16,}$/.test(value.rawJSON) ? BigInt(value.rawJSON) : Number(value.rawJSON);
  if (Array.isArray(value)) return value.map(toCel);
  return isObject(value) ? new Map(Object.entries(value).map(([key, item]) => [key, toCel(item)])) : value;
}

function nodesIn(part: unknown): ASTNode[] {
  if (Array.isArray(part)) return part.flatMap(nodesIn);
  return isObject(part) && typeof part.op === "string" ? [part as unknown as ASTNode, ...nodesIn(part.args)] : [];
}

function literalText(node: ASTNode | undefined): string | undefined {
  return node?.op === "value" && typeof node.args === "string" ? node.args : undefined;
}

function isVariable({ op, args }: ASTNode, name: string): boolean {
  return op === "id" && args === name;
}

/** The name of the member of `variable` that a node reads. */
function memberRead({ op, args }: ASTNode, variable: string): string | undefined {
  if (op !== "." && op !== ".?" && op !== "[]" && op !== "[?]") return undefined;
  const [owner, key] = args;
  if (isVariable(owner, variable)) return typeof key === "string" ? key : literalText(key);
}

/** The argument whose presence a node tests. Null when the name is computed, and so may be any. */
function argumentTested(node: ASTNode): string | null | undefined {
  const { op, args } = node;
  if (op === "in" && isVariable(args[1], "args")) return literalText(args[0]) ?? null;
  if (op === "call" && args[0] === "has") return memberRead(args[1][0], "args");
  if (op === ".?" || op === "[?]") return memberRead(node, "args");
}

function argumentsIn(nodes: ASTNode[]): Pick<Condition, "reads" | "needs"> {
  const reads = [...new Set(nodes.flatMap((node) => memberRead(node, "args") ?? argumentTested(node) ?? []))];
  const tested = nodes.map(argumentTested);
  return { reads, needs: tested.includes(null) ? [] : reads.filter((name) => !tested.includes(name)) };
}

/** A comparison of one of the subject's fields with a word that it never holds. */
function subjectFault({ op, args }: ASTNode): string | undefined {
  if (op !== "==" && op !== "!=" && op !== "in") return undefined;
  const field = args.map((side) => memberRead(side, "subject")).find(Boolean);
  const known = SUBJECT_WORDS.get(field);
  const words = args.flatMap((side) => side.op === "list" ? side.args : [side]).flatMap((node) =>
    literalText(node) ?? []
  );
  const stray = known && words.find((word) => !known.includes(word));
  if (stray !== undefined) return `subject.${field} is never ${quote(stray)} (${suggest(stray, known!)})`;
}

/** What is wrong with a literal that would make the condition fail, or miss, on every call. */
function literalFault({ op, args }: ASTNode): string | undefined {
  const folder = op === "call" && args[0] === "within" ? literalText(args[1][1]) : undefined;
  if (folder !== undefined && !isPlainAbsolute(folder, false) && !isPlainAbsolute(folder, true)) {
    return `within() takes an absolute folder, and ${quote(folder)} is none`;
  }
  const pattern = op === "rcall" && args[0] === "matches" ? literalText(args[2][0]) : undefined;
  if (pattern && UNICODE_CLASS.test(pattern)) {
    return "matches() knows no \\p{…} classes, so write a range such as [A-Z]";
  }
  try {
    if (pattern !== undefined) new RegExp(pattern);
  } catch {
    return `${quote(pattern!)} is not a JavaScript regular expression (to ignore case, write "(?i:text)")`;
  }
}

export function compileCondition(source: string, fail: (message: string) => never): Condition {
  const failAt = (message: string, offset = 0): never =>
    fail(`when: ${message}, at character ${offset + 1} of the condition`);
  const { error, type } = environment.check(source);
  if (error) failAt(error.summary, error.range?.start);
  if (type !== "bool" && type !== "dyn") fail(`when must give true or false, and this gives a ${type}`);
  const program = environment.parse(source);
  const nodes = nodesIn(program.ast);
  for (const node of nodes) {
    const fault = literalFault(node) ?? subjectFault(node);
    if (fault) failAt(fault, node.start);
  }
  const { reads, needs } = argumentsIn(nodes);

  function outcomeOn(args: JsonObject, subject?: Subject): ConditionResult {
    try {
      const outcome = withTimeLimit(() => program({ args: toCel(args), subject }));
      return typeof outcome === "boolean" ? outcome : { failure: "it gave neither true nor false" };
    } catch (error) {
      return { failure: failureOf(error, needs.find((name) => !Object.hasOwn(args, name))) };
    }
  }

  const isConstant = !nodes.some((node) => isVariable(node, "args") || isVariable(node, "subject"));
  const neverHolds = isConstant && outcomeOn({}) === false;
  return {
    source,
    reads,
    needs,
    neverHolds,
    misfit: schemaMisfit,
    evaluate: outcomeOn,
    test: ({ args, subject }) => Promise.resolve(outcomeOn(args, subject)),
  };
}
