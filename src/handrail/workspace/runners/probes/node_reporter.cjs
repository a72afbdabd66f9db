// A reporter for node's own runner. It prints nothing.
const { resolve } = require("node:path");
const open = require("./events.cjs");

module.exports = async function* (source) {
  const events = process.env.HANDRAIL_REPORTS ? open("node") : null;
  const titles = [];
  const stderr = new Map();
  const filesWithTests = new Set();
  for await (const { type, data } of source) {
    if (!events) continue;
    const file = resolve(data?.file?.replace(/^file:\/\//, "") ?? ".");
    if (type === "test:stderr") stderr.set(file, ((stderr.get(file) ?? "") + data.message).slice(-6000));
    if (type === "test:start") titles[data.nesting] = data.name;
    if (type !== "test:pass" && type !== "test:fail") continue;

    const error = data.details?.error;
    const message = String(error?.cause?.stack ?? error?.message ?? "");
    // Node lists a file as a test when it has no tests or its process fails.
    if (data.nesting === 0 && resolve(data.name) === file) {
      if (error) events.result(file, [], filesWithTests.has(file) ? "failed" : "unloadable", stderr.get(file) ?? message);
      continue;
    }
    filesWithTests.add(file);
    if (data.skip === "test name does not match pattern") continue;
    const outcome = data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
    if (data.details?.type === "suite" && (outcome === "passed" || error?.failureType === "subtestsFailed")) continue;
    events.result(file, [...titles.slice(0, data.nesting), data.name], outcome, message);
  }
  events?.close();
};
