// The form of a report: it checks the entered row, and shows its outcome.

function made(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// Why a row has no answer, with the columns to mark; or nothing if it is valid. A field that the
// answer does not need may be blank.
function refusalOf(program, texts, x) {
  const { features, checks, holds } = program;
  const names = (columns) => inWords(columns.map((k) => features[k].name));
  const all = [...features.keys()];
  const [unread] = all.filter((k) => texts[k] && x[k] === null);
  if (unread !== undefined) {
    const wanted = features[unread].unit ? "a date, such as 2024-01-31" : "a number, such as 1234.5";
    return { marked: [unread], reasons: [`${names([unread])} needs ${wanted}.`] };
  }
  const blank = all.filter((k) => features[k].needed && x[k] === null);
  if (blank.length) return { reasons: [`${names(blank)} ${blank.length > 1 ? "need values" : "needs a value"}.`] };
  const fraction = all.find((k) => features[k].whole && x[k] % 1);
  if (fraction !== undefined) return { marked: [fraction], reasons: [`${names([fraction])} needs a whole number.`] };
  const broken = failing(checks, holds, x);
  if (!broken.length) return;
  const repair = repairOf(program, x);
  const changes = repair?.map(([k, text]) => `${features[k].name} to ${text}`);
  const advice = repair ? `It becomes valid if you change ${inWords(changes, Infinity)}.` : "No simple change was found that makes it valid.";
  return {
    marked: repair?.map(([k]) => k) ?? broken.flatMap(({ columns }) => columns),
    reasons: [`The row is not a valid input. ${advice}`, "It violates:"],
    formulas: broken.map(({ text }) => text),
  };
}

// The answer for the fields' `texts`, or a refusal. `unlisted` has, by column, a warning on each
// pasted category that the feature does not list.
function outcomeOf(program, texts, unlisted) {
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
  const warnings = [
    ...[...unlisted.values()].map(({ warning }) => warning),
    ...far.map((k) => `${features[k].name} is outside the data (${features[k].span}), so this answer is untested.`),
    ...(outcome.warnings ?? []),
  ];
  if (program.certain && x.includes(null)) outcome.notes.push("The other features are taken to have valid values.");
  return { ...outcome, far, warnings, error: program.error };
}

// Says that a pasted `cell` was read as the unlisted category: a `note` for its field, and a
// `warning` for the answer, which names the listed values that start like it.
function readAsOther(name, field, cell) {
  const note = `“${cell}” was read as ${field.selectedOptions[0].text}`;
  const alike = [...field.options].filter(({ text }) => text.toLowerCase().startsWith(cell.trim().toLowerCase()));
  const hint = alike.length ? ` Did you mean ${alike.slice(0, 3).map(({ text }) => text).join(" or ")}?` : "";
  return { note, warning: `${note}, since it is not a listed value of ${name}.${hint}` };
}

function showOutcome(form, { answer, error, reasons = [], formulas = [], table, warnings = [], notes = [] }) {
  const fill = (name, ...children) => form.querySelector(name).replaceChildren(...children);
  const line = (cells, row) => made("tr", "", ...cells.map((text, k) => made(row ? "td" : "th", k ? "number" : "text", text)));
  for (const box of form.querySelectorAll(".outcome, .brief")) {
    box.classList.toggle("answered", answer !== undefined);
    box.classList.toggle("measured", warnings.length > 0);
  }
  const below = answer === undefined ? "Why not" : warnings.length ? "Warning" : "Reason";
  fill(".brief strong", answer === undefined ? "No answer" : `Answer: ${answer}`);
  fill(".brief a", `${below} ↓`);
  fill(".answer", answer ?? "No answer");
  fill(".error", error ?? "");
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
    const end = made("li", "end", parts[figure.dataset.part].answers[path.leaf] ?? "not covered");
    figure.querySelector(".path").append(made("p", "note", "The row's whole path:"), made("ol", "", ...steps, end));
  }
}

function startForm(program) {
  const { features } = program;
  const form = document.getElementById(program.id).querySelector("form");
  const fields = [...form.querySelectorAll("[data-column]")];
  const [box, status] = [form.querySelector("textarea"), form.querySelector(".pasted")];
  // Why some cells of the pasted row were not read. Until the row is changed by hand, it has no answer.
  let unread = null;
  const unlisted = new Map();

  function update() {
    const texts = features.map(() => "");
    for (const field of fields) texts[field.dataset.column] = field.value.trim();
    const outcome = unread ?? outcomeOf(program, texts, unlisted);
    for (const field of fields) {
      const column = Number(field.dataset.column);
      const marked = Boolean(outcome.marked?.includes(column));
      const text = field.selectedOptions ? field.selectedOptions[0]?.text : field.value;
      const isGap = features[column].needed && features[column].gap !== null && !field.selectedOptions;
      field.setAttribute("aria-invalid", marked);
      field.classList.toggle("doubtful", unlisted.has(column) || Boolean(outcome.far?.includes(column)));
      field.previousElementSibling.textContent = unlisted.get(column)?.note ?? "";
      field.nextElementSibling.textContent = text || (isGap ? field.placeholder : "–");
      if (text) field.closest("details")?.setAttribute("open", "");
    }
    form.classList.toggle("blank", outcome.answer === undefined && !texts.some(Boolean));
    showOutcome(form, outcome);
    showElsewhere(program, outcome);
  }

  // Fills the fields from the box. A text that cannot be read as a row changes nothing.
  function paste() {
    const { cells, commas, note } = /[\S\t]/.test(box.value) ? readPasted(box.value, program) : {}; // tabs alone are a row of gaps
    status.textContent = note ? note + (cells ? "" : " The form is unchanged.") : "";
    status.classList.toggle("warning", !cells);
    if (!cells) return;
    const problems = [];
    unlisted.clear();
    for (const field of fields) {
      const column = Number(field.dataset.column);
      const [feature, cell] = [features[column], cells[column]];
      const value = cell === undefined ? null : valueOfCell(feature, cell, program.gapWords, commas);
      field.value = value ?? "";
      if (feature.codes && feature.other !== null && value === String(feature.other)) {
        unlisted.set(column, readAsOther(feature.name, field, cell));
      }
      const isBad = value === null || (!value && feature.gap === null);
      if (isBad && (cell !== undefined || feature.needed)) {
        const text = cell?.trim() ? `“${cell}” cannot be read as a value of ${feature.name}.` : `The pasted row lacks ${feature.name}.`;
        problems.push({ column, text });
      }
    }
    const reasons = problems.slice(0, 5).map(({ text }) => text);
    unread = reasons.length ? { reasons, marked: problems.map(({ column }) => column) } : null;
  }

  form.addEventListener("input", ({ target }) => {
    if (target !== box) {
      box.value = ""; // it would show another row than the fields
      unread = null;
      unlisted.delete(Number(target.dataset.column));
    }
    paste();
    update();
  });
  // A whole row may be pasted into any field, and replaces the one before. The event of a list
  // goes to the page, not to the list.
  document.addEventListener("paste", (event) => {
    if (!form.contains(document.activeElement)) return;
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
  form.addEventListener("reset", () => {
    unread = null;
    unlisted.clear();
    refresh();
  });
  addEventListener("pageshow", refresh);
  update();
}
