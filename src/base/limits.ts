export const MIB = 1024 * 1024;

export const MAX_MESSAGE_BYTES = 64 * MIB;
export const MAX_NESTING = 128;
export const MAX_TOOLS = 10_000;
export const MAX_PAGES = 1_000;
export const MAX_FILE_BYTES = 4 * MIB;
export const MAX_CALLS_IN_FLIGHT = 256;
export const MAX_INSTRUCTION_BYTES = 500;

/** With more than this waiting for a peer to read it, nothing new is started for that peer. */
export const MAX_BACKLOG_BYTES = 2 * MAX_MESSAGE_BYTES;

export const MESSAGE_LIMIT = `the limit of ${MAX_MESSAGE_BYTES / MIB} MiB for one message`;
