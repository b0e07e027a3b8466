import { openStoreOf } from "../store/open.ts";
import type { Store } from "../store/store.ts";
import { configPath } from "./common.ts";

/** The store of the gateway file that `--config` names. */
export function storeFor(configFlag: string | undefined): Promise<Store> {
  let path = "";
  try {
    path = configPath(configFlag);
  } catch {
    // With no home folder there is no default gateway file, but WEIR_STATE_DIR may still name the state.
  }
  return openStoreOf(path);
}
