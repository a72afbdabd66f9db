function parse(text) {
  const lines = text.split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines.map((line) => line.split(","));
}

function format(rows) {
  return rows.map((row) => row.join(",") + "\n").join("");
}

module.exports = { parse, format };
