// Listens to tape's tests. Its TAP names only assertions, and is often piped into a formatter.
const { fileURLToPath } = require("node:url");
const open = require("./events.cjs");

// tape does not know which file a test is in, so the stack of the call that adds it has to tell.
function callingFile() {
  const frames = new Error().stack.matchAll(/(?:\(|at )((?:file:\/\/)?\/.+):\d+:\d+\)?$/gm);
  const paths = [...frames].map(([, path]) => (path.startsWith("file:") ? fileURLToPath(path) : path));
  return paths.find((path) => path !== __filename && !path.includes("/node_modules/")) ?? "";
}

function outcomeOf({ test, assertions, hasSubtests }) {
  const counted = assertions.filter((assertion) => !assertion.skip && !assertion.todo);
  if (!test.ended || counted.some((assertion) => !assertion.ok)) return "failed";
  if (test._skip || test._todo || (assertions.length && !counted.length)) return "skipped";
  return counted.length || !hasSubtests ? "passed" : null;
}

module.exports = function watch(Results) {
  const { push } = Results.prototype;
  const begun = [];
  let harness, crash;

  function follow(test, file, outer) {
    const seen = { test, file, titles: [...outer, test.name], assertions: [] };
    test.once("prerun", () => {
      // A runner that a test starts reports nothing.
      delete process.env.HANDRAIL_REPORTS;
      begun.push(seen);
    });
    test.on("result", (result) => typeof result === "object" && seen.assertions.push(result));
    test.on("test", (subtest) => {
      seen.hasSubtests = true;
      follow(subtest, file, seen.titles);
    });
  }

  Results.prototype.push = function (test) {
    harness = harness ?? this;
    if (this === harness) follow(test, callingFile(), []);
    return push.call(this, test);
  };

  process.on("uncaughtExceptionMonitor", (error) => (crash = String(error?.stack ?? error)));
  // An assertion can fail after its test has ended, so nothing is settled before the exit.
  process.on("exit", () => {
    if (!begun.length && !crash) return;
    const events = open("tape");
    if (!begun.length) events.result("(loading the tests)", [], "unloadable", crash);
    for (const seen of begun) {
      const outcome = outcomeOf(seen);
      const faults = seen.assertions.filter(({ ok }) => !ok).map(({ name, at }) => `${name}\n  at ${at}`);
      if (outcome) events.result(seen.file, seen.titles, outcome, faults.join("\n") || (seen.test.ended ? "" : crash));
    }
    events.close();
  });
};
