// What `import` says before and after.
import { shellWord } from "../base/shell.ts";
import { plural, visible } from "../base/text.ts";
import { withConfig } from "../setup/advice.ts";
import { entryNameFor, type Place, placeTitle } from "../setup/clients/client_file.ts";
import type { ImportResult } from "../setup/import/apply.ts";
import type { ImportPlan, ImportStep, PlacePlan } from "../setup/import/plan.ts";
import { endpointLines } from "../setup/masking.ts";
import { hanging, withShortPaths } from "./layout.ts";

const WIDEST_NAME = 24;

const ABOUT_ROOTS = "Each server can ask for the client's roots, as it can now: its guardfile gets forward-roots.";

interface Row {
  name: string;
  lines: string[];
}

function section(heading: string, rows: Row[]): string {
  const width = Math.min(WIDEST_NAME, Math.max(...rows.map(({ name }) => visible(name).length)));
  const body = rows.map(({ name, lines }) => hanging(`  ${visible(name).padEnd(width)}  `, lines.join("\n")));
  return [visible(withShortPaths(heading)), ...body].join("\n");
}

function stepText(step: ImportStep, configFlag: string | undefined): string {
  if (step.kind === "off") return "switched off, and left as it is";
  if (step.kind === "withdrawn") return visible(step.reason);
  if (step.kind === "done") return `imported already, as ${step.app}`;
  if (step.kind === "direct") return `stays direct: ${withConfig(step.reason, configFlag)}`;
  if (step.kind === "join") return `the same as the app ${step.files.config.name}`;
  const { app, servers, secrets, scope, replaces } = step.job;
  if (servers[0] !== step.server) return `the same as ${app} above`;
  const remarks = [
    replaces ? `changed; replaces ${app}` : app !== step.name && `as ${app}`,
    scope !== "all" && `scope ${scope}`,
    secrets.files.size > 0 && `${plural(secrets.files.size, "secret")} to move`,
  ].filter(Boolean);
  const [reach, ...given] = endpointLines(step.server.endpoint).map(visible);
  return [`${reach}${remarks.length > 0 ? ` (${remarks.join(", ")})` : ""}`, ...given].join("\n");
}

function planRows({ place, steps, otherGateway }: PlacePlan, configFlag: string | undefined): Row[] {
  const rows = steps.map((step) => ({ name: step.name, lines: [stepText(step, configFlag)] }));
  if (!otherGateway) return rows;
  const warning = `serves another gateway file; to add to that one, run this with --config ${shellWord(otherGateway)}`;
  return [{ name: entryNameFor(place), lines: [warning] }, ...rows];
}

export function planText({ places, jobs }: ImportPlan, configFlag: string | undefined): string {
  const sections = places.map((plan) =>
    section(`${placeTitle(plan.place)}: ${plan.place.file}`, planRows(plan, configFlag))
  );
  return [...sections, ...jobs.length > 0 ? [hanging("", ABOUT_ROOTS)] : []].join("\n\n");
}

function resultLines(result: ImportResult): string[] {
  if (result.status === "direct") return [`stays direct: ${result.reason}`];
  if (result.status !== "imported") return [];
  const { app, name, tools, notes } = result;
  return [`${plural(tools, "tool")}${app === name ? "" : `, as ${app}`}`, ...notes.map((note) => `note: ${note}`)];
}

export function resultText(results: ImportResult[], configFlag: string | undefined): string {
  const news = results.filter((result) => resultLines(result).length > 0);
  return [...Map.groupBy(news, ({ place }): Place => place)].map(([place, rows]) =>
    section(
      placeTitle(place),
      rows.map((result) => ({
        name: result.name,
        lines: resultLines(result).map((line) => withConfig(line, configFlag)),
      })),
    )
  ).join("\n\n");
}

export function resultJson({ place: { client, file, project }, name, ...result }: ImportResult): object {
  return { client, file, project: project ?? null, server: name, ...result };
}
