// Turns lines into uPlot's options and data.
import uPlot from "uplot";

import { inUnit, type Resource, unitFor } from "../lib/resources";
import type { align, Span } from "../lib/series";
import { clock, now, seconds, weekday } from "../lib/time";
import type { Tone } from "./layout";

export interface Line {
  label: string;
  tone: Tone;
  spans: Span[];
  /** "area" is filled to zero, and "dots" has no line. */
  look?: "area" | "dashed" | "dots";
  /** Whether each value is drawn level across its span. */
  stepped?: boolean;
  /** The label of a line, down to which this one is filled. */
  over?: string;
  /** Whether its values are drawn on top of that line's. */
  stacked?: boolean;
}

const font = "12px ui-sans-serif, -apple-system, 'Segoe UI', Roboto, Arial, sans-serif";

/** Gives the theme's colours as "#rrggbb", since a canvas cannot use CSS variables. */
function palette() {
  const style = getComputedStyle(document.documentElement);
  // The minifier shortens colours, and an opacity can only be appended to the long form.
  return (name: string) =>
    style
      .getPropertyValue(`--${name}`)
      .trim()
      .replace(/^#(.)(.)(.)$/, "#$1$1$2$2$3$3");
}

function seriesOf({ look, stepped }: Line, colour: string): uPlot.Series {
  if (look === "dots") return { stroke: colour, paths: () => null, points: { show: true, size: 7, fill: colour } };
  return {
    stroke: colour,
    width: 1.5,
    fill: look === "area" ? `${colour}30` : undefined,
    dash: look === "dashed" ? [5, 4] : undefined,
    paths: stepped ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
    points: { show: false },
  };
}

/** Shades the future, or all after the last sample, so that no forecast is taken for a measurement. */
function shadeFuture({ ctx, bbox, valToPos }: uPlot, colour: string, asOf: string | undefined) {
  const [x, right] = [valToPos(asOf ? seconds(asOf) : now(), "x", true), bbox.left + bbox.width];
  if (!(x > bbox.left && right - x > bbox.width / 20)) return;
  ctx.save();
  ctx.fillStyle = `${colour}14`;
  ctx.fillRect(x, bbox.top, right - x, bbox.height);
  ctx.fillStyle = colour;
  ctx.font = font.replace("12", String(12 * devicePixelRatio));
  ctx.textAlign = "center";
  ctx.textBaseline = "bottom";
  ctx.fillText(asOf ? "last sample" : "now", x, bbox.top - 2);
  ctx.restore();
}

export function plot(
  lines: Line[],
  { times, columns }: ReturnType<typeof align>,
  resource: Resource,
  asOf: string | undefined,
  onCursor: (index: number | undefined) => void,
): { options: Omit<uPlot.Options, "width" | "height">; data: uPlot.AlignedData } {
  const colour = palette();
  const below = lines.map((line) => lines.findIndex(({ label }) => label === line.over));
  const drawn = columns.map((column, i) =>
    column.map((value, at) => (value !== null && lines[i]?.stacked ? value + (columns[below[i] ?? -1]?.[at] ?? 0) : value)),
  );
  const top = drawn.flat().reduce<number>((a, b) => Math.max(a, b ?? 0), 0);
  const unit = unitFor(resource, top);
  const axis = { font, stroke: colour("soft"), ticks: { show: false }, grid: { stroke: colour("line"), width: 1 } };
  const isMidnight = (time: number) => clock(time) === "00:00";
  return {
    data: [times, ...drawn.map((column) => column.map((value) => (value === null ? null : value / unit.size)))],
    options: {
      legend: { show: false },
      padding: [18, 14, 0, 0],
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      scales: { y: { range: [0, (1.06 * top) / unit.size || 1] } },
      series: [{}, ...lines.map((line) => seriesOf(line, colour(line.tone)))],
      bands: lines.flatMap((line, i) => {
        const under = below[i] ?? -1;
        return under < 0 ? [] : [{ series: [i + 1, under + 1] as [number, number], fill: `${colour(line.tone)}38` }];
      }),
      axes: [
        {
          ...axis,
          size: 30,
          space: 64,
          grid: { show: false },
          values: (_, ticks) => ticks.map((t) => (isMidnight(t) ? weekday(t) : clock(t))),
        },
        {
          ...axis,
          space: 40,
          size: (_, labels) => 14 + 6.5 * Math.max(0, ...(labels ?? []).map((label) => label.length)),
          values: (_, ticks) => ticks.map((tick) => (tick ? inUnit(tick, unit) : "0")),
        },
      ],
      hooks: {
        drawClear: [(u) => shadeFuture(u, colour("soft"), asOf)],
        setCursor: [(u) => onCursor(u.cursor.idx ?? undefined)],
      },
    },
  };
}
