const assert = require("node:assert");
const test = require("node:test");
const { Cache } = require("./cache.js");

function after(use) {
  const cache = new Cache(2);
  cache.set("a", 1);
  cache.set("b", 2);
  use(cache);
  return ["a", "b", "c"].map((key) => cache.get(key));
}

test("a read, a write and remember each keep an entry", () => {
  for (const touch of [(c) => c.get("a"), (c) => c.set("a", 1), (c) => c.remember("a", () => 9)]) {
    assert.deepStrictEqual(after((c) => [touch(c), c.set("c", 3)]), [1, undefined, 3]);
  }
});

test("an overwrite and a miss evict nothing", () => {
  assert.deepStrictEqual(after((c) => [c.set("b", 5), c.get("z")]), [1, 5, undefined]);
});

test("any value is computed once", () => {
  for (const value of [0, "", false, null, undefined]) {
    const cache = new Cache(2);
    let calls = 0;
    const compute = () => (calls++, value);
    cache.remember("k", compute);
    assert.deepStrictEqual([cache.remember("k", compute), calls], [value, 1]);
  }
});
