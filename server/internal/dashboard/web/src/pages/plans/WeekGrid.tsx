// biome-ignore-all lint/a11y/useSemanticElements: The rows turn into columns on a narrow screen, which a table cannot do.
// biome-ignore-all lint/a11y/useFocusableInteractive: The focus is on a cell, never on a row or a header.
import { useRef, useState } from "preact/hooks";
import { twoDigits } from "../../lib/time";
import { type Cell, days, openMinutes, paint, type Week } from "./week";

const hours = Array.from({ length: 24 }, (_, hour) => hour);
const clamp = (value: number, last: number) => Math.max(0, Math.min(last, value));

function moved({ day, hour }: Cell, key: string, daysAcross: boolean): Cell | undefined {
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  const step = arrow && daysAcross ? arrow.toReversed() : (arrow ?? { Home: [-24, 0], End: [24, 0] }[key]);
  return step && { hour: clamp(hour + (step[0] ?? 0), 23), day: clamp(day + (step[1] ?? 0), 6) };
}

/** The hours of a week. Dragging paints a rectangle; Space switches an hour, and Shift with an arrow copies it onward. */
export function WeekGrid({ week, onChange }: { week: Week; onChange: (week: Week) => void }) {
  const grid = useRef<HTMLDivElement>(null);
  const drag = useRef<{ from: Cell; before: Week; open: boolean }>(null);
  const [focus, setFocus] = useState<Cell>({ day: 0, hour: 0 });
  const isOpen = (cell: Cell) => openMinutes(week, cell) === 60;

  function press(event: PointerEvent, from: Cell) {
    if (event.button !== 0) return;
    drag.current = { from, before: week, open: !isOpen(from) };
    const end = () => {
      // A finger paints when it lifts, since it may have come to scroll.
      if (event.pointerType === "touch") extend(from);
      drag.current = null;
    };
    addEventListener("pointerup", end, { once: true });
    if (event.pointerType !== "touch") extend(from);
  }
  function extend(to: Cell) {
    if (drag.current) onChange(paint(drag.current.before, drag.current.from, to, drag.current.open));
  }
  function onKeyDown(event: KeyboardEvent, cell: Cell) {
    if (!grid.current) return;
    const to = moved(cell, event.key, getComputedStyle(grid.current).flexDirection === "row");
    if (to) {
      if (event.shiftKey) onChange(paint(week, cell, to, isOpen(cell)));
      grid.current.querySelectorAll<HTMLElement>("[role=gridcell]")[24 * to.day + to.hour]?.focus();
    } else if (event.key === " " || event.key === "Enter") onChange(paint(week, cell, cell, !isOpen(cell)));
    else return;
    event.preventDefault();
  }

  return (
    <div
      ref={grid}
      class="week"
      role="grid"
      aria-label="The hours in which the plan is open"
      aria-multiselectable="true"
      onPointerCancel={() => {
        drag.current = null;
      }}
    >
      <div aria-hidden="true">
        <span />
        {hours.map((hour) => (
          <span key={hour}>{hour % 3 === 0 && twoDigits(hour)}</span>
        ))}
      </div>
      {days.map((name, day) => (
        <div key={name} role="row">
          <span role="rowheader">{name}</span>
          {hours.map((hour) => {
            const cell = { day, hour };
            const minutes = openMinutes(week, cell);
            const label = `${name} ${twoDigits(hour)}:00${minutes % 60 ? `, open for ${minutes} minutes` : ""}`;
            return (
              <div
                key={hour}
                role="gridcell"
                class={minutes % 60 ? "partly" : ""}
                aria-label={label}
                title={label}
                aria-selected={minutes > 0}
                tabIndex={day === focus.day && hour === focus.hour ? 0 : -1}
                onFocus={() => setFocus(cell)}
                onPointerDown={(event) => press(event, cell)}
                onPointerEnter={(event) => event.buttons === 1 && event.pointerType !== "touch" && extend(cell)}
                onKeyDown={(event) => onKeyDown(event, cell)}
              />
            );
          })}
        </div>
      ))}
    </div>
  );
}
