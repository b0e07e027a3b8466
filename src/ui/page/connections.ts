// The Connections tab: the apps that a person reaches with their own account.
import type { ShownConnection } from "../routes.ts";
import { ask, loader, messageOf } from "./api.ts";
import { button, byId, el, keepDrawn, marked, sentence } from "./dom.ts";

function card({ app, isConnected, signIn, neededScope, values }: ShownConnection): HTMLElement {
  const failure = el("p.failure", { role: "alert" });
  const controls = el("fieldset");
  const inputs = values.map(({ name, isSet }) => {
    return el("input", { type: "password", name, autocomplete: "off", placeholder: isSet ? "Saved" : "Not saved yet" });
  });

  function action(selector: "button" | "button.primary", label: string, send: () => Promise<unknown>): HTMLElement {
    const element = button(selector, label, async () => {
      [controls.disabled, element.ariaBusy, failure.textContent] = [true, "true", ""];
      await send().then(load).catch((error) => failure.textContent = sentence(messageOf(error)));
      [controls.disabled, element.ariaBusy] = [false, null];
    });
    return element;
  }

  async function save(): Promise<void> {
    const typed = inputs.filter(({ value }) => value).map(({ name, value }) => [name, value]);
    await ask("POST api/values", { app, values: JSON.stringify(Object.fromEntries(typed)) });
    for (const input of inputs) input.value = "";
  }

  async function connect(): Promise<void> {
    location.assign((await ask("POST api/connect", { app })).url);
  }

  const saver = action("button.primary", "Save", save);
  for (const input of inputs) input.addEventListener("keydown", ({ key }) => key === "Enter" && saver.click());
  const isSignedIn = signIn === "signed_in";
  const hasAny = values.some(({ isSet }) => isSet) || (signIn ?? "none") !== "none";
  controls.append(
    ...inputs.map((input) => el("label", {}, el("code", {}, marked(input.name)), input)),
    el(
      "div.actions",
      {},
      hasAny && action("button", "Disconnect", () => ask("POST api/disconnect", { app })),
      values.length > 0 && saver,
      signIn && action(isSignedIn ? "button" : "button.primary", isSignedIn ? "Sign in again" : "Connect", connect),
    ),
  );
  const state = isConnected
    ? el("span.tag.go", {}, "connected")
    : el("span.tag.wait", {}, signIn === "expired" ? "sign-in expired" : "not connected");
  const note = neededScope
    ? el("p.note", {}, "A call lacked the scope ", marked(neededScope), ". Sign in again to add it.")
    : isConnected && el("p.note", {}, "If a call sent you here, go back to your client and make it again.");
  return el(
    "article.card.connection",
    { "aria-label": app },
    el("header", {}, el("h2", {}, app), state),
    note,
    controls,
    failure,
  );
}

const askConnections = loader("GET api/connections", (connections) => {
  keepDrawn(byId("connection-cards"), connections.map((connection) => [connection, () => card(connection)]));
  byId("no-connections").hidden = connections.length > 0;
});

export function load(): Promise<void> {
  return askConnections({});
}

/** A server can end a sign-in at any time, so each pulse asks again. */
export function stamp(): unknown {
  return performance.now();
}
