// Converts between a plan's slots and the minutes of a week, so that painting an hour leaves every other minute as it was.
import type { V1PlanSlot } from "../../api/schema";
import { twoDigits } from "../../lib/time";

export const days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

const DAY = 24 * 60;
const WEEK = 7 * DAY;

/** Whether each minute is open, from Monday 00:00. */
export type Week = boolean[];

/** An hour of the grid. Monday is day 0. */
export interface Cell {
  day: number;
  hour: number;
}

function minuteOf(clock = ""): number {
  const [, hours, minutes] = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(clock) ?? [];
  return clock === "24:00" ? DAY : 60 * Number(hours) + Number(minutes);
}

const clockOf = (minute: number) => `${twoDigits(Math.floor(minute / 60))}:${twoDigits(minute % 60)}`;

export const daysOf = (slot: V1PlanSlot) => (slot.days?.length ? slot.days : days);

/** A slot that is not valid opens nothing. */
export function toWeek(slots: V1PlanSlot[]): Week {
  const week: Week = new Array(WEEK).fill(false);
  for (const slot of slots) {
    const [start, end] = [minuteOf(slot.start), minuteOf(slot.end)];
    const length = end < start ? end + DAY - start : end - start;
    for (const day of daysOf(slot).map((name) => days.indexOf(name))) {
      for (let i = 0; day >= 0 && i < length; i++) week[(day * DAY + start + i) % WEEK] = true;
    }
  }
  return week;
}

/** The open periods as minutes from and to, which may pass the end of the week. */
function periods(week: Week): [number, number][] {
  if (!week.includes(false)) return [[0, WEEK]];
  return week.flatMap((open, start): [number, number][] => {
    if (!open || week.at(start - 1)) return [];
    let end = start;
    while (week[end % WEEK]) end++;
    return [[start, end]];
  });
}

/** A week with no open minute has no slots, which the API would take for "always". */
export function toSlots(week: Week): V1PlanSlot[] {
  const byTimes = new Map<string, { start: string; end: string; on: Set<number> }>();
  for (const [first, last] of periods(week)) {
    for (let from = first; from < last; ) {
      // A slot may pass midnight, but is shorter than a day if it does.
      const to = last - from < DAY ? last : from - (from % DAY) + DAY;
      const [start, end] = [clockOf(from % DAY), clockOf(to % DAY || DAY)];
      const slot = byTimes.get(start + end) ?? { start, end, on: new Set() };
      byTimes.set(start + end, slot);
      slot.on.add(Math.floor(from / DAY) % 7);
      from = to;
    }
  }
  return [...byTimes.values()].map(({ start, end, on }) => ({ days: days.filter((_, i) => on.has(i)), start, end }));
}

const firstMinute = ({ day, hour }: Cell) => day * DAY + hour * 60;

export function openMinutes(week: Week, cell: Cell): number {
  return week.slice(firstMinute(cell), firstMinute(cell) + 60).filter(Boolean).length;
}

/** Opens or closes the rectangle of hours between two corners. */
export function paint(week: Week, a: Cell, b: Cell, open: boolean): Week {
  const painted = [...week];
  for (let day = Math.min(a.day, b.day); day <= Math.max(a.day, b.day); day++) {
    painted.fill(
      open,
      firstMinute({ day, hour: Math.min(a.hour, b.hour) }),
      firstMinute({ day, hour: Math.max(a.hour, b.hour) + 1 }),
    );
  }
  return painted;
}

/** Gives "Mon–Fri 22:00–06:00". */
export function describeSlot(slot: V1PlanSlot): string {
  const on = days.filter((day) => daysOf(slot).includes(day));
  const isRun = on.length > 2 && days.join().includes(on.join());
  const when = on.length === 7 ? "Daily" : isRun ? `${on[0]}–${on.at(-1)}` : on.join(", ");
  return `${when} ${slot.start === "00:00" && slot.end === "24:00" ? "all day" : `${slot.start}–${slot.end}`}`;
}
