import assert from "node:assert/strict";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { personIn } from "../../src/front/http/person.ts";
import { AccessTokens } from "../../src/front/http/sign_in/access_tokens.ts";
import { IssuerKeys, LEAST_PAUSE_MS, RENEW_AFTER_MS } from "../../src/front/http/sign_in/issuer_keys.ts";
import { FakeClock } from "../support/fake_clock.ts";

const ISSUER = "https://login.test/tenant";
const identity = {
  name: "company",
  issuer: ISSUER,
  audience: "weir",
  userClaim: "sub",
  groupsClaim: "groups",
  groups: new Map(),
};

/** An issuer whose keys have no ids, and whose metadata is only where RFC 8414 puts it. */
async function issuer() {
  const clock = new FakeClock();
  const pairs = await Promise.all([1, 2].map(() => generateKeyPair("ES256")));
  const state = { keys: await Promise.all(pairs.map(({ publicKey }) => exportJWK(publicKey))), fetches: 0 };
  const metadata = { issuer: ISSUER, jwks_uri: "https://login.test/keys" };
  const fetch = (url: string) => {
    if (url === metadata.jwks_uri) return Promise.resolve((state.fetches++, { keys: state.keys }));
    return Promise.resolve(
      url === "https://login.test/.well-known/oauth-authorization-server/tenant" ? metadata : undefined,
    );
  };
  const sign = (pair: number, lifeMs: number) =>
    new SignJWT({ iss: ISSUER, aud: "weir", sub: "ada", exp: (clock.now() + lifeMs) / 1000 })
      .setProtectedHeader({ alg: "ES256" }).sign(pairs[pair].privateKey);
  const tokens = new AccessTokens(() => ({ identity }), clock, fetch);
  const outcome = (token: string) => tokens.principalOf(token, identity).then(({ id, refused }) => refused ?? id);
  return { clock, state, metadata, fetch, sign, outcome };
}

Deno.test("a token that has been accepted is refused from the moment it expires", async () => {
  const { clock, sign, outcome } = await issuer();
  const token = await sign(1, 10_000);
  assert.equal(await outcome(token), "signed-in:company:ada");
  await clock.advance(9999);
  assert.equal(await outcome(token), "signed-in:company:ada");
  await clock.advance(1);
  assert.equal(await outcome(token), "expired token");
});

Deno.test("a key that the issuer withdraws stops working by itself, and a bad answer withdraws none", async () => {
  const { clock, state, sign, outcome } = await issuer();
  const [token, [, second]] = [await sign(0, 1e9), state.keys];
  assert.equal(await outcome(token), "signed-in:company:ada");
  state.keys = [];
  await clock.advance(RENEW_AFTER_MS);
  assert.equal(await outcome(token), "signed-in:company:ada");
  state.keys = [second];
  await clock.advance(RENEW_AFTER_MS + LEAST_PAUSE_MS);
  assert.match(await outcome(token), /has not signed/);
});

Deno.test("any number of unknown keys cost the issuer one fetch a second", async () => {
  const { clock, state, fetch } = await issuer();
  const keys = new IssuerKeys(ISSUER, clock, fetch);
  for (let tick = 0; tick < 30; tick++) {
    for (let count = 0; count < 10; count++) keys.renew();
    await clock.advance(LEAST_PAUSE_MS / 10);
  }
  assert.equal(state.fetches, 4);
});

Deno.test("keys are not taken from metadata that is another issuer's, or over plain http", async () => {
  for (
    const [change, problem] of [[{ issuer: "https://login.test" }, /calls itself/], [{
      jwks_uri: "http://login.test/keys",
    }, /not https/]]
  ) {
    const { clock, metadata, fetch } = await issuer();
    Object.assign(metadata, change);
    const keys = new IssuerKeys(ISSUER, clock, fetch);
    await keys.renew();
    assert.equal(keys.current, undefined);
    assert.match(keys.problem, problem);
  }
});

Deno.test("groups may be one name or nested, and a claim whose name has dots comes first", () => {
  const groupsIn = (claims: object, groupsClaim: string) =>
    personIn({ sub: "ada", ...claims }, { ...identity, groupsClaim }).groups;
  assert.deepEqual(groupsIn({ groups: "one" }, "groups"), ["one"]);
  assert.deepEqual(groupsIn({ groups: ["one", 7, ["two"]] }, "groups"), ["one"]);
  assert.deepEqual(groupsIn({ realm: { roles: ["nested"] } }, "realm.roles"), ["nested"]);
  assert.deepEqual(groupsIn({ "realm.roles": ["own"], realm: { roles: ["nested"] } }, "realm.roles"), ["own"]);
  assert.deepEqual(groupsIn({}, "constructor.name"), []);
  for (const sub of ["", "a\0b", "a\nb", 7]) assert("problem" in personIn({ sub }, identity));
});
