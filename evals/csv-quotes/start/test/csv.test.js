const assert = require("node:assert");
const test = require("node:test");
const { parse, format } = require("../lib/csv.js");

test("plain rows", () => {
  assert.deepStrictEqual(parse("a,b\n1,\n"), [["a", "b"], ["1", ""]]);
  assert.strictEqual(format([["a", "b"]]), "a,b\n");
});
