import type { View } from "../catalog/view.ts";
import type { Access } from "../gateway/access.ts";
import { SUBSCRIPTION_ID } from "../wire/eras.ts";
import { isObject, parseJson } from "../wire/json.ts";
import { type Answer, invalidParams, notificationText, success } from "../wire/jsonrpc.ts";
import type { OpenRequest } from "./open_request.ts";

const LIST_CHANGED = "notifications/tools/list_changed";

/** Tells one client when its list has changed. */
export class Subscriptions {
  #subscribers = new Set<() => void>();
  #watch: Disposable | undefined;
  #known: View | undefined;
  #listing = 0;
  #isLegacy = false;

  constructor(private readonly access: Access) {}

  /** The view for a list from its start, which the client is then taken to know. */
  async freshView(): Promise<View> {
    this.#listing++;
    await this.access.prepareList().finally(() => this.#listing--);
    return this.#known = this.access.view;
  }

  /** A legacy client is told without asking. */
  tellAlways(push: (text: string) => void): void {
    if (!this.#isLegacy) this.#add(() => push(notificationText(LIST_CHANGED)));
    this.#isLegacy = true;
  }

  listen(request: OpenRequest): Answer | undefined {
    const { id, params, channel } = request;
    if (!isObject(params.notifications)) return invalidParams("subscriptions/listen needs notifications");
    const _meta = { [SUBSCRIPTION_ID]: parseJson(id) };
    const wanted = params.notifications.toolsListChanged === true;
    const notifications = wanted ? { toolsListChanged: true } : {};
    channel.send(notificationText("notifications/subscriptions/acknowledged", { _meta, notifications }));
    const tell = (): void => {
      if (wanted && !request.ended) channel.send(notificationText(LIST_CHANGED, { _meta }));
    };
    this.#add(tell);
    request.work = {
      cancel: () => this.#subscribers.delete(tell),
      interrupt: () => {},
      lastAnswer: () => success({ resultType: "complete", _meta }),
    };
  }

  close(): void {
    this.#watch?.[Symbol.dispose]();
  }

  #add(tell: () => void): void {
    this.#subscribers.add(tell);
    this.#known ??= this.access.view;
    this.#watch ??= this.access.onChange(() => {
      // A list that is being prepared will have the change in it.
      if (this.#listing > 0) return;
      const [before, now] = [this.#known, this.#known = this.access.view];
      if (before && !now.listsSameAs(before)) this.#subscribers.forEach((each) => each());
    });
  }
}
