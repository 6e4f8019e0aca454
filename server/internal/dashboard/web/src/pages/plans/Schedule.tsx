import { useMemo } from "preact/hooks";
import type { V1PlanSlot } from "../../api/schema";
import { Card } from "../../ui/layout";
import type { DraftProps } from "./draft";
import { Field } from "./Field";
import { type Item, Rows } from "./Rows";
import { WeekGrid } from "./WeekGrid";
import { days, daysOf, toSlots, toWeek } from "./week";

const zones = (
  <datalist id="zones">
    {Intl.supportedValuesOf("timeZone").map((zone) => (
      <option key={zone} value={zone} />
    ))}
  </datalist>
);

export function Schedule({ draft, onChange }: DraftProps) {
  const { spec, scheduled } = draft;
  const week = useMemo(() => toWeek(spec.slots ?? []), [spec.slots]);
  const setSlots = (slots: V1PlanSlot[]) => onChange({ ...draft, spec: { ...spec, slots } });
  const mode = (
    <fieldset class="choice" aria-label="Schedule">
      {[false, true].map((value) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === scheduled}
          onClick={() => onChange({ ...draft, scheduled: value })}
        >
          {value ? "In time slots" : "Always"}
        </button>
      ))}
    </fieldset>
  );
  return (
    <Card title="When" note={scheduled ? "Drag over hours, or use the arrow keys, Space and Shift" : "At all times"} tools={mode}>
      {scheduled && (
        <>
          <WeekGrid week={week} onChange={(painted) => setSlots(toSlots(painted))} />
          <Rows<V1PlanSlot>
            path="slots"
            noun="slot"
            items={spec.slots ?? []}
            blank={{ start: "22:00", end: "06:00" }}
            onChange={setSlots}
          >
            {(item) => <Slot {...item} />}
          </Rows>
        </>
      )}
      <div key="zone" class="fields">
        <Field draft={draft} onChange={onChange} path="timeZone" usual="UTC" list="zones" />
      </div>
      {zones}
    </Card>
  );
}

function Slot({ value, change, input }: Item<V1PlanSlot>) {
  const on = daysOf(value);
  function toggle(day: string) {
    const next = days.filter((other) => on.includes(other) !== (other === day));
    // No days would mean all of them.
    if (next.length > 0) change({ days: next });
  }
  return (
    <>
      <fieldset class="choice" aria-label="The days on which it starts">
        {days.map((day) => (
          <button key={day} type="button" aria-pressed={on.includes(day)} onClick={() => toggle(day)}>
            {day}
          </button>
        ))}
      </fieldset>
      {input("start", "22:00")} to {input("end", "06:00")}
    </>
  );
}
