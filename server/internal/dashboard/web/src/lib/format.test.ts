import assert from "node:assert/strict";
import { test } from "node:test";
import { money, number, percent, ratio, sentence } from "./format";
import { amount, cpu, memory } from "./resources";
import { hourSpans, moment } from "./time";

test("what is absent is unknown, and zero is zero", () => {
  for (const text of [amount(cpu, {}), amount(memory, undefined), percent(ratio(1, 0)), money(undefined), moment(undefined)]) {
    assert.equal(text, "unknown");
  }
  assert.deepEqual([amount(cpu, { cpuCores: 0 }), percent(0), number(-0.0001)], ["0 cores", "0%", "0"]);
});

test("amounts have a unit that suits them", () => {
  assert.deepEqual(
    [1, 0.005, 12345.6].map((cpuCores) => amount(cpu, { cpuCores })),
    ["1 core", "0.005 cores", "12,346 cores"],
  );
  assert.deepEqual(
    [2 ** 29, 1.5 * 2 ** 30, 2 ** 42].map((memoryBytes) => amount(memory, { memoryBytes })),
    ["512 MiB", "1.5 GiB", "4 TiB"],
  );
  assert.deepEqual([0.0001, 0.012, 0.456].map(percent), ["0.01%", "1.2%", "46%"]);
});

test("a message becomes a sentence, and a field's name stays as it is", () => {
  assert.deepEqual(["no plan is open", "max.cpu: too low", ""].map(sentence), ["No plan is open.", "max.cpu: too low.", ""]);
});

test("peak hours join across midnight", () => {
  assert.deepEqual(hourSpans([0, 1, 12, 22, 23]), ["12:00–13:00", "22:00–02:00"]);
});
