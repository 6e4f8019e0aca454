import type { V1Resources } from "../api/schema";
import type { Resource } from "./resources";
import { floorTo, now, seconds } from "./time";

/** A value that holds from a time until, and not at, its end. */
export interface Span {
  start: number;
  end: number;
  value: number;
}

/** Takes one amount from each point of an answer. A point without it leaves a gap. */
export function spans<P extends { time?: string }>(
  points: P[] | undefined,
  step: number,
  resource: Resource,
  pick: (point: P) => V1Resources | undefined,
): Span[] {
  return (points ?? []).flatMap((point) => {
    const [start, value] = [seconds(point.time), pick(point)?.[resource.field]];
    return value === undefined ? [] : [{ start, end: start + step, value }];
  });
}

/** Ends measurements at the present minute, or at that of a page about the past, since the last span is still under way. */
export function soFar(line: Span[], asOf?: string): Span[] {
  const present = floorTo(asOf ? seconds(asOf) : now(), 60) + 60;
  return line.map((span) => ({ ...span, end: Math.max(span.start + 1, Math.min(span.end, present)) }));
}

/** Leaves out a line that is zero throughout, which would only cover the one that it is stacked on. */
export const unlessZero = (line: Span[]) => (line.some((span) => span.value > 0) ? line : []);

/** Puts lines of sorted spans on one time axis, with null in their gaps. */
export function align(lines: Span[][]): { times: number[]; columns: (number | null)[][] } {
  const all = new Set<number>();
  for (const line of lines) {
    line.forEach(({ start, end }, i) => {
      all.add(start);
      const next = line[i + 1];
      // A line is drawn up to its last second, and a time in the gap breaks it.
      if (!next || next.start > end) all.add(end - 1);
      if (next && next.start > end) all.add(end);
    });
  }
  const times = [...all].sort((a, b) => a - b);
  const columns = lines.map((line) => {
    let i = 0;
    return times.map((time) => {
      while ((line[i + 1]?.start ?? Infinity) <= time) i++;
      const span = line[i];
      return span && span.start <= time && time < span.end ? span.value : null;
    });
  });
  return { times, columns };
}
