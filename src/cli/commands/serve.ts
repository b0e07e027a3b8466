import { UsageError, WeirError } from "../../base/errors.ts";
import { loadSetup } from "../../config/setup.ts";
import { parseAddress } from "../../front/http/address.ts";
import { Bearers } from "../../front/http/bearer.ts";
import { serveUntilEnded } from "../../front/serve.ts";
import { Coordinator } from "../../gateway/coordinator.ts";
import { followEdits } from "../../gateway/live_edits.ts";
import { SqliteStore } from "../../store/sqlite/sqlite_store.ts";
import { defineCommand } from "../command.ts";
import { CONFIG_FLAG, configPath, pickSession, SESSION_FLAG } from "../common.ts";

export const command = defineCommand({
  usage: ["serve [--session NAME] [--frozen]", "serve --http ADDR [--frozen]"],
  about: "Runs the gateway: for one client on stdio, or for many over HTTP, where a bearer token picks the session.",
  example: "weir serve --config ~/weir/weir.kdl --session alice",
  flags: {
    ...CONFIG_FLAG,
    ...SESSION_FLAG,
    http: { value: "ADDR", help: "serve /mcp on [HOST]:PORT; no host means loopback" },
    frozen: { help: "never write a lock; a tool without a lock entry is left out" },
  },
  async run({ flags }): Promise<void> {
    if (flags.http && flags.session) throw new UsageError("over HTTP the token picks the session; leave out --session");
    const address = flags.http === undefined ? undefined : parseAddress(flags.http);
    const setup = await loadSetup(configPath(flags.config));
    const session = address ? undefined : pickSession(setup.config, flags.session).name;
    await using store = new SqliteStore();
    await using gateway = new Coordinator(setup, { store, frozen: flags.frozen });
    using _edits = followEdits(gateway);
    if (!address) return await serveUntilEnded(gateway, { principal: gateway.principalOf(session!) });
    const bearers = new Bearers(() => gateway.config);
    if (bearers.size === 0) {
      throw new WeirError(`no session can be reached over HTTP; give one a token, such as: token env "MY_TOKEN"`);
    }
    await serveUntilEnded(gateway, {
      address,
      authenticate: (header) => {
        const name = bearers.sessionOf(header);
        return name === undefined ? undefined : gateway.principalOf(name);
      },
    });
  },
});
