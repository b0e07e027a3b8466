// One person's own accounts at the per-user apps that their roles bind.
import * as z from "zod/mini";
import { Account } from "../../auth/account.ts";
import { needsAccount } from "../../auth/needs_account.ts";
import { WeirError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Coordinator } from "../../gateway/coordinator.ts";
import type { Handlers } from "../routes.ts";
import type { SignedInViewer } from "../viewer.ts";

const Values = z.record(z.string(), z.string());

function readValues(text: string): Record<string, string> {
  try {
    return Values.parse(JSON.parse(text));
  } catch {
    // The parser's own message would repeat the secret.
    throw new WeirError("values must be a JSON object of texts");
  }
}

export class Connections {
  /** By app. */
  #accounts = new Map<string, Account>();

  constructor({ store, config, catalog, clock }: Coordinator, person: SignedInViewer, private readonly origin: string) {
    const bound = new Set(person.subject.roles.flatMap((role) => config.roles.get(role) ?? []).map(({ app }) => app));
    for (const { config: app, guardfile } of catalog.setup.apps) {
      if (!app.perUser || !app.enabled || !bound.has(app.name) || !guardfile) continue;
      const { endpoint } = guardfile;
      if (needsAccount(endpoint)) {
        this.#accounts.set(app.name, new Account({ store, config, owner: person.id, app, endpoint, clock }));
      }
    }
  }

  account(app = ""): Account {
    const account = this.#accounts.get(app);
    if (!account) throw new WeirError(`you have no app ${quote(app)} that takes an account of your own`);
    return account;
  }

  routes(): Partial<Handlers> {
    return {
      "GET api/connections": () =>
        Promise.all(this.#accounts.entries().map(async ([app, account]) => ({ app, ...await account.state() }))),
      "POST api/connect": async ({ app }) => {
        // With an address for each app, one server's issuer cannot pose as another's.
        return { url: await this.account(app).startSignIn(`${this.origin}/ui/connected/${app}`) };
      },
      "POST api/values": ({ app, values = "" }) => this.account(app).setValues(readValues(values)).then(() => null),
      "POST api/disconnect": ({ app }) => this.account(app).disconnect().then(() => null),
    };
  }
}
