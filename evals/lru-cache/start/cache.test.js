const assert = require("node:assert");
const test = require("node:test");
const { Cache } = require("./cache.js");

test("the oldest entry goes when the cache is full", () => {
  const cache = new Cache(1);
  cache.set("a", 1);
  cache.set("b", 2);
  assert.deepStrictEqual([cache.get("a"), cache.get("b")], [undefined, 2]);
});
