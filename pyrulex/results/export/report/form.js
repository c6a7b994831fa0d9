// The form of a report: it checks the entered row, and shows its outcome.

function made(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// Why a row has no answer, with the columns to mark; or nothing if it is valid. A field that the
// answer does not need may be blank.
function refusalOf({ features, checks, holds }, texts, x) {
  const names = (columns) => inWords(columns.map((k) => features[k].name));
  const all = [...features.keys()];
  const [unread] = all.filter((k) => texts[k] && x[k] === null);
  if (unread !== undefined) {
    const wanted = features[unread].unit ? "a date, such as 2024-01-31" : "a number, such as 1234.5";
    return { marked: [unread], reasons: [`${names([unread])} needs ${wanted}.`] };
  }
  const blank = all.filter((k) => features[k].needed && x[k] === null);
  if (blank.length) return { reasons: [`${names(blank)} ${blank.length > 1 ? "need values" : "needs a value"}.`] };
  const broken = checks.filter((check) => check.columns.every((k) => x[k] !== null) && !holds[check.holds](x));
  if (broken.length) {
    const { columns, text } = broken[0];
    const start = columns.length > 1 ? `The values of ${names(columns)} clash. ` : columns.length ? `The value of ${names(columns)} is not allowed. ` : "";
    const more = broken.length > 1 ? [`Other requirements that it violates: ${broken.length - 1}.`] : [];
    return { marked: columns, reasons: [`${start}The row is not a valid input. It violates:`], formulas: [text], notes: more };
  }
  const fraction = all.find((k) => features[k].whole && x[k] % 1);
  if (fraction !== undefined) return { marked: [fraction], reasons: [`${names([fraction])} needs a whole number.`] };
}

function outcomeOf(program, texts) {
  const { features } = program;
  const x = features.map((feature, k) => (texts[k] || feature.needed ? codeIn(feature, texts[k]) : null));
  const refusal = refusalOf(program, texts, x);
  if (refusal) return refusal;
  const outcome = program.explain(program, x);
  if (outcome.answer === undefined) return outcome;
  const far = [...features.keys()].filter((k) => {
    const [low, high] = features[k].near?.map(Number) ?? [];
    return texts[k] && (x[k] < low || x[k] > high);
  });
  const warnings = far.map((k) => `${features[k].name} is far outside the data (${features[k].span}), where these rules were never tested.`);
  if (program.certain && x.includes(null)) outcome.notes.push("The other features are taken to have valid values.");
  return { ...outcome, far, warnings: [...warnings, ...(outcome.warnings ?? [])] };
}

function showOutcome(form, { answer, reasons = [], formulas = [], table, warnings = [], notes = [] }) {
  const fill = (name, ...children) => form.querySelector(name).replaceChildren(...children);
  const line = (cells, row) => made("tr", "", ...cells.map((text, k) => made(row ? "td" : "th", k ? "number" : "text", text)));
  form.querySelector(".outcome").classList.toggle("answered", answer !== undefined);
  form.querySelector(".outcome").classList.toggle("measured", warnings.length > 0);
  fill(".answer", answer ?? "No answer");
  fill(".warnings", ...warnings.map((text) => made("p", "warning", text)));
  fill(
    ".reason",
    ...reasons.map((text) => made("p", "", text)),
    ...formulas.map((text) => made("p", "", made("code", "", text))),
    ...(table ? [made("table", "", ...table.map(line))] : []),
  );
  fill(".notes", notes.join(" "));
}

// Mark the rules or terms that apply, and the row's path in each picture.
function showElsewhere({ rulesId, pictureId, parts }, { fired = [], paths = [] }) {
  for (const row of document.getElementById(rulesId)?.querySelectorAll("[data-rule], [data-term]") ?? []) {
    row.classList.toggle("fires", fired.includes(Number(row.dataset.rule ?? row.dataset.term)));
  }
  for (const figure of document.getElementById(pictureId)?.querySelectorAll("[data-part]") ?? []) {
    const path = paths[figure.dataset.part];
    for (const piece of figure.querySelectorAll("[data-route]")) {
      piece.classList.toggle("taken", Boolean(path?.route.startsWith(piece.dataset.route)));
    }
    figure.querySelector(".path").replaceChildren();
    if (!path) continue;
    const steps = path.steps.map(({ test, passed }) => made("li", "", made("code", "", test.text), " ", made("b", "", passed ? "yes" : "no")));
    const end = made("li", "end", parts[figure.dataset.part].answers[path.leaf] ?? "no answer (undecided)");
    figure.querySelector(".path").append(made("p", "note", "The row's whole path:"), made("ol", "", ...steps, end));
  }
}

function startForm(program) {
  const { features } = program;
  const form = document.getElementById(program.id).querySelector("form");
  const fields = [...form.querySelectorAll("[data-column]")];
  const [box, status] = [form.querySelector("textarea"), form.querySelector(".pasted")];
  // Why the last paste was not read whole. Until the row is changed by hand, it has no answer.
  let unread = null;

  function update() {
    const texts = features.map(() => "");
    for (const field of fields) texts[field.dataset.column] = field.value.trim();
    const outcome = unread ?? outcomeOf(program, texts);
    for (const field of fields) {
      const column = Number(field.dataset.column);
      const marked = Boolean(outcome.marked?.includes(column));
      const text = field.selectedOptions ? field.selectedOptions[0]?.text : field.value;
      const isGap = features[column].needed && features[column].gap !== null && !field.selectedOptions;
      field.setAttribute("aria-invalid", marked);
      field.classList.toggle("far", Boolean(outcome.far?.includes(column)));
      field.nextElementSibling.textContent = text || (isGap ? field.placeholder : "–");
      if (text) field.closest("details")?.setAttribute("open", "");
    }
    showOutcome(form, outcome);
    showElsewhere(program, outcome);
  }

  function paste() {
    unread = null;
    status.textContent = "";
    if (!/[\S\t]/.test(box.value)) return; // tabs alone are a row of gaps
    const { cells, note } = readPasted(box.value, program);
    const problems = [];
    for (const field of fields) {
      const column = Number(field.dataset.column);
      const [feature, cell] = [features[column], cells?.[column]];
      const value = cell === undefined ? null : valueOfCell(feature, cell, program.gapWords);
      field.value = value ?? "";
      const isBad = value === null || (!value && feature.gap === null);
      if (cells && isBad && (cell !== undefined || feature.needed)) {
        const text = cell?.trim() ? `“${cell}” is not a value of ${feature.name}.` : `The pasted row lacks ${feature.name}.`;
        problems.push({ column, text });
      }
    }
    status.textContent = cells ? note : "";
    const reasons = cells ? problems.slice(0, 5).map(({ text }) => text) : [note];
    if (reasons.length) unread = { reasons, marked: problems.map(({ column }) => column) };
  }

  form.addEventListener("input", ({ target }) => {
    // The box must never show another row than the fields.
    if (target !== box) box.value = "";
    paste();
    update();
  });
  // A whole row may be pasted into any field, and replaces the one before.
  form.addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    const cells = text.trim().split(/[,;]/).length;
    const isRow = /\t|\n./.test(text) || cells >= Math.max(event.target === box ? 2 : 3, fields.length / 2);
    const belowHeader = event.target === box && box.value.trim() && readPasted(box.value, program).isHeader;
    if (!isRow || belowHeader) return;
    event.preventDefault();
    box.value = text;
    paste();
    update();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  // Fields change after the event of a reset, and after Back with no event of their own.
  const refresh = () => setTimeout(() => (paste(), update()));
  form.addEventListener("reset", refresh);
  addEventListener("pageshow", refresh);
  update();
}
