import assert from "node:assert/strict";
import { test } from "node:test";
import { basis, manifest } from "./advice";

test("a manifest has exact quantities, and only those that are known", () => {
  const recommended = { cpuCores: 1.237, memoryBytes: 1337 * 2 ** 20 };
  assert.equal(
    manifest([{ name: "", recommended }, { name: "app", recommended }, { name: "new" }]),
    '- name: "app"\n  resources:\n    requests:\n      cpu: 1237m\n      memory: 1337Mi',
  );
  assert.equal(manifest([{ recommended: { diskBytes: 2 ** 30 } }]), "resources:\n  requests:\n    ephemeral-storage: 1024Mi");
});

test("the basis tells advice from a request that is only kept", () => {
  assert.equal(basis({ basis: "BASIS_HISTORY", history: "259200s" }), "3 days of history");
  assert.equal(basis({ basis: "BASIS_REQUESTS", history: "18000s" }), "requests");
});
