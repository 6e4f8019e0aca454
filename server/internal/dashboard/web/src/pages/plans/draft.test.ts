import assert from "node:assert/strict";
import { test } from "node:test";
import { draftOf, specOf, textAt } from "./draft";
import { formatSelector, parseSelector } from "./selector";
import { manifest } from "./yaml";

test("an edit keeps every other field, even one that the form does not know", () => {
  const kept = { enabled: false, nodeSelector: { matchLabels: { role: "" } }, future: { n: 0 } };
  const draft = draftOf({ ...kept, timeZone: "", slots: [], max: { cpu: "4", memory: "1Gi" }, risk: { cpu: "" } });
  assert.equal(textAt(draft, "max.cpu"), "4");
  const { spec } = specOf({ ...draft, typed: { "max.cpu": "", "watermarks.disk.target": " 96 " } });
  assert.deepEqual(spec, { ...kept, max: { memory: "1Gi" }, watermarks: { disk: { target: 96 } } });
});

test("a slip never lifts a limit", () => {
  assert.equal(specOf({ ...draftOf({}), scheduled: true }).spec, undefined);
  assert.equal(specOf({ ...draftOf({}), typed: { "pressure.io": "5%" } }).spec, undefined);
  for (const nodeSelector of [",", "a=b,", "a b", "!a=b", "=b", "a in (b"]) {
    assert.equal(specOf({ ...draftOf({}), typed: { nodeSelector } }).spec, undefined, nodeSelector);
  }
});

test("selectors come back as they were", () => {
  const text = "pool=web, example.com/role=, zone in (a,b), tier notin (db), gpu, !spot";
  assert.equal(formatSelector(parseSelector(text)), text);
  assert.equal(formatSelector(parseSelector("a==1,a=2,b != 3")), "a=1, a in (2), b notin (3)");
});

test("YAML quotes what would not be read as text", () => {
  const spec = {
    nodeSelector: { matchLabels: { on: "no", n: "1" } },
    slots: [{ days: ["Sat", "Sun"], start: "22:00", end: "06:00" }],
    blackouts: [{ reason: 'a: "b" #\u2028' }],
    pressure: { io: 5 },
  };
  const expected = `apiVersion: headroom.dev/v1alpha1
kind: SharePlan
metadata:
  name: "007"
spec:
  nodeSelector:
    matchLabels:
      "on": "no"
      "n": "1"
  slots:
    - days: [Sat, Sun]
      start: "22:00"
      end: "06:00"
  blackouts:
    - reason: "a: \\"b\\" #\\u2028"
  pressure:
    io: 5
`;
  assert.equal(manifest("007", spec), expected);
  assert.match(manifest("all", {}), /\nspec: \{\}\n$/);
});
