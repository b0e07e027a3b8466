// Whether what a team's gateway depends on is there: its values, its database and its identity provider.
import { messageOf } from "../../base/errors.ts";
import type { Config } from "../../config/types.ts";
import { resolveValue } from "../../guardfile/providers.ts";
import type { ValueSource } from "../../guardfile/types.ts";
import { openStore } from "../../store/open.ts";
import { readVaultKey } from "../../store/vault.ts";
import { causeAndStep, type Diagnosis, problem } from "./diagnosis.ts";
import { openFileFindings } from "./files.ts";

interface Part {
  /** The node. */
  about: string;
  sources: (ValueSource | undefined)[];
  /** Rejects with the cause and the next step. */
  check?(offline: boolean): Promise<void>;
}

function* partsOf(config: Config): Generator<Part> {
  const { store, identity, webhook } = config;
  if (store) {
    yield {
      about: "store",
      sources: [store.kind === "postgres" ? store.url : undefined, store.key],
      async check(offline): Promise<void> {
        if (store.key) readVaultKey(store.key);
        if (offline || store.kind !== "postgres") return;
        await using opened = await openStore(config);
        await opened.head();
      },
    };
  }
  if (identity) {
    yield {
      about: `identity ${identity.name}`,
      sources: [identity.pageClient?.secret],
      async check(offline): Promise<void> {
        if (offline) return;
        const { fetchKeys } = await import("../../front/http/sign_in/issuer_keys.ts");
        await fetchKeys(identity.issuer);
      },
    };
  }
  // Posting to it would tell the whole team.
  if (webhook) yield { about: "webhook", sources: [webhook.url] };
}

export async function teamFindings(config: Config, offline: boolean): Promise<Diagnosis[]> {
  const findings = [...partsOf(config)].map(async ({ about, sources, check }) => {
    const given = sources.filter((source) => source !== undefined);
    const exposed = openFileFindings(about, given);
    try {
      for (const source of given) resolveValue(source);
      await check?.(offline);
      return exposed;
    } catch (error) {
      return [problem(about, ...causeAndStep(messageOf(error), `correct it in ${config.path}`)), ...exposed];
    }
  });
  return (await Promise.all(findings)).flat();
}
