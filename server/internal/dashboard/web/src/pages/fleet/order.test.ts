import assert from "node:assert/strict";
import { test } from "node:test";
import { sorted } from "./order";

test("an unknown figure comes last in both directions", () => {
  const clusters = [{ name: "away" }, { name: "ten", gain: { saving: 10 } }, { name: "nine", gain: { saving: 9 } }];
  const names = (descending: boolean) => sorted(clusters, (c) => c.gain?.saving, descending).map((c) => c.name);
  assert.deepEqual(names(true), ["ten", "nine", "away"]);
  assert.deepEqual(names(false), ["nine", "ten", "away"]);
});
