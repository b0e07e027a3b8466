import type { IdentityConfig } from "../../config/types.ts";
import type { Coordinator } from "../../gateway/coordinator.ts";
import type { Principal } from "../../gateway/principal.ts";
import { Bearers } from "./bearer.ts";
import type { AccessTokens } from "./sign_in/access_tokens.ts";

export interface RefusedToken {
  /** What was refused, such as "expired token". It holds no part of the token. */
  refused: string;
  /** Set when the fault is not the client's, so that a new sign-in would not help. */
  unavailable?: string;
}

/** Who may call over HTTP. */
export interface Authentication {
  /** Is given the `Authorization` header. */
  authenticate(authorization: string | null): Principal | RefusedToken | Promise<Principal | RefusedToken>;
  /** Why some who should be admitted cannot be at present. */
  problem?(): Promise<string | undefined>;
}

/** Admits the tokens of the gateway file's sessions, and those of its identity provider. */
export class TokenAuthentication implements Authentication, AsyncDisposable {
  #bearers = new Bearers(() => this.gateway.config);
  #accessTokens: Promise<AccessTokens> | undefined;

  constructor(private readonly gateway: Coordinator) {}

  get admitsAnyone(): boolean {
    return this.#bearers.size > 0 || this.gateway.config.identity !== undefined;
  }

  authenticate(authorization: string | null): Principal | RefusedToken | Promise<Principal | RefusedToken> {
    const token = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1];
    if (token === undefined) return { refused: authorization ? "unknown token" : "no token" };
    const session = this.#bearers.sessionOf(token);
    if (session !== undefined) return this.gateway.principalOf(session);
    return this.#withIdentity((tokens, identity) => tokens.principalOf(token, identity)) ??
      { refused: "unknown token" };
  }

  async problem(): Promise<string | undefined> {
    return await this.#withIdentity((tokens, identity) => tokens.problem(identity));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    (await this.#accessTokens)?.[Symbol.dispose]();
  }

  #withIdentity<T>(use: (tokens: AccessTokens, identity: IdentityConfig) => Promise<T>): Promise<T> | undefined {
    const { config: { identity }, clock } = this.gateway;
    if (!identity) return undefined;
    this.#accessTokens ??= import("./sign_in/access_tokens.ts")
      .then(({ AccessTokens }) => new AccessTokens(() => this.gateway.config, clock));
    return this.#accessTokens.then((tokens) => use(tokens, identity));
  }
}
