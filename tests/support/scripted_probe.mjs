// A server that runs the JavaScript it is given, so that a test can try what its sandbox lets it do.
import * as fs from "node:fs";
import * as http from "node:http";
import * as net from "node:net";
import * as os from "node:os";
import process from "node:process";
import { createInterface } from "node:readline";

/** The body or the status that `url` gives through the proxy. */
const get = (url) =>
  new Promise((resolve, reject) => {
    const { hostname, port } = new URL(process.env.HTTP_PROXY);
    http.get({ hostname, port, path: url }, (reply) => {
      if (reply.statusCode === 200) reply.on("data", (body) => resolve(String(body)));
      else resolve(reply.statusCode);
    }).on("error", reject);
  });
const connect = (...to) =>
  new Promise((resolve, reject) => net.connect(...to, () => resolve("connected")).on("error", reject));
const run = (code) => new Function("fs", "os", "get", "connect", `return ${code}`)(fs, os, get, connect);

createInterface({ input: process.stdin }).on("close", () => process.exit()).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const answer = (member) => id !== undefined && console.log(JSON.stringify({ jsonrpc: "2.0", id, ...member }));
  if (method === "initialize") {
    const { protocolVersion } = params;
    answer({ result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "probe", version: "1" } } });
  } else if (method === "tools/list") answer({ result: { tools: [{ name: "run", inputSchema: { type: "object" } }] } });
  else if (method !== "tools/call") answer({ error: { code: -32601, message: "Method not found" } });
  else {
    const text = await Promise.resolve(params.arguments.code).then(run).catch((error) => `failed: ${error.code}`);
    answer({ result: { content: [{ type: "text", text: String(text) }] } });
  }
});
