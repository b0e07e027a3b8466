import { type Field, type KdlNode, readNamed } from "../kdl/reader.ts";
import { KINDS } from "../policy/types.ts";
import { isObject, type JsonObject, parseJson } from "../wire/json.ts";
import { EXPECTATIONS, type PolicyTest } from "./types.ts";

const TEST = {
  usage: `test "name" session="me" tool="app__tool" expect="refused" { args #"{"path": "/etc"}"# }`,
  props: ["session", "group", ...KINDS, "expect", "rule"],
  once: ["args", "after"],
};

function readArguments(field: Field): JsonObject {
  const text = field.text();
  try {
    const args = parseJson(text);
    if (isObject(args)) return args;
  } catch {
    // Said below, without the text.
  }
  return field.fail(`args must be a JSON object; write: args #"{"path": "/etc"}"#`);
}

/** A session, tool or rule that does not exist is left for the test to fail on, so that it never stops a gateway. */
export function readTests(nodes: KdlNode[]): PolicyTest[] {
  const tests = readNamed(nodes, TEST, (name, test): PolicyTest => {
    const args = test.children.one("args")?.only(`args #"{"path": "/etc"}"#`);
    const [kind = "tool", second] = KINDS.filter((kind) => test.props.has(kind));
    if (second) test.node.fail(`a test takes one of tool=, prompt= and resource=; keep one`);
    if (kind === "resource") args?.fail("a resource takes no args; remove them");
    const caller = test.props.has("group") ? "group" : "session";
    if (caller === "group") test.props.get("session")?.fail("a test takes session= or group=; keep one");
    return {
      name,
      get where(): string {
        return test.node.where;
      },
      caller,
      session: test.needProp(caller).word(),
      kind,
      tool: test.needProp(kind).word(),
      expect: test.needProp("expect").oneOf(EXPECTATIONS),
      rule: test.props.get("rule")?.word(),
      after: test.children.one("after")?.list(`after "untrusted"`).map((label) => label.word()) ?? [],
      args: args ? readArguments(args) : {},
    };
  });
  return [...tests.values()];
}
