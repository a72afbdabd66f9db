const assert = require("node:assert");
const test = require("node:test");
const { setImmediate: moment } = require("node:timers/promises");

async function library() {
  const loaded = await import("./index.js");
  return { ...loaded.default, ...loaded };
}

test("stages", async () => {
  const { stages } = await library();
  assert.deepStrictEqual(stages({ z: [], app: ["lib", "z"], lib: ["a"], a: [] }), [["a", "z"], ["lib"], ["app"]]);
  assert.deepStrictEqual(stages({}), []);
  assert.throws(() => stages({ a: ["constructor"] }), /constructor/);
});

test("a cycle lists only its own jobs", async () => {
  const { stages } = await library();
  const onCycle = (error) => [...new Set(error.cycle)].sort().join() === "b,c";
  assert.throws(() => stages({ a: ["b"], b: ["c"], c: ["b"], d: [] }), onCycle);
});

test("a failure skips only what depends on it", async () => {
  const { run } = await library();
  const work = async (name) => assert.notStrictEqual(name, "a");
  const results = await run({ a: [], b: ["a"], c: ["b"], d: [] }, work, 1);
  assert.deepStrictEqual({ ...results }, { a: "failed", b: "skipped", c: "skipped", d: "done" });
});

test("the limit is used and kept, and no job waits for a whole stage", { timeout: 20000 }, async () => {
  const { run } = await library();
  let [now, most, release] = [0, 0];
  const released = new Promise((resolve) => (release = resolve));
  async function work(name) {
    most = Math.max(most, ++now);
    if (name === "late") release();
    await (name === "slow" ? released : moment());
    now--;
  }
  await run({ slow: [], a: [], b: [], late: ["a"] }, work, 2);
  assert.strictEqual(most, 2);
});
