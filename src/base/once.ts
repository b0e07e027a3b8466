/** Gives what `make` makes, and calls it only the first time. */
export function once<T extends object>(make: () => T): () => T {
  let made: T | undefined;
  return () => made ??= make();
}
