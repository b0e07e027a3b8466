// Where a launcher gets its packages in a test: nothing leaves loopback.
import { delimiter } from "node:path";
import { pathToFileURL } from "node:url";
import { serveLoopback } from "../support/registry.ts";
import type { World } from "../support/world.ts";

/** Puts a shell script first on the world's PATH. Gives the arguments of each run so far. */
export function fakeProgram(world: World, name: string, script: string) {
  Deno.chmodSync(
    world.write(`bin/${name}`, `#!/bin/sh\necho "$*" >> '${world.path(`${name}.runs`)}'\n${script}\n`),
    0o755,
  );
  world.env.PATH = world.path("bin") + delimiter + world.env.PATH;
  return () => world.exists(`${name}.runs`) ? world.read(`${name}.runs`).trim().split("\n") : [];
}

/** An npm registry for the real npx, whose one package runs the given script at each version. The last is `latest`. */
export async function startNpm(world: World, name: string, scripts: Record<string, string>) {
  const manifestOf = (version: string) => ({ name, version, bin: { [name]: "run.mjs" } });
  for (const [version, script] of Object.entries(scripts)) {
    world.write(`npm/${version}/package/package.json`, JSON.stringify(manifestOf(version)));
    world.write(`npm/${version}/package/run.mjs`, `#!/usr/bin/env node\nawait import("${pathToFileURL(script)}");\n`);
    await world.command(["tar", "-czf", `npm/${version}.tgz`, "-C", `npm/${version}`, "package"]).output();
  }
  const url = serveLoopback(world, (request) => {
    const { pathname } = new URL(request.url);
    if (pathname.endsWith(".tgz")) return new Response(Deno.readFileSync(world.path("npm", pathname)));
    if (pathname !== `/${name}`) return new Response("{}", { status: 404 });
    const versions = Object.keys(scripts).map((
      version,
    ) => [version, { ...manifestOf(version), dist: { tarball: `${url}/${version}.tgz` } }]);
    return Response.json({ name, "dist-tags": { latest: versions.at(-1)[0] }, versions: Object.fromEntries(versions) });
  });
  world.write("home/.npmrc", `registry=${url}\nupdate-notifier=false\naudit=false\nfund=false\n`);
}
