// Whether the files load, and what each session is given.
import { basename } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files.ts";
import { statePath } from "../../base/folders.ts";
import { shellWord } from "../../base/shell.ts";
import { byteLength } from "../../base/text.ts";
import { Catalog } from "../../catalog/catalog.ts";
import { lintSetup } from "../lint/lint.ts";
import type { Setup } from "../../config/setup.ts";
import { appsOf } from "../session_apps.ts";
import { isReadableByOthers } from "./apps.ts";
import { gatewayFilesInUse } from "./clients.ts";
import { causeAndStep, type Diagnosis, note, problem } from "./diagnosis.ts";

/** The most that VS Code sends in one request. */
const MANY_TOOLS = 128;
/** About 25,000 tokens, which a model reads before the first word of a conversation. */
const LARGE_LIST_BYTES = 100_000;

const LAST_GOOD_STATE = "A gateway that is running keeps the last state that loaded.";

export function unloadable(path: string, error: unknown): Diagnosis {
  if (!statIfPresent(path)) {
    const [inUse] = gatewayFilesInUse();
    const missing = `there is no gateway file at ${path}`;
    return inUse
      ? problem(basename(path), `${missing}, but a client serves ${inUse}`, `weir doctor --config ${shellWord(inUse)}`)
      : problem(basename(path), missing, "weir import, or weir add for one server");
  }
  const [cause, next] = causeAndStep(messageOf(error), "correct it");
  return problem(basename(path), `${cause}\n${LAST_GOOD_STATE} A new one will not start.`, next);
}

export function* fileFindings(setup: Setup): Generator<Diagnosis> {
  for (const { level, message } of lintSetup(setup)) {
    const [cause, next] = causeAndStep(message, "correct it");
    const broken = setup.apps.find(({ fault }) => fault === message);
    const app = broken ?? setup.apps.find(({ config }) => message.startsWith(config.guardfile));
    const about = app?.config.name ?? basename(setup.config.path);
    if (broken) yield problem(about, `${cause}\n${LAST_GOOD_STATE} A new one serves all but this app.`, next);
    else yield (level === "error" ? problem : note)(about, cause, next);
  }
  if (isReadableByOthers(statePath())) {
    yield problem("state folder", `other users can enter ${statePath()}`, `chmod 700 ${shellWord(statePath())}`);
  }
}

export function* sessionFindings(setup: Setup): Generator<Diagnosis> {
  const { sessions, path, catalog: { pageSize } } = setup.config;
  if (sessions.size === 0) {
    yield problem(
      basename(path),
      "there is no session",
      `add one to ${path}, such as: session "me" { roles "a-role" }`,
    );
  }
  const catalog = new Catalog(setup);
  for (const session of sessions.values()) {
    const about = `session ${session.name}`;
    if (appsOf(setup, session).length === 0) {
      yield note(about, "it has no app", `give it a role that binds one in ${path}`);
    }
    const view = catalog.viewOf(session.subject);
    const list = view.list();
    if (list.length > pageSize) {
      const message = `its ${list.length} tools fill more than one page, and some clients read only the first`;
      yield problem(about, message, `set catalog page-size=${list.length} or more in ${path}`);
    }
    const bytes = byteLength(JSON.stringify(list));
    if (list.length <= MANY_TOOLS && bytes <= LARGE_LIST_BYTES) continue;
    const sizes = [...Map.groupBy(list, ({ name }) => view.resolve(name)!.app)]
      .map(([app, tools]) => ({ app, bytes: JSON.stringify(tools).length }));
    const [{ app }] = sizes.filter(({ app }) => app).sort((a, b) => b.bytes - a.bytes);
    yield note(
      about,
      `its list has ${list.length} tools in ${Math.round(bytes / 1000)} kB, which some clients cut or refuse`,
      `${app} is the largest part; see weir tools ${app}, and remove the can lines that you do not need`,
    );
  }
}
