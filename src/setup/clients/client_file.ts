// A client's config file: the lists of servers in it, and edits that are proved to change nothing else.
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { WeirError } from "../../base/errors.ts";
import { readSaved, type SavedText } from "../../base/saved_text.ts";
import { isObject, type JsonObject, objectOrEmpty } from "../../wire/json.ts";
import { type ClientId, CLIENTS, projectOf } from "./clients.ts";
import { JSON_SYNTAX } from "./json_syntax.ts";
import { type Syntax, valueAt } from "./syntax.ts";
import { TOML_SYNTAX } from "./toml_syntax.ts";

/** One list of servers. Each has a role, a session and an entry of weir's to itself. */
export interface Place {
  client: ClientId;
  file: string;
  /** The keys that lead to it. */
  at: string[];
  /** The only project in which it applies. */
  project?: string;
  servers: JsonObject;
}

export interface ClientFile extends SavedText {
  client: ClientId;
  value: JsonObject;
  /** The file's own list comes first, even if it is empty. */
  places: Place[];
}

export function syntaxOf(client: ClientId): Syntax {
  return client === "codex" ? TOML_SYNTAX : JSON_SYNTAX;
}

/** A missing file reads as an empty one. */
export function readClientFile(client: ClientId, path: string): ClientFile {
  const saved = readSaved(resolve(path));
  const file = saved.path;
  const value = syntaxOf(client).parse(saved.text ?? "", file);
  const placeAt = (at: string[], project: string | undefined): Place => {
    const servers = valueAt(value, at);
    if (servers === undefined || isObject(servers)) return { client, file, at, project, servers: servers ?? {} };
    throw new WeirError(`${file}: ${at.join(".")} must map each server's name to its settings; correct the file`);
  };
  const { key } = CLIENTS[client];
  const projects = client === "claude-code" ? Object.keys(objectOrEmpty(value.projects)) : [];
  const local = projects.filter((project) => isObject(valueAt(value, ["projects", project, key])))
    .map((project) => placeAt(["projects", project, key], project));
  return { ...saved, client, value, places: [placeAt([key], projectOf(client, file)), ...local] };
}

export function placeTitle({ client, project }: Pick<Place, "client" | "project">): string {
  return `${CLIENTS[client].title}${project ? ` in ${project}` : ""}`;
}

/** A project's entry would hide the user's if they shared a name. All are short, as clients put them in tool names. */
export function entryNameFor({ project, at }: Place): string {
  return !project ? "weir" : at.length > 1 ? "weir-local" : "weir-repo";
}

/** A file's text under edit. Each step is parsed back, and refused unless it changed its one entry alone. */
export class ClientFileDraft {
  text: string;
  #syntax: Syntax;
  #value: JsonObject;

  constructor(private readonly file: ClientFile) {
    this.text = file.text ?? "";
    this.#syntax = syntaxOf(file.client);
    this.#value = file.value;
  }

  has(at: string[], name: string): boolean {
    return valueAt(this.#value, [...at, name]) !== undefined;
  }

  /** Gives the entry's text, for {@link put}. */
  cut(at: string[], name: string): string {
    const { rest, entry } = this.#syntax.cut(this.text, at, name);
    this.#adopt(rest, at, name, false);
    return entry;
  }

  put(at: string[], name: string, entry: string): void {
    this.#adopt(this.#syntax.add(this.text, at, entry), at, name, true);
  }

  #adopt(text: string, at: string[], name: string, present: boolean): void {
    const allElse = (value: JsonObject): JsonObject => {
      const copy = structuredClone(value);
      const servers = at.reduce((object, key) => (object[key] ??= {}) as JsonObject, copy);
      delete servers[name];
      return copy;
    };
    try {
      const value = this.#syntax.parse(text, this.file.path);
      if ((valueAt(value, [...at, name]) !== undefined) === present) {
        if (isDeepStrictEqual(allElse(value), allElse(this.#value))) {
          return void ([this.text, this.#value] = [text, value]);
        }
      }
    } catch {
      // Refused below, in words about the file as it is.
    }
    const advice = this.file.client === "codex" ? "give each server a [mcp_servers.NAME] table" : "edit it by hand";
    throw new WeirError(
      `${this.file.path}: ${at.join(".")} cannot be edited safely, so nothing was changed; ${advice}`,
    );
  }
}
