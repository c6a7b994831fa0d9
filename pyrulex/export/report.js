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
  if (feature.values.length) {
    input.append(...feature.values.map((text, k) => new Option(text, feature.codes[k])));
    input.value = example ? example[index] : "";
  } else {
    // A field of type "number" drops the keys that it dislikes, so that 711,2 becomes 7112.
    Object.assign(input, { type: "text", spellcheck: false, value: example ? example[index] : "" });
  }
  const label = document.createElement("label");
  label.append(feature.name, input);
  byId("fields").append(label);
  return input;
}

// NaN unless the whole text is one number.
function numberIn(input) {
  const text = input.value.trim();
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN;
}

// The answer, the reason, and the number of the listed rule that fires, if one does.
function decide(x) {
  const missing = x.findIndex((value) => !Number.isFinite(value));
  if (missing >= 0) {
    const { name, values } = program.features[missing];
    return ["No answer", `${name} needs ${values.length ? "a value" : "a number, such as 1234.5"}.`];
  }
  const fraction = program.features.find(({ whole }, k) => whole && !Number.isInteger(x[k]));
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
    const [answer, reason, rule] = decide(inputs.map(numberIn));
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
