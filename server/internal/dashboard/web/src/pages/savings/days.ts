// Savings are kept by UTC day, written as "2026-03-01".
import { DAY, rfc3339, seconds } from "../../lib/time";

export const dayOf = (time: number) => rfc3339(time).slice(0, 10);

/** The days from the first through the last, or the latest of them if there are more than most. */
export function daysBetween(first: string | undefined, last: string | undefined, most: number): string[] {
  const end = seconds(last);
  const length = Math.min(most, (end - seconds(first)) / DAY + 1);
  return Array.from({ length }, (_, i) => dayOf(end - (length - 1 - i) * DAY));
}
