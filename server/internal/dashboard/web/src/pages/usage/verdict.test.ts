import assert from "node:assert/strict";
import { test } from "node:test";
import { verdict } from "./verdict";

test("misses count as above the risk only when chance does not explain them", () => {
  assert.deepEqual(
    [10, 11, 17, 18].map((misses) => verdict({ windows: 1000, risk: 0.01, misses })),
    ["within", "chance", "chance", "above"],
  );
  assert.equal(verdict({ windows: 0, risk: 0.01 }), "unknown");
});
