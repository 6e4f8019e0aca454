import assert from "node:assert/strict";
import { test } from "node:test";
import { cpu } from "./resources";
import { align, spans } from "./series";

test("an unknown amount is a gap, and zero is not", () => {
  const points = [{ cpuCores: 0 }, {}, { cpuCores: 2 }].map((mean, i) => ({ time: `1970-01-01T00:0${i}:00Z`, mean }));
  const { times, columns } = align([spans(points, 60, cpu, (p) => p.mean)]);
  assert.deepEqual(times, [0, 59, 60, 120, 179]);
  assert.deepEqual(columns, [[0, 0, null, 2, 2]]);
});

test("a long span holds across another line's points, until one that overlaps it starts", () => {
  const short = [0, 10, 20].map((start) => ({ start, end: start + 10, value: start }));
  const long = [
    { start: 0, end: 30, value: 7 },
    { start: 20, end: 50, value: 8 },
  ];
  assert.deepEqual(align([short, long]).columns, [
    [0, 10, 20, 20, null],
    [7, 7, 8, 8, 8],
  ]);
});
