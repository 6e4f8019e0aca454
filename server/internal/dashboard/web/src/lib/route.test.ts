import assert from "node:assert/strict";
import { test } from "node:test";
import { href, parseRoute } from "./route";

test("any name survives a link", () => {
  for (const name of ["deployment/web", "100%", "%2F", "a#b?c=d&e", `"<i>' +`, "ü"]) {
    assert.deepEqual(parseRoute(href(["nodes", name], { q: name, page: "" })), { path: ["nodes", name], params: { q: name } });
  }
});

test("links typed by hand are read", () => {
  for (const hash of ["", "#", "#/"]) assert.deepEqual(parseRoute(hash), { path: [], params: {} });
  assert.deepEqual(parseRoute("#nodes/50%/").path, ["nodes", "50%"]);
});
