const byId = (id) => document.getElementById(id);
const tableBody = document.querySelector("tbody");
const headers = [...document.querySelectorAll("th")];

function sortBy(header, column) {
  const numeric = header.classList.contains("number");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  const compare = ({ cells: a }, { cells: b }) =>
    numeric
      ? a[column].dataset.value - b[column].dataset.value
      : a[column].textContent.localeCompare(b[column].textContent);
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  tableBody.append(...[...tableBody.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
}

headers.forEach((header, column) => {
  header.tabIndex = 0;
  header.onclick = () => sortBy(header, column);
  header.onkeydown = (event) => event.key === "Enter" && sortBy(header, column);
});

function field(feature, index) {
  const input = document.createElement(feature.values.length ? "select" : "input");
  const code = example ? example[index] : NaN;
  if (feature.values.length) {
    input.append(...feature.values.map((text, k) => new Option(text, feature.codes[k])));
    if (feature.gap !== null) input.append(new Option("<missing>", "gap"));
    input.value = example && Number.isNaN(code) ? "gap" : code;
  } else {
    // A field of type "number" drops the keys that it dislikes, so that 711,2 becomes 7112.
    const value = Number.isNaN(code) ? "" : feature.unit ? dateText(code * feature.unit) : code;
    const placeholder = feature.gap === null ? "" : "<missing>";
    Object.assign(input, { type: "text", spellcheck: false, value, placeholder });
  }
  const label = document.createElement("label");
  label.append(feature.name, input);
  byId("fields").append(label);
  return input;
}

function dateText(seconds) {
  return new Date(seconds * 1000).toISOString().replace(/(T00:00:00)?\.000Z$/, "");
}

// The units from 1970 to a date or time in ISO text, or NaN. Without a zone, it is in UTC.
function timeIn(text, unit) {
  const form = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?(Z|[+-]\d\d:\d\d)?)?$/;
  const [, day, clock = "00:00", seconds = ":00", fraction = "", zone = "Z"] = form.exec(text) ?? [];
  // Date would roll 30 February over into March.
  if (!day || !new Date(day).toJSON()?.startsWith(day) || clock >= "24") return NaN;
  const microseconds = Number(fraction.padEnd(6, "0").slice(0, 6));
  return (Date.parse(`${day}T${clock}${seconds}${zone}`) * 1000 + microseconds) / (unit * 1e6);
}

// The code of a field, or null unless its whole text is one value.
function codeIn(input, index) {
  const { values, unit, gap } = program.features[index];
  const text = input.value.trim();
  if (gap !== null && text === (values.length ? "gap" : "")) return Number(gap);
  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text);
  const code = unit ? timeIn(text, unit) : isNumber ? Number(text) : NaN;
  return Number.isFinite(code) ? code : null;
}

// The answer, the reason, and the number of the listed rule that fires, if one does.
function decide(x) {
  if (x.includes(null)) {
    const { name, values, unit } = program.features[x.indexOf(null)];
    const typed = unit ? "a date, such as 2024-01-31" : "a number, such as 1234.5";
    return ["No answer", `${name} needs ${values.length ? "a value" : typed}.`];
  }
  const fraction = program.features.find(({ whole }, k) => whole && x[k] % 1);
  if (fraction) return ["No answer", `${fraction.name} needs a whole number.`];
  const broken = program.guards.findIndex((guard) => !guard(x));
  if (broken >= 0) return ["No answer", `The row violates: ${program.guardTexts[broken]}`];
  const path = [];
  let node = program.root;
  while (node >= program.answers.length) {
    const holds = program.tests[program.test[node]](x);
    path.push(program.wording[program.test[node]][Number(holds)]);
    node = (holds ? program.high : program.low)[node];
  }
  if (program.undecided[node]) return ["No answer", "The row is undecided: no rule applies to it."];
  const answer = program.answers[node] || "no output is active";
  const rule = program.covers.findIndex((covers) => covers(x));
  return [answer, program.ruleTexts[rule] ?? `if ${path.join(" and ") || "true"} then ${answer}`, rule];
}

if (program) {
  const inputs = program.features.map(field);
  const update = (event) => {
    event?.preventDefault();
    const [answer, reason, rule] = decide(inputs.map(codeIn));
    byId("answer").textContent = answer;
    byId("reason").textContent = reason;
    for (const row of tableBody.rows) row.classList.toggle("fires", Number(row.dataset.rule) === rule);
  };
  for (const type of ["input", "change", "submit"]) document.forms[0].addEventListener(type, update);
  // After Back, a browser may refill the fields without an input event.
  addEventListener("pageshow", () => setTimeout(update));
  update();
} else {
  byId("reason").textContent = "These rules are too large, or too custom, to run in a page.";
}
