// Writes a Node runner's results, one JSON line each, so that a crash loses none.
const { appendFileSync } = require("node:fs");

module.exports = function open(runner) {
  const file = `${__dirname}/${process.pid}-${Date.now()}.events`;
  const add = (event) => appendFileSync(file, JSON.stringify(event) + "\n");
  add({ runner, names_repeat: true });
  return {
    result: (path, titles, outcome, message = "") =>
      add({ id: titles.length ? `${path}::${titles.join(" > ")}` : path, outcome, message: message.slice(0, 6000) }),
    close: () => add({ end: true }),
  };
};
