function parse(text) {
  const field = /(?:"((?:[^"]|"")*)"|(?!")([^,\n]*?))(,|\r?\n|$)/y;
  const rows = [];
  let row = [];
  while (field.lastIndex < text.length || row.length) {
    const at = field.lastIndex;
    const found = field.exec(text);
    if (!found) throw new SyntaxError(`the quote at ${at} is not closed`);
    row.push(found[2] ?? found[1].replaceAll('""', '"'));
    if (found[3] !== ",") {
      rows.push(row);
      row = [];
    }
  }
  return rows;
}

function format(rows) {
  const quoted = (value) => (/[",\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);
  return rows.map((row) => row.map(quoted).join(",") + "\n").join("");
}

module.exports = { parse, format };
