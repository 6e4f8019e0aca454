import assert from "node:assert/strict";
import { test } from "node:test";
import type { V1Repack } from "../../api/schema";
import { nodesInUse, nodesOutcome, reached } from "./outcome";

const node = (name: string, before: number, after: number) => ({ name, before: { pods: before }, after: { pods: after } });
const step = (from: string, to: string) => ({ node: from, moves: [{ from, to }] });

// It frees a and b, and takes the empty node c into use.
const plan: V1Repack = {
  phase: "Ended",
  nodesBefore: 5,
  nodesAfter: 4,
  nodes: [node("a", 2, 0), node("b", 1, 0), node("c", 0, 3)],
  steps: [step("a", "c"), step("a", "c"), step("b", "c")],
};

test("only the steps that are done count for a node", () => {
  const after = (stepsDone: number) => [...reached({ ...plan, stepsDone }).values()].map((s) => `${s.stage} ${s.pods}`);
  assert.deepEqual(after(0), ["untouched 2", "untouched 1", "untouched 0"]);
  assert.deepEqual(after(1), ["partly 1", "untouched 1", "partly 1"]);
  assert.deepEqual(after(2), ["done 0", "untouched 1", "partly 2"]);
});

test("the nodes in use include those that a repack has opened", () => {
  assert.deepEqual(
    [0, 1, 2, 3].map((stepsDone) => nodesInUse({ ...plan, stepsDone })),
    [5, 6, 5, 4],
  );
});

test("a node that is freed counts, though earlier steps are not done", () => {
  assert.deepEqual(reached({ ...plan, finishedNodes: ["b"] }).get("b"), { stage: "done", pods: 0 });
});

test("the list gives the planned figure only where it still holds", () => {
  assert.deepEqual(
    ["Proposed", "Running", "Succeeded", "Ended", "Stopped"].map((phase) => nodesOutcome({ ...plan, phase })),
    ["5 → 4", "5 → 4 planned", "5 → 4", "0 of 5 freed", "0 of 5 freed"],
  );
});
