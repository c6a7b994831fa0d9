// Converts the text in the form's fields to the encoded values that the rules test.

const NUMERAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

// The units from 1970 to a date or time in ISO text, or NaN. Without a zone, it is in UTC.
function timeIn(text, unit) {
  const form = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?(Z|[+-]\d\d:\d\d)?)?$/;
  const [, day, clock = "00:00", seconds = ":00", fraction = "", zone = "Z"] = form.exec(text) ?? [];
  // Date would roll 30 February over into March.
  if (!day || !new Date(day).toJSON()?.startsWith(day) || clock >= "24") return NaN;
  const microseconds = Number(fraction.padEnd(6, "0").slice(0, 6));
  return (Date.parse(`${day}T${clock}${seconds}${zone}`) * 1000 + microseconds) / (unit * 1e6);
}

// The code of a field's value, or null unless its whole text is one value.
function codeIn(feature, value) {
  const text = value.trim();
  if (feature.gap !== null && text === (feature.codes ? "gap" : "")) return Number(feature.gap);
  if (feature.codes) return text ? Number(feature.codes[text]) : null;
  const code = feature.unit ? timeIn(text, feature.unit) : NUMERAL.test(text) ? Number(text) : NaN;
  return Number.isFinite(code) ? code : null;
}

// Rewrites a number with a decimal comma, such as 1.234,5, with a point. Other text is unchanged.
function withPoint(text) {
  const isNumber = /^[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+(e[+-]?\d+)?$/i.test(text);
  return isNumber ? text.replaceAll(".", "").replace(",", ".") : text;
}

// The value that a field gets from a pasted cell, or null if the feature has no such value.
// `commas` says whether the row's numbers have decimal commas.
function valueOfCell(feature, cell, gapWords, commas) {
  const hasCommas = commas && !feature.category;
  if (hasCommas && /^[+-]?[1-9]\d{0,2}\.\d{3}$/.test(cell.trim())) return null; // 1.5 or 1500?
  const text = hasCommas ? withPoint(cell.trim()) : cell.trim();
  const isGap = !text || (!feature.category && gapWords.includes(text.toLowerCase()));
  if (!feature.codes) return isGap ? "" : text;
  const spellings = new Map(feature.spellings);
  const forms = [cell, text];
  if (feature.numbered && NUMERAL.test(text)) forms.push(String(Number(text)));
  if (feature.anyCase) forms.push(text.toLowerCase());
  const known = forms.find((form) => spellings.has(form));
  if (known !== undefined) return String(spellings.get(known));
  if (isGap || (feature.numbered && gapWords.includes(text.toLowerCase()))) {
    return feature.gap === null ? null : "gap";
  }
  return feature.other === null ? null : String(feature.other);
}

// Whether a pasted cell is a value of the feature.
function fits(feature, cell, gapWords, commas) {
  const value = cell === undefined ? null : valueOfCell(feature, cell, gapWords, commas);
  return value !== null && codeIn(feature, value) !== null;
}

// "a, b and c", with at most `most` of the items named.
function inWords(items, most = 6) {
  const named = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;
  return named.length > 1 ? `${named.slice(0, -1).join(", ")} and ${named.at(-1)}` : named.join("");
}
