import { WeirError } from "../../base/errors.ts";
import { shellWord } from "../../base/shell.ts";
import { plural } from "../../base/text.ts";
import { inTurns } from "../../base/turns.ts";
import { loadSetup } from "../../config/setup.ts";
import { clientCommand, configWords, withConfig } from "../../setup/advice.ts";
import type { ClientFile } from "../../setup/clients/client_file.ts";
import { CLIENT_IDS } from "../../setup/clients/clients.ts";
import { packageWordOf } from "../../setup/endpoints.ts";
import { GATE_RULE, GatewayDraft } from "../../setup/import/gateway_draft.ts";
import { applyImport, type ImportResult, type Outcomes } from "../../setup/import/apply.ts";
import { extend } from "../../setup/import/extension.ts";
import { findFiles } from "../../setup/import/find_files.ts";
import { canBePinned } from "../../setup/import/pin.ts";
import { type ImportPlan, planImport, withoutExtensions } from "../../setup/import/plan.ts";
import { pullJob, type PullSettings } from "../../setup/import/pull.ts";
import { editingSetup, readClientRecords, supplyPassedVariables } from "../../setup/client_records.ts";
import type { Scope } from "../../registry/scope.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, configPath, JSON_FLAG, YES_FLAG } from "../common.ts";
import { planText, resultJson, resultText } from "../import_view.ts";
import { hanging, withShortPaths } from "../layout.ts";
import { confirmOrThrow, print, printJson, tell } from "../output.ts";
import { scopeFrom, timeoutFrom } from "../upstream_source.ts";
import { WaitingLine } from "../waiting_line.ts";

async function runJobs({ jobs, extensions }: ImportPlan, settings: PullSettings, login: boolean): Promise<Outcomes> {
  using line = new WaitingLine(jobs.length + extensions.length);
  let lastSignIn = Promise.resolve();
  // One browser window at a time.
  const signIn: PullSettings["signIn"] = (endpoint, app) =>
    lastSignIn = lastSignIn.catch(() => {}).then(async () => {
      const { signIn } = await import("../../auth/login.ts");
      await signIn(endpoint, (text) => (line.clear(), tell(`${app}: ${text}`)));
    });
  const pulls = await inTurns(jobs, { keyOf: ({ secrets }) => packageWordOf(secrets.endpoint) }, async (job) => {
    const outcome = await line.during(job.app, () => pullJob(job, { ...settings, ...login && { signIn } }));
    if (!Deno.stderr.isTerminal()) tell(`${job.app}: ${"pulled" in outcome ? "pulled" : "failed"}`);
    return outcome;
  });
  const extended = await inTurns(
    extensions,
    { keyOf: ({ files }) => packageWordOf(files.guardfile.endpoint) },
    (extension) => line.during(extension.files.config.name, () => extend(extension)),
  );
  return { pulls, extensions: extended };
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

/** The imported apps whose commands name no version. */
async function appsToPin(results: ImportResult[], gateway: string): Promise<string[]> {
  const names = results.flatMap((result) => "app" in result ? result.app : []);
  const apps = names.length > 0 ? (await loadSetup(gateway)).apps : [];
  return apps.filter(({ config, guardfile }) =>
    names.includes(config.name) && guardfile && canBePinned(guardfile.endpoint)
  )
    .map(({ config }) => config.name);
}

export const command = defineCommand({
  usage: ["import [FILE] [--client CLIENT] [--scope SCOPE] [--gate] [--pin] [--login] [--yes]"],
  about: "Finds the servers in your clients' config files, or in FILE, and writes a guardfile and a lock for each,\n" +
    "and a session for each client. It changes no client's file: weir install does that.",
  example: "weir import",
  flags: {
    ...CONFIG_FLAG,
    client: { value: "CLIENT", help: `only this client, or whose FILE it is: ${CLIENT_IDS.join(", ")}` },
    scope: { value: "SCOPE", help: "for new servers: all (default) keeps every tool; or read-write, or read-only" },
    gate: { help: "add a rule that asks you before any call of a tool that is not declared read-only" },
    pin: { help: "hold each npx, uvx or image command that names no version to the one that it runs now" },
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
      const { files, faults, inProject } = findFiles(path, flags.client, extra);
      for (const file of inProject) {
        tell(
          withShortPaths(
            `This project has servers of its own. If you trust them: weir import ${shellWord(file)}${extra}\n`,
          ),
        );
      }
      for (const fault of faults) tell(`weir: ${fault}`);
      const [gateway, records] = [await GatewayDraft.open(configPath(flags.config)), readClientRecords()];
      const { config } = gateway;
      let plan = planImport(files.flatMap(({ places }) => places), gateway, records, { scope, pin: flags.pin });
      const steps = plan.places.flatMap((each) => each.steps);
      if (steps.length === 0 && (config.apps.size === 0 || files.every(({ text }) => text === undefined))) {
        const searched = files.map((file) => `\n  ${file.path}`).join("");
        throw new WeirError(
          `found no server to import; name a client's file, or use weir add${extra}. Looked in:${searched}`,
        );
      }
      const isGated = config.rules.some(({ name }) => name === GATE_RULE);
      const hasNews = steps.some(({ kind }) => kind === "pull" || kind === "join");
      const hasWork = hasNews || plan.extensions.length > 0;
      if (steps.length > 0) (flags.json ? tell : print)(`${planText(plan, flags.config)}\n`);
      // A script that only checks for new servers is not failed by an offer.
      if (hasWork && !hasNews && !flags.pin && !flags.yes && !Deno.stdin.isTerminal()) {
        tell(`To add that: weir import${path ? ` ${shellWord(path)}` : ""} --yes${extra}`);
        plan = withoutExtensions(plan);
      } else if (hasWork) {
        const count = plan.jobs.length + plan.extensions.length;
        confirmOrThrow(
          `${count > 0 ? `Connect to ${plural(count, "server")} and import` : "Import"} as shown?`,
          flags.yes,
        );
      }
      supplyPassedVariables();
      const outcomes = await runJobs(plan, settings, flags.login);
      const addsGate = flags.gate && !isGated &&
        (config.apps.size > 0 || outcomes.pulls.some((each) => "pulled" in each));
      if (addsGate) gateway.addGate();
      const results = await applyImport(plan, outcomes, gateway, records);
      if (flags.json) printJson(results.map(resultJson));
      else if (hasNews || plan.extensions.length > 0) {
        print(`${flags.yes && Deno.stderr.isTerminal() ? "" : "\n"}${resultText(results, plan, flags.config)}\n`);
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
      const floating = flags.pin ? [] : await appsToPin(results, config.path);
      if (floating.length > 0) {
        const command = `weir import${path ? ` ${shellWord(path)}` : ""} --pin${extra}`;
        tell(hanging("", `To hold ${floating.join(", ")} to the version in use: ${command}`));
      }
      const ready = results.filter(({ status }) => status === "imported" || status === "unchanged");
      const next = new Set(ready.map(({ place }) => `  ${clientCommand("install", place.client, place.file)}${extra}`));
      if (next.size > 0) tell(withShortPaths(["\nNext, put weir in their place:", ...next].join("\n")));
      const isAmiss = results.some(({ status }) => status === "direct" || status === "failed") ||
        steps.some((step) => step.kind === "withdrawn" && step.isOff);
      return faults.length > 0 || unscoped.length > 0 || isAmiss ? 1 : 0;
    }),
});
