import type { ValueSource } from "../guardfile/types.ts";
import type { Kind, Rule, Subject } from "../policy/types.ts";
import type { JsonObject } from "../wire/json.ts";

export interface CatalogOptions {
  policyFilter: boolean;
  pageSize: number;
  nativeApp: string;
}

export const DEFAULT_CATALOG: CatalogOptions = { policyFilter: true, pageSize: 1000, nativeApp: "weir" };

export interface AppOptions {
  recheckMs: number;
  timeoutMs: number;
  connectTimeoutMs: number;
  start: "lazy" | "eager";
  idleMs?: number;
  /** False: the app is paused. Nothing of it is listed, and its server is never started. */
  enabled: boolean;
  /** How much of each result's start the audit log keeps. */
  keepResultBytes: number;
}

export const DEFAULT_APP_OPTIONS: AppOptions = {
  recheckMs: 10_000,
  timeoutMs: 60_000,
  connectTimeoutMs: 60_000,
  start: "lazy",
  enabled: true,
  keepResultBytes: 0,
};

export interface AppConfig extends AppOptions {
  name: string;
  /** An absolute path. */
  guardfile: string;
}

export interface Binding {
  kind: Kind;
  app: string;
  globs: string[];
  where: string;
}

export interface SessionConfig {
  name: string;
  subject: Subject;
  /** The bearer token that selects this session over HTTP. */
  token?: ValueSource;
}

export const EXPECTATIONS = ["allowed", "gated", "refused", "hidden"] as const;

/** A `test` node: a call, and what should come of it. */
export interface PolicyTest {
  name: string;
  where: string;
  session: string;
  tool: string;
  args: JsonObject;
  expect: typeof EXPECTATIONS[number];
  /** The rule that should decide. */
  rule?: string;
}

/** A parsed `weir.kdl`, with the files that it includes. */
export interface Config {
  path: string;
  /** Every gateway file that was read, `path` first. */
  files: string[];
  catalog: CatalogOptions;
  apps: Map<string, AppConfig>;
  roles: Map<string, Binding[]>;
  sessions: Map<string, SessionConfig>;
  rules: Rule[];
  tests: PolicyTest[];
}
