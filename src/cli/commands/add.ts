import { UsageError, WeirError } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files.ts";
import { suggest } from "../../base/suggest.ts";
import { plural, quote } from "../../base/text.ts";
import { APP_NAME } from "../../config/parse.ts";
import type { Config } from "../../config/types.ts";
import { sourcesOf } from "../../guardfile/providers.ts";
import { withConfig } from "../../setup/advice.ts";
import { GatewayDraft } from "../../setup/import/gateway_draft.ts";
import { saveGuardfile } from "../../setup/import/guardfile_writer.ts";
import { slugOf } from "../../setup/import/plan.ts";
import { type ClientRecords, editingSetup, readClientRecords } from "../../setup/client_records.ts";
import { withRecordedPath } from "../../setup/search_path.ts";
import { pull } from "../../registry/pull.ts";
import { describeCounts, totalOf, whyNothing } from "../../registry/scope.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, configPath } from "../common.ts";
import { hanging } from "../layout.ts";
import { print, tell } from "../output.ts";
import { resolveSource, SCOPE_FLAG, scopeFrom, SOURCE_FLAGS, timeoutFrom } from "../upstream_source.ts";
import { WaitingLine } from "../waiting_line.ts";

const FIRST_ROLE = "me";

/** A role that someone wrote by hand may be narrow on purpose, so among several it is never guessed. */
function rolesToBind(asked: string[], { roles, path }: Config, { imports }: ClientRecords): string[] {
  const all = [...roles.keys()];
  const stray = asked.find((role) => !roles.has(role));
  if (stray) throw new UsageError(`unknown role ${quote(stray)}; ${suggest(stray, all)}`);
  if (asked.length > 0 || all.length < 2) return [...new Set(asked.length > 0 ? asked : all)];
  // A project's weir runs beside the client's own, which would list the tools twice.
  const clients = imports.filter(({ config, project }) => config === path && !project).map(({ session }) => session);
  if (clients.some((role) => roles.has(role))) return clients.filter((role) => roles.has(role));
  throw new UsageError(`choose who gets it with --role: ${all.join(", ")}`);
}

function checkName(app: string, gateway: GatewayDraft, configFlag: string | undefined): void {
  const { apps, catalog } = gateway.config;
  if (!APP_NAME.test(app)) {
    const better = slugOf(app.split("/").at(-1)!, "server");
    throw new UsageError(`an app's name holds only lower-case letters, digits and hyphens, such as ${better}`);
  }
  if (app === catalog.nativeApp) throw new UsageError(`${app} is the prefix of weir's own tools; choose another name`);
  if (apps.has(app)) {
    throw new WeirError(
      withConfig(`there is an app ${app} already; choose another name, or see weir tools ${app}`, configFlag),
    );
  }
  const file = gateway.guardfileFor(app);
  if (statIfPresent(file)) {
    throw new WeirError(`${file}: exists, and may hold guards; delete it, or choose another name`);
  }
}

export const command = defineCommand({
  usage: [
    "add APP [--env NAME]… [--scope SCOPE] [--role ROLE]… -- COMMAND [ARG…]",
    "add APP --upstream URL [--upstream-header NAME=TEMPLATE]… [--oauth]",
    "add APP REGISTRY-NAME [--registry URL] [--oauth]",
  ],
  about: "Pulls a server into a guardfile and a lock beside the gateway file, and adds its app and binding.\n" +
    "Running gateways pick it up.",
  example: "weir add files --scope all -- npx -y @modelcontextprotocol/server-filesystem ~/src",
  flags: {
    ...CONFIG_FLAG,
    ...SCOPE_FLAG,
    role: { value: "ROLE", repeats: true, help: "who gets it (default: the only role, or those that import made)" },
    ...SOURCE_FLAGS,
  },
  args: [1, 2],
  takesRest: true,
  run: ({ flags, args: [app, registryName], rest }) =>
    editingSetup(async () => {
      const [scope, timeoutMs] = [scopeFrom(flags.scope), timeoutFrom(flags)];
      const [gateway, records] = [await GatewayDraft.open(configPath(flags.config)), readClientRecords()];
      checkName(app, gateway, flags.config);
      if (Boolean(registryName) === Boolean(rest ?? flags.upstream)) {
        throw new UsageError("name the server in one way: -- COMMAND, --upstream URL, or its name in the registry");
      }
      const { config } = gateway;
      const roles = rolesToBind(flags.role, config, records);
      const source = await resolveSource(registryName ?? app, flags, rest);
      const [endpoint, file] = [withRecordedPath(source.endpoint), gateway.guardfileFor(app)];
      if (endpoint.transport !== "stdio" && endpoint.signIn) {
        const { signIn, signInState } = await import("../../auth/login.ts");
        if (signInState(endpoint) !== "signed_in") await signIn(endpoint, tell);
      }
      const pulled = await WaitingLine.for(
        app,
        () => pull({ ...source, endpoint }, { scope, file, timeoutMs, connectTimeoutMs: timeoutMs }),
      );
      const aboutFiles = await saveGuardfile(pulled, endpoint, { app, file });
      gateway.addApp(app);
      if (roles.length === 0) {
        roles.push(FIRST_ROLE);
        if (config.sessions.size === 0) gateway.addSession(FIRST_ROLE);
      }
      for (const role of roles) gateway.bind(role, app, ["*"]);
      await gateway.save();

      const { can, counts } = pulled;
      const allowed = `${can.length} of ${plural(totalOf(counts), "tool")}`;
      print(hanging("", `Added ${app} for ${roles.join(", ")}: ${allowed} allowed (${describeCounts(counts)}).`));
      const needsVariables = sourcesOf(endpoint).some(({ provider }) => provider === "env");
      const notes = [
        can.length === 0 && `It allows nothing yet: ${whyNothing(counts)}.`,
        can.length < totalOf(counts) && `See the others with weir tools ${app}, and add them with weir allow.`,
        ...aboutFiles,
        config.sessions.size > 0 && roles.some((role) => !config.roles.has(role)) &&
        `No session has the role ${FIRST_ROLE} yet; add it to one in ${config.path}`,
        records.installs.length === 0
          ? `Next, point a client at weir: weir install CLIENT`
          : needsVariables && `So that a client hands weir its variables, run again: weir install CLIENT`,
      ];
      for (const note of notes) if (note) tell(hanging("", withConfig(note, flags.config)));
    }),
});
