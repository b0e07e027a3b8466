import assert from "node:assert/strict";
import { apiOf, DEFAULT_REGISTRY } from "../../src/registry/client.ts";
import { endpointOf, packageCommandOf, readEntry } from "../../src/registry/entry.ts";
import { commandLineOf, remarksOn } from "../../src/registry/entry_package.ts";
import { isPinned, packageOf, withVersion } from "../../src/guardfile/package_command.ts";
import { entry, remote, startRegistry } from "../support/registry.ts";
import { realServer } from "../support/servers.ts";
import { World } from "../support/world.ts";
import { fakeProgram } from "./launchers.ts";

const DIGEST = `sha256:${"ab".repeat(32)}`;

for (
  const [line, expected, pinned, at9] of [
    ["npx -y @a/b@1.2.3 --port 1", "npm @a/b 1.2.3", true, "-y @a/b@9 --port 1"],
    ["/opt/node/bin/npx b", "npm b", false, "b@9"],
    ["npx --registry http://127.0.0.1 -y b@latest", "npm b latest", false, "--registry http://127.0.0.1 -y b@9"],
    ["npx -p b@^1.2.0 run-b", "npm b ^1.2.0", false, "-p b@9 run-b"],
    ["npx --package=b@1.0.0-rc.1 run-b", "npm b 1.0.0-rc.1", true, "--package=b@9 run-b"],
    ["cmd /c npx.cmd -y b@1", "npm b 1", false, "/c npx.cmd -y b@9"],
    ["uvx --python 3.12 b --from x", "pypi b", false, "--python 3.12 b@9 --from x"],
    ["uvx b==0.6", "pypi b 0.6", true, "b@9"],
    ["uvx --from b[cli]>=1 run-b", "pypi b[cli] >=1", false, "--from b[cli]==9 run-b"],
    ["docker run -i --rm -e A -v /a:/b a/b serve", "oci a/b", false, "run -i --rm -e A -v /a:/b a/b:9 serve"],
    [
      "podman run -it --name=n localhost:5000/b:v1",
      "oci localhost:5000/b v1",
      true,
      "run -it --name=n localhost:5000/b:9",
    ],
    [`docker run b:latest@${DIGEST}`, `oci b ${DIGEST}`, true, "run b:9"],
  ] as const
) {
  Deno.test(`${line} runs ${expected}`, () => {
    const [command, ...args] = line.split(" ");
    const found = packageOf(command, args);
    assert.equal([found.kind, found.name, found.version].join(" ").trim(), expected);
    assert.deepEqual([isPinned(found), withVersion(command, args, "9").join(" ")], [pinned, at9]);
  });
}

Deno.test("a path, a URL or another program is no package", () => {
  for (
    const line of ["node b.js", "npx ./b", "npx github:a/b", "uvx --from git+https://x.example/b b", "docker exec b"]
  ) {
    const [command, ...args] = line.split(" ");
    assert.equal(packageOf(command, args), undefined, line);
  }
});

const named = (name: string, more = {}) => ({ type: "named", name, ...more });
const positional = (more: object) => ({ type: "positional", ...more });
const pack = (registryType: string, more = {}) => ({ registryType, identifier: "notes", version: "1.2.3", ...more });
const VARIABLES = [
  { name: "NOTES_TOKEN", isRequired: true, isSecret: true },
  { name: "LEVEL", default: "info" },
  { name: "MODE", value: "stdio" },
  { name: "SET" },
  { name: "UNSET" },
];

for (
  const [title, packages, line, blanks = []] of [
    [
      "npm, with its variables",
      [pack("npm", { environmentVariables: VARIABLES })],
      "--env NOTES_TOKEN --env 'LEVEL={literal:info}' --env 'MODE={literal:stdio}' --env SET -- npx -y notes@1.2.3",
    ],
    [
      "arguments of every kind",
      [pack("pypi", {
        runtimeHint: "sh",
        runtimeArguments: [named("--python", { value: "3.12" }), named("--isolated")],
        packageArguments: [
          positional({ value: "serve" }),
          named("--port"),
          named("--host", { default: "localhost" }),
          named("--fast", { format: "boolean", default: "true" }),
          named("--slow", { format: "boolean", default: "false" }),
          named("--db", { value: "{file}.db", variables: { file: { default: "my notes" } } }),
          named("--filter", { value: `{"a":1}` }),
        ],
      })],
      `-- uvx --python 3.12 --isolated notes@1.2.3 serve --host localhost --fast --db 'my notes.db' --filter '{"a":1}'`,
    ],
    ["an image, whose variables stay out of the command", [pack("oci", {
      identifier: "images.example/notes:2",
      runtimeArguments: [
        positional({ value: "run" }),
        named("-i"),
        named("-e", { value: "KEY={key}" }),
        named("--network", { value: "none" }),
      ],
      environmentVariables: [{ name: "SET" }],
    })], "--env KEY --env SET -- docker run -i --rm --network none -e KEY -e SET images.example/notes:2"],
    [
      "an image of another registry",
      [pack("oci", { registryBaseUrl: "https://images.example" })],
      "-- docker run -i --rm images.example/notes:1.2.3",
    ],
    [
      "a package whose registry is left to the user's setting",
      [pack("npm", { registryBaseUrl: "https://npm.example" })],
      "-- npx -y notes@1.2.3",
    ],
    [
      "the first that can be run",
      [pack("nuget"), pack("npm", { transport: { type: "sse" } }), pack("pypi")],
      "-- uvx notes@1.2.3",
    ],
    [
      "a value that only the user knows",
      [pack("npm", { packageArguments: [positional({ valueHint: "target_dir", isRequired: true })] })],
      "-- npx -y notes@1.2.3 TARGET_DIR",
      ["TARGET_DIR"],
    ],
    ["a name that is a flag", [pack("npm", { identifier: "--call=x" })], "-- npx -y PACKAGE@1.2.3", ["PACKAGE"]],
    ["a version that is a URL", [pack("npm", { version: "https://x.example/a.tgz" })], "-- npx -y notes@VERSION", [
      "VERSION",
    ]],
  ]
) {
  Deno.test(`a registry's package becomes a command: ${title}`, () => {
    const read = readEntry(entry("example.notes/mcp", { packages }));
    const options = { isSet: (name) => name === "SET" };
    const found = packageCommandOf(read, "https://registry.example", options);
    assert.deepEqual([commandLineOf(found.endpoint), found.blanks], [line, blanks]);
    assert.throws(
      () => endpointOf(read, "https://registry.example", undefined, options),
      ({ message }) => message.endsWith(`run: weir pull example.notes/mcp ${line}`),
    );
  });
}

Deno.test("a secret comes from the user whatever it is called, and never stands in the command", () => {
  const secret = { isSecret: true, isRequired: true };
  const packages = [pack("npm", {
    environmentVariables: [
      { name: "DB_DSN", ...secret, default: "postgres://example" },
      { name: "LOGIN", value: "Bearer {token}", isRequired: true, variables: { token: { ...secret, default: "abc" } } },
    ],
    packageArguments: [
      named("--api-key", { ...secret, default: "example" }),
      named("--header", { value: "X-Pass: {pass}", variables: { pass: secret } }),
      named("--unset", { isSecret: true }),
    ],
  })];
  const found = packageCommandOf(readEntry(entry("example.notes/mcp", { packages })), "https://registry.example", {});
  assert.equal(
    commandLineOf(found.endpoint),
    "--env DB_DSN --env LOGIN --argument API_KEY --argument PASS -- npx -y notes@1.2.3 --api-key API_KEY --header PASS",
  );
  assert.deepEqual(remarksOn(found), [
    `LOGIN must hold all of "Bearer {token}", filled in`,
    `PASS must hold all of "X-Pass: {pass}", filled in`,
  ]);
});

Deno.test("--argument gives a server a value that its guardfile does not hold", async () => {
  await using world = new World();
  world.env.PLACE = world.path("private-4f9c2a71");
  world.write("private-4f9c2a71/a", "text");
  const command = ["--", ...realServer("filesystem", "PLACE")];
  assert.match((await world.weir("add", "files", "--argument", "PLAZE", ...command)).stderr, /has no word PLAZE/);
  assert.equal((await world.weir("add", "files", "--argument", "PLACE", ...command)).code, 0);
  assert.ok(!world.read("files.mcp.kdl").includes("4f9c2a71"));
  const { content } = await (await world.serve()).call("files__read_text_file", { path: `${world.env.PLACE}/a` });
  assert.equal(content[0].text, "text");
});

Deno.test("only the official registry must give a status, and only it gets /v0.1 unasked", () => {
  const plain = readEntry({ server: entry("example.notes/mcp", remote("https://notes.example/mcp")).server });
  assert.equal(endpointOf(plain, "https://registry.example").url, "https://notes.example/mcp");
  assert.throws(() => endpointOf(plain, DEFAULT_REGISTRY), { state: "not active", message: /status is missing/ });
  assert.deepEqual(
    [DEFAULT_REGISTRY, `${DEFAULT_REGISTRY}/v0`, "https://registry.example", "https://registry.example/v0.1"].map(
      apiOf,
    ),
    [
      `${DEFAULT_REGISTRY}/v0.1`,
      `${DEFAULT_REGISTRY}/v0`,
      "https://registry.example/v0",
      "https://registry.example/v0.1",
    ],
  );
});

Deno.test("add shows a package's command and runs it only after a yes, and pull never does", async () => {
  await using world = new World();
  const runs = fakeProgram(
    world,
    "npx",
    `shift 2; exec ${realServer("filesystem").map((word) => `'${word}'`).join(" ")} "$@"`,
  );
  const packages = [
    pack("npm", { environmentVariables: [VARIABLES[0]], packageArguments: [positional({ value: world.dir })] }),
  ];
  const { url } = startRegistry(world, [entry("example.notes/mcp", { packages })]);
  const weir = (verb: string, ...flags: string[]) => world.weir(verb, "example.notes/mcp", "--registry", url, ...flags);
  const line = `--env NOTES_TOKEN -- npx -y notes@1.2.3 ${world.dir}`;

  assert.match((await weir("add", "--yes")).stderr, /NOTES_TOKEN is not set/);
  world.env.NOTES_TOKEN = "t0ken-of-the-user";
  const [hint, unasked] = [await weir("pull"), await weir("add")];
  assert.ok(hint.stderr.includes(line) && unasked.stdout.includes(line));
  assert.deepEqual([hint.code, unasked.code, runs(), world.exists("weir.kdl")], [1, 1, [], false]);

  const added = await weir("add", "--yes");
  assert.match(added.stdout, /Added notes for me: 10 of 14 tools/, added.stderr);
  assert.match(world.read("notes.mcp.kdl"), /env "NOTES_TOKEN" env "NOTES_TOKEN"/);
  assert.ok(!(added.stdout + added.stderr + world.read("notes.mcp.kdl")).includes(world.env.NOTES_TOKEN));
  assert.ok((await (await world.serve()).names()).includes("notes__read_text_file"));
});
