const assert = require("node:assert");
const test = require("node:test");
const { parse, format } = require("./lib/csv.js");

test("quoted fields", () => {
  assert.deepStrictEqual(parse('"a,b","say ""hi""","x\r\ny",""'), [["a,b", 'say "hi"', "x\r\ny", ""]]);
});

test("line ends and empty fields", () => {
  assert.deepStrictEqual(parse('a,"b"\r\n,c\r\nd,'), [["a", "b"], ["", "c"], ["d", ""]]);
  assert.deepStrictEqual(parse(""), []);
});

test("an open quote", () => {
  assert.throws(() => parse('a,"b\n'), SyntaxError);
});

test("what is written is read back", () => {
  const rows = [['"', ",", "a\nb", " c ", "end\r"], [""], ["x"]];
  assert.deepStrictEqual(parse(format(rows)), rows);
  assert.strictEqual(format([["a", "b"]]), "a,b\n");
});
