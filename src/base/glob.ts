/** Whether `name` matches `glob`, in which `*` is the only wildcard. It never backtracks. */
export function matchesGlob(glob: string, name: string): boolean {
  if (glob === "*" || glob === name) return true;
  const star = glob.indexOf("*");
  if (star < 0) return false;
  if (star === glob.length - 1) return name.startsWith(glob.slice(0, star));
  const parts = glob.split("*");
  const last = parts.pop()!;
  if (!name.startsWith(parts[0])) return false;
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
