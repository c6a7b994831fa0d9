// Search, filters and sorting for each table of rules. The controls hold all the state, so the
// browser restores it after Back. A printout has the rules that are on the screen.
for (const list of document.querySelectorAll(".rule-list")) {
  const table = list.querySelector("table");
  const headers = [...table.tHead.rows[0].cells];
  const more = list.querySelector(".more");
  const controls = ["words", "answer", "feature", "order"].map((name) =>
    list.querySelector(`[name=${name}]`),
  );
  const [words, answer, feature, order] = controls;
  // Letter case, quotes, underscores and the spaces around signs make no difference to a search.
  const plain = (text) => text.toLowerCase().replace(/[\s_"]+/g, " ").replace(/ ?([<>=!{},]) ?/g, "$1").replaceAll("==", "=").trim();
  const rules = [...table.tBodies[0].rows].map((row) => ({
    row,
    text: plain(`if ${row.cells[1].textContent} then ${row.querySelector(".label").textContent}; ${row.dataset.also ?? ""}`),
    features: row.dataset.features.split(" "),
    values: [...row.cells].map((cell) => Number(cell.dataset.value)),
  }));
  const first = Number(table.dataset.first);
  const count = (number) => number.toLocaleString("en");
  let room = first;
  let sortedBy = "";
  let matching = rules;

  const sort = () => {
    if (order.value === sortedBy) return;
    sortedBy = order.value;
    const [column, way] = (sortedBy || "0 ascending").split(" ");
    const sign = way === "ascending" ? 1 : -1;
    // A blank cell comes last either way, and equal cells keep the order of their rules.
    rules.sort(({ values: a }, { values: b }) =>
      isNaN(a[column]) - isNaN(b[column]) || sign * (a[column] - b[column]) || a[0] - b[0],
    );
    table.tBodies[0].replaceChildren(...rules.map(({ row }) => row));
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[column].setAttribute("aria-sort", way);
  };

  const show = () => {
    sort();
    // Commas separate phrases, so "odor = n" is not found in a rule with "odor = a" and an "n".
    const phrases = words.value.split(/,(?![^{]*})| and /i).map(plain);
    matching = [];
    for (const rule of rules) {
      const matches =
        phrases.every((phrase) => rule.text.includes(phrase)) &&
        (!answer.value || rule.values[2] === Number(answer.value)) &&
        (!feature.value || rule.features.includes(feature.value));
      if (matches) matching.push(rule);
      rule.row.classList.toggle("out", !matches);
      rule.row.classList.toggle("later", matching.length > room);
    }
    more.hidden = matching.length <= room;
    // The filters are named, since a printout does not show their controls.
    const chosen = [words.value.trim(), ...[answer, feature].map((own) => own.value && own.selectedOptions[0].text)];
    const filters = chosen.filter(Boolean).map((text) => `“${text}”`).join(" and ");
    const found = filters && `Rules that match ${filters}: ${count(matching.length)} of ${count(rules.length)}. `;
    const cut = more.hidden ? "" : `The first ${count(room)} are shown.`;
    list.querySelector("[role=status]").textContent = found + cut || "All are shown.";
  };

  const restart = () => {
    room = first;
    show();
  };

  headers.forEach((header, column) =>
    header.querySelector("button")?.addEventListener("click", () => {
      const now = header.getAttribute("aria-sort") ?? (column > 2 ? "ascending" : "descending");
      order.value = `${column} ${now === "ascending" ? "descending" : "ascending"}`;
      show();
    }),
  );
  more.addEventListener("click", () => {
    const next = matching[room].row;
    room *= 4;
    show();
    next.tabIndex = -1; // the button may be gone, and reading goes on at the first new rule
    next.focus();
  });
  list.querySelector(".clear").addEventListener("click", () => {
    for (const control of controls) control.value = "";
    restart();
  });
  list.addEventListener("input", restart);
  addEventListener("pageshow", () => setTimeout(show));
  show();
}
