import { delimiter } from "node:path";
import type { Endpoint } from "../guardfile/types.ts";
import { lastingFolders, withVariables } from "./clients/inherited.ts";

/** A client that was started from a GUI has a bare PATH, so a guardfile records the one that found its command. */
export function withRecordedPath(endpoint: Endpoint): Endpoint {
  return withVariables(endpoint, { PATH: lastingFolders().join(delimiter) });
}
