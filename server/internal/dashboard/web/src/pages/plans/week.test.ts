import assert from "node:assert/strict";
import { test } from "node:test";
import { describeSlot, openMinutes, paint, toSlots, toWeek, type Week } from "./week";

const nights = { days: ["Mon", "Tue", "Wed", "Thu", "Fri"], start: "22:00", end: "06:00" };

test("slots come back as they were", () => {
  for (const slot of [
    nights,
    { days: ["Sun"], start: "23:30", end: "00:15" },
    { days: ["Sat", "Sun"], start: "00:00", end: "24:00" },
  ]) {
    assert.deepEqual(toSlots(toWeek([slot])), [slot]);
  }
});

test("Sunday night runs into Monday", () => {
  const week = toWeek([{ days: ["Sun"], start: "22:00", end: "00:45" }]);
  assert.deepEqual(
    [0, 1].map((hour) => openMinutes(week, { day: 0, hour })),
    [45, 0],
  );
});

test("painting leaves the minutes of other hours alone", () => {
  const odd = { days: ["Mon"], start: "09:15", end: "11:40" };
  const week = paint(toWeek([odd]), { day: 3, hour: 2 }, { day: 2, hour: 1 }, true);
  assert.deepEqual(toSlots(week), [odd, { days: ["Wed", "Thu"], start: "01:00", end: "03:00" }]);
  const cut = paint(toWeek([odd]), { day: 0, hour: 10 }, { day: 0, hour: 10 }, false);
  assert.deepEqual(toSlots(cut), [
    { ...odd, end: "10:00" },
    { ...odd, start: "11:00" },
  ]);
});

test("any week survives the way through slots, and no slot ends as it starts", () => {
  let seed = 1;
  const random = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 200; round++) {
    const week: Week = new Array(10080).fill(round % 2 === 0);
    for (let n = random(6); n > 0; n--) {
      const grain = [1, 60, 720][round % 3] ?? 1;
      const from = grain * random(10080 / grain);
      week.fill(round % 2 !== 0, from, from + grain * random(3600 / grain));
    }
    const slots = toSlots(week);
    assert.ok(
      toWeek(slots).every((open, i) => open === week[i]),
      JSON.stringify(slots),
    );
    assert.ok(slots.every(({ start, end, days }) => start !== end && start !== "24:00" && days?.length));
  }
});

test("a slot that is not valid opens nothing", () => {
  assert.deepEqual(
    toSlots(
      toWeek([
        { start: "2", end: "06:00" },
        { start: "06:00", end: "06:00" },
        { ...nights, days: ["Noon"] },
      ]),
    ),
    [],
  );
});

test("slots in words", () => {
  assert.equal(describeSlot(nights), "Mon–Fri 22:00–06:00");
  assert.equal(describeSlot({ days: ["Sun", "Mon", "Wed"], start: "00:00", end: "24:00" }), "Mon, Wed, Sun all day");
  assert.equal(describeSlot({ ...nights, days: [] }), "Daily 22:00–06:00");
});
