// Times are seconds since 1970, as uPlot has them, and are shown in the browser's zone.
import { count, unknown } from "./format";

export const HOUR = 3600;
export const DAY = 24 * HOUR;

export const now = () => Date.now() / 1000;
export const seconds = (time: string | undefined) => Date.parse(time ?? "") / 1000;
export const rfc3339 = (time: number) => new Date(1000 * time).toISOString();
export const floorTo = (time: number, step: number) => Math.floor(time / step) * step;
export const twoDigits = (n: number) => String(n).padStart(2, "0");

export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

function formatter(options: Intl.DateTimeFormatOptions) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (time: number | string | undefined) => {
    const at = typeof time === "number" ? time : seconds(time);
    return Number.isFinite(at) ? format.format(1000 * at) : unknown;
  };
}

const clockParts = { hour: "2-digit", minute: "2-digit" } as const;
export const clock = formatter(clockParts);
export const weekday = formatter({ weekday: "short", day: "numeric" });

const momentParts = { weekday: "short", day: "numeric", month: "short", ...clockParts } as const;
const year = formatter({ year: "numeric" });
const momentThisYear = formatter(momentParts);
const momentWithYear = formatter({ ...momentParts, year: "numeric" });

/** Beyond this, "30 Dec" could be the one before or the one to come. */
const near = 60 * DAY;

/** Gives a date and a time, with the year unless it is near and in the current one. */
export function moment(time: number | string | undefined, present = now()): string {
  const at = typeof time === "number" ? time : seconds(time);
  return Math.abs(at - present) < near && year(at) === year(present) ? momentThisYear(at) : momentWithYear(at);
}

/** Gives seconds in the largest unit of which there are at least two. */
export function duration(length: number): string {
  if (length >= 2 * DAY) return count(Math.round(length / DAY), "day");
  return length >= 2 * HOUR ? count(Math.round(length / HOUR), "hour") : count(Math.round(length / 60), "minute");
}

export const ago = (length: number) => (length < 60 ? "just now" : `${duration(length)} ago`);

/** Rewrites the RFC 3339 times in one of the server's messages. */
export const withLocalTimes = (text: string) =>
  text.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)/g, (time) => moment(time));

/** Joins hours of the day into spans such as "22:00–02:00". */
export function hourSpans(hours: number[]): string[] {
  const has = (hour: number) => hours.includes((hour + 24) % 24);
  if (new Set(hours).size === 24) return ["all day"];
  const starts = hours.filter((hour) => !has(hour - 1)).sort((a, b) => a - b);
  return starts.map((start) => {
    let end = start;
    while (has(end)) end++;
    return `${twoDigits(start)}:00–${twoDigits(end > 24 ? end - 24 : end)}:00`;
  });
}
