// Nodes for a team that need one another.
import { needsAccount } from "../../auth/needs_account.ts";
import { quote } from "../../base/text.ts";
import type { Setup } from "../../config/setup.ts";
import { userValueNames } from "../../guardfile/user_values.ts";
import { error, type Finding, warning } from "./finding.ts";

const ADD_PAGE = "add an identity with a page-client";

function* accountFindings({ config: { path, store, identity }, apps }: Setup): Generator<Finding> {
  for (const { config: { name, perUser, gatewayFiles }, guardfile } of apps) {
    // A guardfile by itself does not say how it is served.
    if (!guardfile || !gatewayFiles) continue;
    const { endpoint } = guardfile;
    const about = `${path}: app ${quote(name)}`;
    const [value] = userValueNames(endpoint);
    if (!perUser) {
      if (value) yield error(`${about} has a guardfile with user ${quote(value)}; give the app per-user=#true`);
    } else if (needsAccount(endpoint)) {
      if (!store?.key) yield error(`${about} is per-user, and personal credentials need a key; add key to store`);
      if (!identity?.pageClient) yield error(`${about} is per-user, and people connect it on the page; ${ADD_PAGE}`);
    } else if (endpoint.transport !== "stdio") {
      yield warning(
        `${about} is per-user, but everyone reaches it as the same account; use auth oauth or user "NAME" in its guardfile`,
      );
    }
  }
}

function* approverFindings({ config: { rules, identity } }: Setup): Generator<Finding> {
  const given = new Set(identity?.groups.values().flatMap(({ roles }) => roles));
  for (const { name, where, approvers } of rules) {
    if (!approvers) continue;
    const about = `${where}: nobody can approve under the rule ${quote(name)}`;
    if (!identity?.pageClient) yield error(`${about}, since approvers sign in to the page; ${ADD_PAGE}`);
    else if (!approvers.some((role) => given.has(role))) {
      yield error(`${about}, since no group gives the role ${approvers.map(quote).join(" or ")}; add it to one`);
    }
  }
  for (const role of identity?.admins.filter((role) => !given.has(role)) ?? []) {
    yield warning(`${identity!.where}: admins names the role ${quote(role)}, which no group gives; add it to one`);
  }
}

export function* teamFindings(setup: Setup): Generator<Finding> {
  yield* accountFindings(setup);
  yield* approverFindings(setup);
}
