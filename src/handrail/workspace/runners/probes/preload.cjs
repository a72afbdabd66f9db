// Runs at the start of every Node under the test command. In Jest and Vitest it asks for their JSON report.
// Mocha and tape are often started from a project's own script, so their probes attach when the library loads.
const { existsSync, readFileSync, realpathSync } = require("node:fs");
const Module = require("node:module");

const report = `${__dirname}/${process.pid}.json`;
const RUNNERS = {
  jest: {
    script: /\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/,
    replaced: /^(-b|--bail|--json|--outputFile)(=|$)/,
    options: ["--bail=0", "--json", `--outputFile=${report}`],
  },
  vitest: {
    script: /\/vitest\/vitest\.mjs$/,
    replaced: /^(--bail|--reporter|--outputFile(\.\w+)?)(=|$)/,
    options: ["--bail=0", "--reporter=default", "--reporter=json", `--outputFile.json=${report}`],
  },
};
const LIBRARIES = {
  "./mocha.cjs": /\/node_modules\/mocha\/lib\/mocha\.c?js$/,
  "./tape.cjs": /\/node_modules\/tape\/lib\/results\.js$/,
};

function without(args, replaced) {
  const isItsValue = (word, before = "") =>
    replaced.test(before) && !/=|^--json$/.test(before) && (/^(-b|--bail)$/.test(before) ? /^\d+$/.test(word) : true);
  return args.filter((word, at) => !replaced.test(word) && !isItsValue(word, args[at - 1]));
}

// Both runners list a test that the name filter leaves out as skipped.
function nameFilter(runner, args) {
  const words = args.flatMap((word) => word.match(/^(-[\w-]+)=(.*)$/s)?.slice(1) ?? word);
  const at = words.findIndex((word) => /^(-t|--testNamePattern|--test-name-pattern)$/.test(word));
  return new RegExp(at < 0 ? "" : words[at + 1], runner === "jest" ? "i" : "");
}

function relay(runner, args, events) {
  if (!existsSync(report)) return;
  const wanted = nameFilter(runner, args);
  for (const file of JSON.parse(readFileSync(report, "utf8")).testResults) {
    const tests = file.assertionResults;
    for (const test of tests) {
      const titles = [...test.ancestorTitles, test.title].filter(Boolean);
      const ran = test.status === "failed" || (test.status === "passed" && !test.failing);
      if (!ran && !wanted.test(titles.join(" ")) && !wanted.test(titles.join(" > "))) continue;
      events.result(file.name, titles, ran ? test.status : "skipped", (test.failureMessages ?? []).join("\n"));
    }
    if (file.status === "failed" && !tests.some((test) => test.status === "failed")) {
      events.result(file.name, [], tests.length ? "failed" : "unloadable", file.message);
    }
  }
}

if (process.env.HANDRAIL_REPORTS && existsSync(process.argv[1] ?? "")) {
  const script = realpathSync(process.argv[1]);
  for (const [runner, { script: pattern, replaced, options }] of Object.entries(RUNNERS)) {
    if (!pattern.test(script)) continue;
    // A runner that a test starts reports nothing.
    delete process.env.HANDRAIL_REPORTS;
    const args = without(process.argv.splice(2), replaced);
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    process.argv.push(...args.slice(0, end), ...options, ...args.slice(end));
    const events = require("./events.cjs")(runner);
    process.on("exit", () => {
      relay(runner, args, events);
      events.close();
    });
  }
}

if (process.env.HANDRAIL_REPORTS) {
  const { load } = Module.prototype;
  Module.prototype.load = function (file, ...rest) {
    load.call(this, file, ...rest);
    for (const [probe, pattern] of Object.entries(LIBRARIES)) {
      if (pattern.test(file) && process.env.HANDRAIL_REPORTS) require(probe)(this.exports);
    }
  };
}
