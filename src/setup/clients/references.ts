// `${…}` in a client's settings.
import { basename, sep } from "node:path";
import { WeirError } from "../../base/errors.ts";
import { homeFolder } from "../../base/folders.ts";
import { hashOf } from "../../base/hash.ts";
import { quote } from "../../base/text.ts";
import type { Place } from "./client_file.ts";
import { type ClientId, CLIENTS } from "./clients.ts";

export interface Reference {
  /** For a value that the client prompts for, the variable that stands in for it outside the client. */
  variable: string;
  fallback?: string;
  prompted?: boolean;
}

export type Template = (string | Reference)[];

/** A variable that weir's own entry has to carry for one of the servers behind it. */
export interface PassedVariable {
  name: string;
  /** In the client's notation. Undefined where the client forwards a variable by name. */
  text?: string;
  template: Template;
}

/** The same in the client as here, and no secret. */
const FOLDER_VARIABLES = ["HOME", "USER", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"];

const asVariable = (text: string): string => text.toUpperCase().replace(/\W/g, "_");

function fromEnvironment(variable: string, fallback?: string): string | Reference {
  return FOLDER_VARIABLES.includes(variable) && Deno.env.get(variable) || { variable, fallback };
}

function shellReference(inner: string, { project }: Place): string | Reference {
  const [, variable, fallback] = /^([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inner) ?? [];
  if (variable === "CLAUDE_PROJECT_DIR" && project) return project;
  return variable ? fromEnvironment(variable, fallback) : `\${${inner}}`;
}

function editorReference(inner: string, { project }: Place): string | Reference {
  const [, kind, name] = /^(env|input):(.+)$/s.exec(inner) ?? [];
  if (kind === "env" && /^[A-Za-z_]\w*$/.test(name)) return fromEnvironment(name);
  if (kind === "input") return { variable: `WEIR_INPUT_${asVariable(name)}`, prompted: true };
  if (inner === "userHome") return homeFolder();
  if (inner === "pathSeparator" || inner === "/") return sep;
  if (project && inner === "workspaceFolder") return project;
  if (project && inner === "workspaceFolderBasename") return basename(project);
  throw new WeirError(`only the client can fill in ${quote(`\${${inner}}`)}; write the value out`);
}

/** What is the same at every launch, such as the home folder, is filled in. */
export function parseTemplate(text: string, place: Place): Template {
  const style = CLIENTS[place.client].references;
  const template: Template = [];
  (style ? text.split(/\$\{([^}]+)\}/) : [text]).forEach((piece, index) => {
    const part = index % 2 === 0 ? piece : (style === "shell" ? shellReference : editorReference)(piece, place);
    if (typeof part === "string" && typeof template.at(-1) === "string") template.push(template.pop() + part);
    else if (part !== "") template.push(part);
  });
  return template;
}

export function referencesIn(template: Template): Reference[] {
  return template.filter((part) => typeof part !== "string");
}

/** The value by this process's environment, or undefined if a variable is missing. */
export function expand(template: Template): string | undefined {
  const pieces = template.map((part) => typeof part === "string" ? part : Deno.env.get(part.variable) || part.fallback);
  return pieces.includes(undefined) ? undefined : pieces.join("");
}

/**
 * A guardfile can name one variable, but not join several, fall back or prompt. So the client goes on doing that, in
 * weir's own entry, under a name that is the same for the same value in any client.
 */
export function passThrough(name: string, template: Template, text: string, { client }: Place): PassedVariable {
  const [only, second] = template;
  if (second !== undefined || typeof only === "string" || only.fallback !== undefined) {
    return {
      name: `WEIR_${asVariable(name)}_${hashOf(JSON.stringify(template)).slice(0, 6).toUpperCase()}`,
      text,
      template,
    };
  }
  const notation = only.prompted ? /\$\{input:[^}]+\}/.exec(text)![0] : referenceTo(only.variable, client);
  return { name: only.variable, text: notation, template };
}

/** How `client` writes a variable's value, if it can. */
export function referenceTo(variable: string, client: ClientId): string | undefined {
  const style = CLIENTS[client].references;
  // Without the empty fallback, Claude Code would hand over the reference itself when the variable is not set.
  return style && (style === "shell" ? `\${${variable}:-}` : `\${env:${variable}}`);
}

/** Gives this process the variables that a client would give weir, as far as they can be worked out. */
export function supply(passed: PassedVariable[]): void {
  for (const { name, template } of passed) {
    const value = expand(template);
    if (value && !Deno.env.has(name)) Deno.env.set(name, value);
  }
}
