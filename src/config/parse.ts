import { dirname, resolve } from "node:path";
import { WeirError } from "../base/errors.ts";
import { readTextIfPresent } from "../base/files.ts";
import { resolveFrom } from "../base/folders.ts";
import { MAX_FILE_BYTES } from "../base/limits.ts";
import { quote } from "../base/text.ts";
import { readSourceNode } from "../guardfile/parse_source.ts";
import { openFile } from "../kdl/file_kind.ts";
import { type Field, type KdlNode, type OpenNode, readNamed, readNodes } from "../kdl/reader.ts";
import { AGENCIES, ATTESTATIONS, type Kind, KINDS, SUBJECT_TYPES } from "../policy/types.ts";
import { readRules } from "./parse_rule.ts";
import { readSize } from "./size.ts";
import {
  type AppConfig,
  type Binding,
  type CatalogOptions,
  type Config,
  DEFAULT_APP_OPTIONS,
  DEFAULT_CATALOG,
  type SessionConfig,
} from "./types.ts";

/** No underscore, so that `<app>__<tool>` has one reading. */
export const APP_NAME = /^[a-z0-9-]+$/;

/** The child of a role that binds each kind. */
export const BINDING_NODES: Record<Kind, string> = { tool: "bind", prompt: "prompts", resource: "resources" };

const CATALOG = { usage: "catalog policy-filter=#true", props: ["policy-filter", "page-size", "native-app"] };
const APP = {
  usage: `app "name" guardfile="name.mcp.kdl"`,
  props: ["guardfile", "recheck", "timeout", "connect-timeout", "start", "idle", "enabled", "keep-results"],
};
const ROLE = { usage: `role "name" { bind "app" "*" }`, many: Object.values(BINDING_NODES) };
const SESSION = {
  usage: `session "name" { roles "role" }`,
  props: ["user", "type", "agency", "attestation"],
  once: ["roles", "token"],
};

function readAppName(field: Field): string {
  const name = field.word();
  return APP_NAME.test(name) ? name : field.fail(`${quote(name)} may hold only lower-case letters, digits and hyphens`);
}

function readCatalog(node: KdlNode | undefined): CatalogOptions {
  const props = node?.open(CATALOG).props;
  const nativeApp = props?.get("native-app");
  return {
    policyFilter: props?.get("policy-filter")?.boolean() ?? DEFAULT_CATALOG.policyFilter,
    pageSize: props?.get("page-size")?.integer(1) ?? DEFAULT_CATALOG.pageSize,
    nativeApp: nativeApp ? readAppName(nativeApp) : DEFAULT_CATALOG.nativeApp,
  };
}

function readApp(app: OpenNode, nativeApp: string, folder: string): AppConfig {
  const { args: [field], props } = app;
  const name = readAppName(field);
  if (name === nativeApp) field.fail(`${quote(name)} is the prefix of weir's own tools; choose another name`);
  const keepResults = props.get("keep-results");
  return {
    name,
    guardfile: resolveFrom(folder, app.needProp("guardfile").word()),
    recheckMs: props.get("recheck")?.duration() ?? DEFAULT_APP_OPTIONS.recheckMs,
    timeoutMs: props.get("timeout")?.duration(1) ?? DEFAULT_APP_OPTIONS.timeoutMs,
    connectTimeoutMs: props.get("connect-timeout")?.duration(1) ?? DEFAULT_APP_OPTIONS.connectTimeoutMs,
    start: props.get("start")?.oneOf(["lazy", "eager"]) ?? DEFAULT_APP_OPTIONS.start,
    idleMs: props.get("idle")?.duration(1),
    enabled: props.get("enabled")?.boolean() ?? DEFAULT_APP_OPTIONS.enabled,
    keepResultBytes: keepResults ? readSize(keepResults) : DEFAULT_APP_OPTIONS.keepResultBytes,
  };
}

function readBinding(kind: Kind, node: KdlNode, apps: string[]): Binding {
  const [app, ...globs] = node.open({ usage: `${node.name} "app" "*"`, args: [2, Infinity] }).args;
  return {
    kind,
    app: app.oneOf(apps, "app"),
    globs: globs.map((glob) => glob.word()),
    get where(): string {
      return node.where;
    },
  };
}

function readSession(name: string, { props, children }: OpenNode, roles: string[], folder: string): SessionConfig {
  const held = children.one("roles")?.open({ usage: `roles "a" "b"`, args: [0, Infinity] }).args ?? [];
  const token = children.one("token");
  return {
    name,
    subject: {
      user: props.get("user")?.word() ?? name,
      roles: [...new Set(held.map((role) => role.oneOf(roles, "role")))].sort(),
      type: props.get("type")?.oneOf(SUBJECT_TYPES) ?? "human",
      agency: props.get("agency")?.oneOf(AGENCIES) ?? "interactive",
      attestation: props.get("attestation")?.oneOf(ATTESTATIONS) ?? "none",
    },
    token: token && readSourceNode(token, { folder }),
  };
}

/** Parses a gateway file's text. `file` names it in errors, and relative paths are relative to it. */
export async function parseConfig(text: string, file: string): Promise<Config> {
  const path = resolve(file);
  const folder = dirname(path);
  const top = openFile(readNodes(text, file), file, "gateway file", {
    once: ["catalog"],
    many: ["app", "role", "session", "rule"],
  });
  const catalog = readCatalog(top.one("catalog"));
  const apps = readNamed(top.all("app"), APP, (_, app) => readApp(app, catalog.nativeApp, folder));
  const appNames = [...apps.keys()];
  const roles = readNamed(
    top.all("role"),
    ROLE,
    (_, role) =>
      KINDS.flatMap((kind) => role.children.all(BINDING_NODES[kind]).map((node) => readBinding(kind, node, appNames))),
  );
  const roleNames = [...roles.keys()];
  const sessions = readNamed(top.all("session"), SESSION, (name, node) => readSession(name, node, roleNames, folder));
  return { path, catalog, apps, roles, sessions, rules: await readRules(top.all("rule"), roleNames) };
}

export async function loadConfig(file: string): Promise<Config> {
  const text = readTextIfPresent(file, MAX_FILE_BYTES);
  if (text === undefined) throw new WeirError(`${file}: no such gateway file; create it, or name one with --config`);
  return await parseConfig(text, file);
}
