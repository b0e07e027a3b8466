import { parseDuration } from "../base/duration.ts";
import { UsageError } from "../base/errors.ts";

const DAY_MS = 86_400_000;
const DATE = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?(Z|[+-]\d\d:\d\d)?$/;

function instantOf(text: string): number {
  const ago = /^\d{1,5}d$/.test(text) ? parseInt(text) * DAY_MS : parseDuration(text);
  if (ago !== undefined) return Date.now() - ago;
  const [, day, time = "T00:00", zone = "Z"] = DATE.exec(text) ?? [];
  // Date.parse would take February 30 for a day in March.
  const isDay = day && new Date(day).toJSON()?.startsWith(day);
  return isDay ? Date.parse(`${day}T${time.slice(1)}${zone}`) : NaN;
}

/** A date or an age, as milliseconds since the epoch. */
export function readDate(flag: string, text: string | undefined): number | undefined {
  const instant = text === undefined ? undefined : instantOf(text);
  if (!Number.isNaN(instant)) return instant;
  throw new UsageError(`${flag} needs a date such as 2026-03-01 or 2026-03-01T12:00, or an age such as 2h or 30d`);
}
