import type { Catalog } from "../catalog/catalog.ts";
import type { Layout } from "../catalog/layout.ts";
import type { View } from "../catalog/view.ts";
import type { Caller } from "../upstream/caller.ts";
import type { ServerIdentity } from "../wire/eras.ts";
import type { JsonObject } from "../wire/json.ts";
import type { Answer } from "../wire/jsonrpc.ts";
import type { Coordinator } from "./coordinator.ts";
import { runCall } from "./pipeline.ts";
import type { Principal } from "./principal.ts";

/** A running gateway as one principal has it. It is all that a front needs, and holds no state of its own. */
export class Access {
  constructor(
    readonly gateway: Coordinator,
    readonly principal: Principal,
    private readonly layout: Layout = gateway.layout,
  ) {}

  get catalog(): Catalog {
    return this.gateway.catalogIn(this.layout);
  }

  /** Another object after any change that may bear on it. */
  get view(): View {
    return this.catalog.viewFor(this.principal);
  }

  /** How weir introduces itself. */
  get identity(): ServerIdentity {
    return this.catalog.identityFor(this.view);
  }

  /** Makes the next list complete, unless an upstream that has no lock yet is slow. */
  prepareList(): Promise<void> {
    return this.gateway.lockWhatIsNew(this.view);
  }

  callTool(name: string, args: JsonObject | undefined, caller: Caller): Promise<Answer> {
    return runCall(this, { kind: "tool", name, args }, caller);
  }

  /** Calls `listener`, coalesced, whenever some list may have changed. */
  onChange(listener: () => void): Disposable {
    return this.gateway.onChange(listener);
  }

  rootsChanged(): void {
    this.gateway.pool.rootsChanged(this.principal);
  }
}
