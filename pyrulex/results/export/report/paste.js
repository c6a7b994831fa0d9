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

// Matches the cells of a row without a header to the features. Returns null if that is ambiguous.
function byPosition(row, { features, gapWords }) {
  const needed = features.filter((feature) => feature.needed);
  if (row.length === features.length) return { cells: row, how: "in the order of the data" };
  if (row.length === needed.length) {
    return { cells: features.map((f) => row[needed.indexOf(f)]), how: "in the order of the form" };
  }
  if (row.length !== features.length + 1) return null;
  // One cell more is a target or a row number. It is left out if the other cells show which it is.
  const fits = (feature, cell) => {
    const value = valueOfCell(feature, cell, gapWords);
    return value !== null && codeIn(feature, value) !== null;
  };
  const stay = features.map((feature, k) => fits(feature, row[k]));
  const move = features.map((feature, k) => fits(feature, row[k + 1]));
  const spare = [...row.keys()].filter((k) => !stay.slice(0, k).includes(false) && !move.includes(false, k));
  const inDoubt = (k) => k >= spare[0] && k < spare.at(-1) && row[k] !== row[k + 1];
  if (!spare.length || features.some(({ needed }, k) => needed && inDoubt(k))) return null;
  const cells = row.toSpliced(spare[0], 1).map((cell, k) => (inDoubt(k) ? undefined : cell));
  return { cells, how: "in the order of the data, without one spare cell" };
}

// The `cells` of a pasted text, one for each feature that it has, and a `note` on how it was read.
function readPasted(pasted, program) {
  const { features } = program;
  const text = pasted.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  // A comma is the last guess, for it is also a decimal mark.
  const tables = ["\t", ";", ","].map((separator) => cellsOf(text, separator));
  const named = (table) => placesIn(table[0], features).filter((place) => place >= 0).length;
  const headed = tables.toSorted((a, b) => named(b) - named(a))[0];
  const first = (rows) => (rows > 1 ? `the first of ${rows} rows` : "the row");
  if (named(headed) && (headed.length > 1 || named(headed) > headed[0].length / 2)) {
    const [header, row] = headed;
    if (!row) return { isHeader: true, note: "This is a header. Add a row below it." };
    if (row.length !== header.length) {
      return { note: `The header has ${header.length} cells, but the row has ${row.length}.` };
    }
    const cells = placesIn(header, features).map((place) => row[place]);
    return { cells, note: `Read ${first(headed.length - 1)} by the names in its header.` };
  }
  const table = tables.find(([row]) => row.length > 1) ?? tables[0];
  const read = byPosition(table[0], program);
  if (read) return { cells: read.cells, note: `Read ${first(table.length)} ${read.how}.` };
  const counts = `Cells in the row: ${table[0].length}. Features: ${features.length}.`;
  return { note: `${counts} Paste the header too, to say which cell is which.` };
}
