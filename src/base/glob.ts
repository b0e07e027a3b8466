/** Whether `name` matches `glob`, in which `*` is the only wildcard. It never backtracks. */
export function matchesGlob(glob: string, name: string): boolean {
  if (glob === "*" || glob === name) return true;
  const parts = glob.split("*");
  const last = parts.pop()!;
  if (parts.length === 0 || !name.startsWith(parts[0])) return false;
  let at = 0;
  for (const part of parts) {
    at = name.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return name.length - last.length >= at && name.endsWith(last);
}

/** Whether `glob` matches some name that starts with `prefix`. */
export function mayStartWith(glob: string, prefix: string): boolean {
  const [start] = glob.split("*");
  return start.startsWith(prefix) || start !== glob && prefix.startsWith(start);
}
