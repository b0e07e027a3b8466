import { userInfo } from "node:os";

/** The name of the operating system's account that runs this process. */
export function accountName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // In a container, the user's id may have no entry.
    return undefined;
  }
}
