import assert from "node:assert/strict";
import { test } from "node:test";
import { explain, qualifyBound } from "./evidence";

test("a bound has a risk only if it rests on usage", () => {
  const bases = ["BASIS_HISTORY", "BASIS_WORKLOAD", "BASIS_REQUESTS", "BASIS_NONE"] as const;
  assert.deepEqual(
    bases.map((basis) => qualifyBound({ basis, risk: 0.01 })),
    [", at a risk of 1%", ", at a risk of 1%", ", going by requests", ", but that is not reliable"],
  );
  assert.deepEqual(
    bases.map((basis) => explain({ basis, risk: 0.01 }).includes("risk of 1%")),
    [true, true, false, false],
  );
});

test("a forecast that does not rest on usage gives the server's reason, once", () => {
  const notes = ["there is less than 2 hours of history, and no requests are known"];
  assert.equal(explain({ basis: "BASIS_NONE", notes }), "There is less than 2 hours of history, and no requests are known.");
});
