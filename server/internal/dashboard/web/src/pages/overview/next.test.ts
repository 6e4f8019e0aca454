import assert from "node:assert/strict";
import { test } from "node:test";
import { DAY, seconds } from "../../lib/time";
import { nextAction } from "./next";

const assessment = { historyEnd: "2026-03-01T00:00:00Z", nodes: 50, firstAction: { what: "Fit", command: "fit" } };
const then = seconds(assessment.historyEnd);

test("the next action is the assessment's while that describes the cluster", () => {
  assert.deepEqual(nextAction({ nodes: 52, assessment }, "assess", then + DAY), { text: "Fit.", command: "fit" });
  assert.match(nextAction({ nodes: 50, assessment: { ...assessment, firstAction: undefined } }, "assess", then).text, /^Nothing/);
});

test("otherwise it is to assess", () => {
  assert.equal(nextAction({ nodes: 50 }, "assess", then).command, "assess");
  assert.equal(nextAction({ nodes: 50, assessment }, "assess", then + 8 * DAY).command, "assess");
  assert.match(nextAction({ nodes: 30, assessment }, "assess", then).text, /had 50 nodes then and has 30 now/);
});
