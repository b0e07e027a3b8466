import { messageOf, WeirError } from "../base/errors.ts";
import { beforeInterrupt } from "../base/shutdown.ts";
import { type AppOptions, DEFAULT_APP_OPTIONS } from "../config/types.ts";
import { EMPTY_LOCK } from "../contract/lock.ts";
import type { Listing } from "../contract/tool.ts";
import { Supervisor, type UpstreamSpec } from "./supervisor.ts";

const LAST_WORDS = 12;
/** Lines that would push the cause of a crash out of the last words. */
const STACK_FRAME = /^\s+at /;

export interface InspectOptions extends Partial<AppOptions> {
  /** Receives what the upstream prints and what weir notes about it. Default: a failure ends with the last lines. */
  log?: (line: string) => void;
}

/** Connects as the gateway does, lists every page and disconnects. No tool is allowed, so none can be called. */
export async function inspectUpstream(
  guardfile: UpstreamSpec["guardfile"],
  { log, ...options }: InspectOptions = {},
): Promise<Listing> {
  let lastWords: string[] = [];
  const remember = (line: string): void => {
    // A server that fails at start is started twice, once for each era.
    if (!STACK_FRAME.test(line) && !lastWords.includes(line)) lastWords = [...lastWords, line].slice(-LAST_WORDS);
  };
  const expected = { allowed: [], volatile: [], lock: EMPTY_LOCK };
  const supervisor = new Supervisor({ guardfile, options: { ...DEFAULT_APP_OPTIONS, ...options }, expected }, {
    checked: () => {},
    log: log ?? remember,
  });
  using _cleanup = beforeInterrupt(() => supervisor.stop());
  try {
    return await supervisor.inspect();
  } catch (error) {
    const said = lastWords.filter((line) => !line.includes(messageOf(error)));
    throw new WeirError([messageOf(error), ...said].join("\n  "));
  } finally {
    await supervisor.stop();
  }
}
