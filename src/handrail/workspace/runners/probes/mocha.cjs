// Listens to Mocha's runner, and leaves the project's own reporter in place.
const open = require("./events.cjs");

module.exports = function watch(Mocha) {
  const { loadFilesAsync, run } = Mocha.prototype;
  // A runner that a test starts, here or in a child process, reports nothing.
  let isRunning = false;

  Mocha.Suite.prototype.bail = function () {
    return arguments.length ? this : false;
  };

  Mocha.prototype.loadFilesAsync = function (...args) {
    return loadFilesAsync.apply(this, args).catch((error) => {
      if (!isRunning) open("mocha").result("(loading the tests)", [], "unloadable", String(error?.stack ?? error));
      throw error;
    });
  };

  Mocha.prototype.run = function (...args) {
    if (isRunning) return run.apply(this, args);
    isRunning = true;
    delete process.env.HANDRAIL_REPORTS;
    // The workers of a parallel run read this, and have no probe.
    this.options.bail = false;
    const events = open("mocha");
    const add = (outcome) => (test, error) =>
      events.result(test.file ?? "", test.titlePath?.() ?? [test.title], outcome, String(error?.stack ?? ""));
    // A reporter gets the runner before its first result, which may come before `run` returns.
    const Reporter = this._reporter;
    this._reporter = function (runner, options) {
      runner.on("pass", add("passed")).on("fail", add("failed")).on("pending", add("skipped"));
      runner.on("end", events.close).on("end", () => (isRunning = false));
      return new Reporter(runner, options);
    };
    return run.apply(this, args);
  };
};
