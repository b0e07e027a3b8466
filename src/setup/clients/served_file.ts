// Which gateway file an entry of weir's serves.
import { isAbsolute } from "node:path";
import { statIfPresent } from "../../base/files.ts";
import { resolveFrom } from "../../base/folders.ts";
import { defaultGatewayFile } from "../../config/location.ts";
import { member, objectOrEmpty } from "../../wire/json.ts";
import { entryNameFor, type Place } from "./client_file.ts";
import { launchesWeir, weirTarget } from "./server_entry.ts";

/** As the entry names it. Undefined unless the entry runs `weir serve`. */
export function gatewayFileOf(entry: unknown): string | undefined {
  const { config, standalone } = weirTarget(entry);
  if (!launchesWeir(entry) || standalone) return undefined;
  return config ?? defaultGatewayFile(String(objectOrEmpty(objectOrEmpty(entry).env).WEIR_CONFIG ?? ""));
}

/** The gateway file that a place's entry serves instead of `gateway`, unless that file is gone. */
export function otherGatewayFile(place: Place, gateway: string): string | undefined {
  const named = gatewayFileOf(member(place.servers, entryNameFor(place)));
  if (named === undefined) return undefined;
  const path = resolveFrom(place.project ?? "", named);
  // Only the client knows where a relative path or a variable leads.
  if (!statIfPresent(path)) return isAbsolute(named) ? undefined : named;
  return statIfPresent(gateway) && Deno.realPathSync(path) === Deno.realPathSync(gateway) ? undefined : path;
}
