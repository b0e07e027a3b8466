import { resolve } from "node:path";
import { messageOf, UsageError, WeirError } from "../../base/errors.ts";
import { readText, statIfPresent } from "../../base/files.ts";
import { shellWord } from "../../base/shell.ts";
import { plural } from "../../base/text.ts";
import { inTurns } from "../../base/turns.ts";
import { clientCommand, configWords, withConfig } from "../../setup/advice.ts";
import { type ClientFile, readClientFile } from "../../setup/clients/client_file.ts";
import { CLIENT_IDS, clientNamed, guessClient, projectFiles, userFile } from "../../setup/clients/clients.ts";
import { packageOf } from "../../setup/endpoints.ts";
import { GATE_RULE, GatewayDraft } from "../../setup/import/gateway_draft.ts";
import { applyImport, type ImportResult } from "../../setup/import/apply.ts";
import { type Job, planImport } from "../../setup/import/plan.ts";
import { pullJob, type PullResult, type PullSettings } from "../../setup/import/pull.ts";
import { editingSetup, readClientRecords } from "../../setup/client_records.ts";
import type { Scope } from "../../registry/scope.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, configPath, JSON_FLAG, YES_FLAG } from "../common.ts";
import { planText, resultJson, resultText } from "../import_view.ts";
import { hanging, withShortPaths } from "../layout.ts";
import { confirmOrThrow, print, printJson, tell } from "../output.ts";
import { scopeFrom, timeoutFrom } from "../upstream_source.ts";
import { WaitingLine } from "../waiting_line.ts";

interface Found {
  files: ClientFile[];
  /** Why a client's file cannot be read. The others are still imported. */
  faults: string[];
}

/** A project's file is imported only by name, since a cloned repository could otherwise run commands. */
function findFiles(path: string | undefined, clientFlag: string | undefined, extra: string): Found {
  const client = clientFlag === undefined ? undefined : clientNamed(clientFlag);
  if (path) {
    if (!statIfPresent(path) && CLIENT_IDS.some((id) => id === path)) {
      throw new UsageError(`the argument is a file; for one client write: weir import --client ${path}${extra}`);
    }
    const text = readText(path);
    return { files: [readClientFile(client ?? guessClient(resolve(path), text), path)], faults: [] };
  }
  const clients = client ? [client] : CLIENT_IDS;
  const found: Found = { files: [], faults: [] };
  for (const each of clients) {
    try {
      found.files.push(readClientFile(each, userFile(each)));
    } catch (error) {
      found.faults.push(messageOf(error));
    }
  }
  for (const { file } of projectFiles(Deno.cwd()).filter((each) => clients.includes(each.client))) {
    tell(
      withShortPaths(
        `This project has servers of its own. If you trust them: weir import ${shellWord(file)}${extra}\n`,
      ),
    );
  }
  return found;
}

async function pullAll(jobs: Job[], settings: PullSettings, login: boolean): Promise<PullResult[]> {
  using line = new WaitingLine(jobs.length);
  let lastSignIn = Promise.resolve();
  // One browser window at a time.
  const signIn: PullSettings["signIn"] = (endpoint, app) =>
    lastSignIn = lastSignIn.catch(() => {}).then(async () => {
      const { signIn } = await import("../../auth/login.ts");
      await signIn(endpoint, (text) => (line.clear(), tell(`${app}: ${text}`)));
    });
  return await inTurns(jobs, { keyOf: ({ secrets }) => packageOf(secrets.endpoint) }, async (job) => {
    const outcome = await line.during(job.app, () => pullJob(job, { ...settings, ...login && { signIn } }));
    if (!Deno.stderr.isTerminal()) tell(`${job.app}: ${"pulled" in outcome ? "pulled" : "failed"}`);
    return outcome;
  });
}

function summary(results: ImportResult[], gateway: string): string {
  const imported = results.filter((result) => result.status === "imported");
  const direct = results.filter(({ status }) => status === "direct").length;
  const apps = plural(new Set(imported.map(({ app }) => app)).size, "server");
  const done = imported.length > 0 ? `Imported ${apps} into ${gateway}.` : "Nothing new was imported.";
  const stay = direct === 1 ? "1 stays in its client as it is." : `${direct} stay in their clients as they are.`;
  return direct > 0 ? `${done} ${stay}` : done;
}

/** The apps from these files that were written with another scope, or not by import. */
function appsOutside(scope: Scope, files: ClientFile[], gateway: string): string[] {
  const imports = readClientRecords().imports.filter(({ config, file }) =>
    config === gateway && files.some(({ path }) => path === file)
  );
  const servers = imports.flatMap((each) => each.servers).filter((server) => server.scope !== scope);
  return [...new Set(servers.map(({ app }) => app))];
}

export const command = defineCommand({
  usage: ["import [FILE] [--client CLIENT] [--scope SCOPE] [--gate] [--login] [--yes]"],
  about: "Finds the servers in your clients' config files, or in FILE, and writes a guardfile and a lock for each,\n" +
    "and a session for each client. It changes no client's file: weir install does that.",
  example: "weir import",
  flags: {
    ...CONFIG_FLAG,
    client: { value: "CLIENT", help: `only this client, or whose FILE it is: ${CLIENT_IDS.join(", ")}` },
    scope: { value: "SCOPE", help: "for new servers: all (default) keeps every tool; or read-write, or read-only" },
    gate: { help: "add a rule that asks you before any call of a tool that is not declared read-only" },
    login: { help: "open the browser for each server that asks for a sign-in" },
    timeout: { value: "DURATION", help: "how long a server may take to start (default: 2m)" },
    ...YES_FLAG,
    ...JSON_FLAG,
  },
  args: [0, 1],
  run: ({ flags, args: [path] }) =>
    editingSetup(async () => {
      const scope = scopeFrom(flags.scope, "all");
      const settings = { timeoutMs: timeoutFrom({ timeout: flags.timeout ?? "2m" }) };
      const extra = configWords(flags.config);
      const { files, faults } = findFiles(path, flags.client, extra);
      for (const fault of faults) tell(`weir: ${fault}`);
      const [gateway, records] = [await GatewayDraft.open(configPath(flags.config)), readClientRecords()];
      const { config } = gateway;
      const plan = planImport(files.flatMap(({ places }) => places), gateway, records, scope);
      const steps = plan.places.flatMap((each) => each.steps);
      if (steps.length === 0 && (config.apps.size === 0 || files.every(({ text }) => text === undefined))) {
        const searched = files.map((file) => `\n  ${file.path}`).join("");
        throw new WeirError(
          `found no server to import; name a client's file, or use weir add${extra}. Looked in:${searched}`,
        );
      }
      const isGated = config.rules.some(({ name }) => name === GATE_RULE);
      const hasWork = steps.some(({ kind }) => kind === "pull" || kind === "join");
      if (steps.length > 0) (flags.json ? tell : print)(`${planText(plan, flags.config)}\n`);
      if (hasWork) {
        const starts = plan.jobs.length > 0 ? `Connect to ${plural(plan.jobs.length, "server")} and import` : "Import";
        confirmOrThrow(`${starts} as shown?`, flags.yes);
      }
      const outcomes = await pullAll(plan.jobs, settings, flags.login);
      const addsGate = flags.gate && !isGated && (config.apps.size > 0 || outcomes.some((each) => "pulled" in each));
      if (addsGate) gateway.addGate();
      const results = await applyImport(plan, outcomes, gateway, records);
      if (flags.json) printJson(results.map(resultJson));
      else if (hasWork) {
        print(`${flags.yes && Deno.stderr.isTerminal() ? "" : "\n"}${resultText(results, flags.config)}\n`);
      }

      tell(hanging("", summary(results, config.path)));
      const unscoped = flags.scope ? appsOutside(scope, files, config.path).filter((app) => config.apps.has(app)) : [];
      if (unscoped.length > 0) {
        const advice = "remove can lines from a guardfile to allow less, or use weir allow for more";
        tell(
          hanging(
            "",
            `--scope ${scope} was not applied to what was there already: ${unscoped.join(", ")}; ${
              withConfig(advice, flags.config)
            }`,
          ),
        );
      }
      if (addsGate) tell(hanging("", `The rule ${GATE_RULE} asks you before any call that is not declared read-only.`));
      else if (config.rules.length === 0 && results.some(({ status }) => status === "imported")) {
        tell(hanging("", `To be asked before any call that is not declared read-only: weir import --gate${extra}`));
      }
      const ready = results.filter(({ status }) => status === "imported" || status === "unchanged");
      const next = new Set(ready.map(({ place }) => `  ${clientCommand("install", place.client, place.file)}${extra}`));
      if (next.size > 0) tell(withShortPaths(["\nNext, put weir in their place:", ...next].join("\n")));
      const isAmiss = results.some(({ status }) => status === "direct") ||
        steps.some((step) => step.kind === "withdrawn" && step.isOff);
      return faults.length > 0 || unscoped.length > 0 || isAmiss ? 1 : 0;
    }),
});
