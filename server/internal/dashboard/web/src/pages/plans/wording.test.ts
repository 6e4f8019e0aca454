import assert from "node:assert/strict";
import { test } from "node:test";
import { lendingReason } from "./reason";
import { withLabels } from "./wording";

test("a message names fields as the form does", () => {
  assert.equal(
    withLabels("spec.slots[0].start: a; spec.blackouts[1]: b; spec.max.memory: c; spec.watermarks.cpu: d"),
    "The start of slot 1: a; Blackout 2: b; Most memory of a node: c; CPU watermarks: d",
  );
  assert.equal(withLabels("spec.watermarks.disk.target: a"), "Disk target: a");
});

test("a far blackout has its year", () => {
  assert.match(lendingReason({ reason: "it has a blackout until 2099-12-15T12:00:00Z" }), /until \w+,? 1\d Dec 2099/);
});
