/**
 * A map for what comes and goes with each request. V8 links each table that a `Map` has outgrown to the next, so there a
 * deleted value lives on until a full collection, and with it all that its request held. Here only an empty box does.
 */
export class InFlight<Key, Value> {
  #boxes = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  has(key: Key): boolean {
    return this.#boxes.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#boxes.set(key, { value });
  }

  delete(key: Key): boolean {
    const box = this.#boxes.get(key);
    if (box) box.value = undefined;
    return this.#boxes.delete(key);
  }

  keys(): IteratorObject<Key> {
    return this.#boxes.keys();
  }

  values(): IteratorObject<Value> {
    return this.#boxes.values().map(({ value }) => value!);
  }

  [Symbol.iterator](): IteratorObject<[Key, Value]> {
    return this.#boxes.entries().map(([key, { value }]) => [key, value!]);
  }
}
