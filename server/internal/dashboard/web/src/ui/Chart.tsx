import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { quantity, type Resource } from "../lib/resources";
import { align } from "../lib/series";
import { useStore } from "../lib/store";
import { theme } from "../lib/theme";
import { moment } from "../lib/time";
import { type Line, plot } from "./plot";
import { movedBy } from "./scrub";

interface Props {
  label: string;
  lines: Line[];
  resource: Resource;
  height?: number;
  /** The last sample, if the forecast starts there and not now. */
  asOf?: string;
}

/** A chart over time. The pointer or the arrow keys read its values, and the legend hides lines. */
export function Chart({ label, lines, resource, height = 280, asOf }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const chart = useRef<uPlot>(null);
  const [hidden, setHidden] = useState<string[]>([]);
  const [cursor, setCursor] = useState<number>();
  const present = lines.filter((line) => line.spans.length > 0);
  const shown = present.filter((line) => !hidden.includes(line.label));
  // Pages make their lines anew at each render, and drawing again would lose the cursor.
  const content = useMemo(() => JSON.stringify([lines, hidden]), [lines, hidden]) + useStore(theme);
  const table = useMemo(() => align(shown.map((line) => line.spans)), [content]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const { options, data } = plot(shown, table, resource, asOf, setCursor);
    const u = new uPlot({ ...options, width: element.clientWidth, height }, data, element);
    const observer = new ResizeObserver(() => u.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    chart.current = u;
    return () => {
      observer.disconnect();
      u.destroy();
    };
  }, [table, resource, height, asOf]);

  function onKeyDown(event: KeyboardEvent) {
    const time = table.times[movedBy(event, cursor, table.times.length) ?? -1];
    if (time !== undefined) chart.current?.setCursor({ left: chart.current.valToPos(time, "x"), top: 1 });
  }
  const toggle = (name: string) =>
    setHidden(hidden.includes(name) ? hidden.filter((other) => other !== name) : [...hidden, name]);
  const values = shown.flatMap((line, i) => {
    const value = table.columns[i]?.[cursor ?? -1] ?? null;
    return value === null ? [] : [{ ...line, text: quantity(resource, value) }];
  });
  const time = table.times[cursor ?? -1];

  return (
    <figure class="chart">
      <div
        ref={box}
        style={{ height: `${height}px` }}
        role="slider"
        tabIndex={0}
        aria-label={label}
        aria-valuemax={table.times.length - 1}
        aria-valuenow={cursor ?? 0}
        aria-valuetext={time ? [moment(time), ...values.map((v) => `${v.label} ${v.text}`)].join(", ") : "Use the arrow keys"}
        onKeyDown={onKeyDown}
        onBlur={() => chart.current?.setCursor({ left: -10, top: -10 })}
      />
      {time !== undefined && (
        <div class={`readout ${(chart.current?.cursor.left ?? 0) > (chart.current?.width ?? 0) / 2 ? "left" : ""}`}>
          <strong>{moment(time)}</strong>
          {values.map(({ label, tone, text }) => (
            <p key={label}>
              <span class={`key ${tone}`}>{label}</span> {text}
            </p>
          ))}
          {values.length === 0 && <p class="soft">No samples</p>}
        </div>
      )}
      <figcaption class="legend">
        {present.map(({ label, tone, look }) => (
          <button
            key={label}
            type="button"
            class={`key ${tone} ${look ?? ""}`}
            aria-pressed={!hidden.includes(label)}
            onClick={() => toggle(label)}
          >
            {label}
          </button>
        ))}
      </figcaption>
    </figure>
  );
}
