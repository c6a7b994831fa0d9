// Parses a row that was pasted from a spreadsheet or a CSV file.

// The lines of a text that are not blank, each as its cells. A cell may be in quotes.
function cellsOf(text, separator) {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}\\n]*))(${separator}|\\n|$)`, "y");
  const lines = [[]];
  for (let end = "\n"; end; ) {
    const [, quoted, plain, after] = cell.exec(text);
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if ((end = after) === "\n") lines.push([]);
  }
  const filled = lines.filter((line) => line.length > 1 || line[0].trim());
  return filled.length ? filled : [[""]];
}

// For each feature, its place in a header, or -1.
function placesIn(header, features) {
  const names = header.map((name) => name.trim());
  const exact = features.map(({ name }) => names.indexOf(name.trim()));
  const spare = names.map((name, k) => (exact.includes(k) ? null : name.toLowerCase()));
  return features.map(({ name }, k) => (exact[k] < 0 ? spare.indexOf(name.toLowerCase()) : exact[k]));
}

// Whether a row's numbers have decimal commas. As 1,500 may also mean 1500, it counts only
// between semicolons, in a row without a decimal point.
function hasDecimalCommas(row, separator) {
  const cells = row.map((cell) => cell.trim());
  const withComma = cells.filter((cell) => withPoint(cell) !== cell);
  if (withComma.some((cell) => !/^[+-]?[1-9]\d{0,2},\d{3}$/.test(cell))) return true;
  return withComma.length > 0 && separator === ";" && !cells.some((cell) => NUMERAL.test(cell) && cell.includes("."));
}

// Matches the cells of a row without a header to the features. Returns null if that is ambiguous.
function byPosition(row, { features, gapWords }, commas) {
  const needed = features.filter((feature) => feature.needed);
  if (row.length === features.length) return { cells: row, how: "in the order of the data" };
  if (row.length === needed.length) {
    return { cells: features.map((f) => row[needed.indexOf(f)]), how: "in the order of the form" };
  }
  if (row.length !== features.length + 1) return null;
  // One cell more is a target or a row number. It is left out if the other cells show which it is.
  const stay = features.map((feature, k) => fits(feature, row[k], gapWords, commas));
  const move = features.map((feature, k) => fits(feature, row[k + 1], gapWords, commas));
  const spare = [...row.keys()].filter((k) => !stay.slice(0, k).includes(false) && !move.includes(false, k));
  const inDoubt = (k) => k >= spare[0] && k < spare.at(-1) && row[k] !== row[k + 1];
  if (!spare.length || features.some(({ needed }, k) => needed && inDoubt(k))) return null;
  const cells = row.toSpliced(spare[0], 1).map((cell, k) => (inDoubt(k) ? undefined : cell));
  return { cells, how: "in the order of the data, without one spare cell" };
}

// Returns a `note` on how a pasted text was read, or on why it was not. If it was, also returns its
// `cells`, one for each feature that it has, and whether they have decimal `commas`.
function readPasted(pasted, program) {
  const { features, gapWords } = program;
  const text = pasted.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  // A comma is the last guess, for it is also a decimal mark.
  const separators = ["\t", ";", ","];
  const tables = separators.map((separator) => cellsOf(text, separator));
  const named = (table) => placesIn(table[0], features).filter((place) => place >= 0).length;
  const headed = tables.toSorted((a, b) => named(b) - named(a))[0];
  const hasHeader = named(headed) && (headed.length > 1 || named(headed) > headed[0].length / 2);
  const table = hasHeader ? headed : (tables.find(([row]) => row.length > 1) ?? tables[0]);
  const [header, rows] = hasHeader ? [table[0], table.slice(1)] : [null, table];
  const [row] = rows;
  if (!row) return { isHeader: true, note: "This is a header. Add a row below it." };
  const size = `The row has ${row.length} cell${row.length > 1 ? "s" : ""}`;
  if (header && row.length !== header.length) return { note: `${size}, but its header has ${header.length}.` };
  const commas = hasDecimalCommas(row, separators[tables.indexOf(table)]);
  const read = header
    ? { cells: placesIn(header, features).map((place) => row[place]), how: "by the names in its header" }
    : byPosition(row, program, commas);
  if (!read) return { note: `${size}, not ${features.length}. Paste its header too.` };
  if (!features.some((feature, k) => fits(feature, read.cells[k], gapWords, commas))) {
    return { note: "No cell has a value that its feature takes." };
  }
  const which = rows.length > 1 ? `the first of ${rows.length} rows` : "the row";
  return { cells: read.cells, commas, note: `Read ${which} ${read.how}${commas ? ", with decimal commas" : ""}.` };
}
