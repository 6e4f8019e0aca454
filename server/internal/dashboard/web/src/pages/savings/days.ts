// Savings are kept by UTC day, written as "2026-03-01".
import type { V1GetSavingsResponse, V1SavingsRow } from "../../api/schema";
import { DAY, rfc3339, seconds } from "../../lib/time";

export const dayOf = (time: number) => rfc3339(time).slice(0, 10);

/** The days from the first through the last, or the latest of them if there are more than most. */
function daysBetween(first: string | undefined, last: string | undefined, most: number): string[] {
  const end = seconds(last);
  const length = Math.min(most, (end - seconds(first)) / DAY + 1);
  return Array.from({ length }, (_, i) => dayOf(end - (length - 1 - i) * DAY));
}

/** The days of an answer, each with its row if it has one. Those before the first that counts are left out, down to a week. */
export function daysToChart({ rows = [], firstDay, lastDay }: V1GetSavingsResponse, counts: (row: V1SavingsRow) => boolean) {
  const byDay = new Map(rows.filter(counts).map((row) => [row.day, row]));
  const all = daysBetween(firstDay, lastDay, 366).map((day) => ({ day, row: byDay.get(day) }));
  const first = all.findIndex(({ row }) => row);
  return all.slice(Math.max(0, Math.min(first, all.length - 7)));
}
