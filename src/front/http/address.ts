import { UsageError } from "../../base/errors.ts";
import { isLoopbackName } from "../../base/loopback.ts";
import { quote } from "../../base/text.ts";

export interface Address {
  /** As in a URL, so an IPv6 address has its brackets. */
  hostname: string;
  port: number;
}

/** Reads `PORT`, `:PORT` or `HOST:PORT`. No host means loopback, and port 0 any free one. */
export function parseAddress(text: string): Address {
  const [, host, port] = /^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i.exec(text) ?? [];
  if (!(Number(port) <= 65535)) throw new UsageError(`${quote(text)} is not an address; write :8080 or HOST:8080`);
  return { hostname: host?.toLowerCase() || "127.0.0.1", port: Number(port) };
}

export function isLoopback({ hostname }: Address): boolean {
  return isLoopbackName(hostname);
}
