import type { Client } from "@modelcontextprotocol/client";
import { delay, settlesWithin } from "../base/async.ts";
import type { ConnectPlan } from "./plan.ts";
import {
  clientCapabilities,
  explainFailure,
  firstMode,
  type HandshakeMode,
  secondMode,
  shakeHands,
} from "./handshake.ts";
import { HttpLink } from "./http_link.ts";
import { type ConnectionContext, UpstreamError } from "./link.ts";
import { Relay, type RelayEvents } from "./relay.ts";
import { openStdioLink } from "./stdio_link.ts";

const SUBSCRIBE_WAIT_MS = 1000;
const RESUBSCRIBE_MS = 5000;

/** One MCP session with an upstream, of either era. */
export class Connection {
  relay!: Relay;
  client!: Client;
  #established = false;
  #closed = false;

  constructor(
    private readonly plan: ConnectPlan,
    private readonly context: ConnectionContext,
    private readonly events: RelayEvents,
  ) {}

  async open(): Promise<void> {
    const first = firstMode(this.plan);
    try {
      await this.#attempt(first).catch(async (error) => {
        const second = secondMode(first, error, this.relay.ended !== undefined);
        if (!second || this.#closed) throw error;
        await this.relay.link.close();
        await this.relay.link.gone;
        await this.#attempt(second);
      });
    } catch (error) {
      const { ended } = this.relay;
      await this.close();
      throw ended ? new UpstreamError(ended) : explainFailure(error, this.context.secrets);
    }
    this.#established = true;
    if (this.relay.era === "modern" && this.client.getServerCapabilities()?.tools?.listChanged) {
      await settlesWithin(new Promise<void>((subscribed) => this.#subscribe(subscribed)), SUBSCRIBE_WAIT_MS);
    }
  }

  /** Safe at any time, also while `open` is under way. */
  async close(): Promise<void> {
    this.#closed = true;
    this.relay?.closed("weir has closed the connection");
    await this.relay?.link?.close();
  }

  async #attempt(opening: HandshakeMode): Promise<void> {
    const { plan, context } = this;
    const relay: Relay = this.relay = new Relay(clientCapabilities(plan), {
      ...this.events,
      closed: (cause) => relay === this.relay && this.#established && !this.#closed && this.events.closed(cause),
    });
    const { endpoint } = plan;
    relay.link = endpoint.transport === "stdio"
      ? openStdioLink(endpoint, plan.launch!, relay, context)
      : await HttpLink.open(endpoint, plan.proxy, relay, context);
    if (this.#closed) throw new UpstreamError("weir has closed the connection");
    this.client = await shakeHands(relay.link, plan, opening);
    relay.era = this.client.getProtocolEra() ?? "legacy";
  }

  /** A modern upstream announces changes only to a subscriber. */
  async #subscribe(subscribed: () => void): Promise<void> {
    for (; !this.relay.ended; await delay(RESUBSCRIBE_MS)) {
      const subscription = await this.client.listen({ toolsListChanged: true }).catch(() => undefined);
      subscribed();
      await subscription?.closed;
    }
  }
}
