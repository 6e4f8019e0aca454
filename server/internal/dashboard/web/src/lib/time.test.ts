import assert from "node:assert/strict";
import { test } from "node:test";
import { moment, seconds } from "./time";

test("a time has its year unless it is near and in this one", () => {
  const hasYear = (time: string) => /\d{4}/.test(moment(time, seconds("2027-01-05T12:00:00Z")));
  assert.equal(hasYear("2027-01-20T12:00:00Z"), false);
  assert.equal(hasYear("2027-12-28T12:00:00Z"), true);
  assert.equal(hasYear("2026-12-28T12:00:00Z"), true);
});
