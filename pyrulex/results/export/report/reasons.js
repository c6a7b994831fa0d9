// Computes the answer of decision graphs for the row in the form, and a short reason for it.

// Follows a row down a graph. Returns the tests on its path, its leaf and its route.
function walkDown({ holds }, { graph, root }, x) {
  const steps = [];
  let node = root;
  while (node >= graph.leaves) {
    const test = graph.tests[graph.test[node]];
    const passed = holds[test.holds](x);
    steps.push({ test, passed });
    node = (passed ? graph.high : graph.low)[node];
  }
  return { steps, leaf: node, route: steps.map(({ passed }) => Number(passed)).join("") };
}

// Names a test's subject, which a reason keeps or drops whole: its one feature, or else the test itself.
const subjectOf = (test) => (test.columns.length === 1 ? test.columns[0] : `test ${test.holds}`);

// Fixes the tests on the `kept` subjects as the row has them, and lets all others go both ways.
// Returns the fixed tests that were reached, or null if a `wrong` leaf can be reached.
function barriers({ holds }, { graph, roots, wrong }, x, kept) {
  const seen = new Uint8Array(graph.test.length);
  const sides = graph.tests.map((test) => kept.has(subjectOf(test)) && (holds[test.holds](x) ? "high" : "low"));
  const met = new Set();
  for (const stack = [...roots]; stack.length; ) {
    const node = stack.pop();
    if (seen[node]) continue;
    seen[node] = 1;
    if (node < graph.leaves) {
      if (wrong(node)) return null;
    } else if (sides[graph.test[node]]) {
      met.add(graph.tests[graph.test[node]]);
      stack.push(graph[sides[graph.test[node]]][node]);
    } else {
      stack.push(graph.low[node], graph.high[node]);
    }
  }
  return [...met];
}

// Words the row's outcomes of these tests as conditions, dropping bounds that tighter ones imply.
function conditionsOf({ features, holds }, tests, x) {
  const sides = tests.map((test) => ({ ...test.sides[Number(holds[test.holds](x))], subject: subjectOf(test) }));
  const within = ({ span: a }, { span: b }) => a && b && a[0] >= b[0] && a[1] <= b[1] && a[2] <= b[2];
  const implies = (a, b) => a.subject === b.subject && within(a, b) && !within(b, a);
  const texts = sides
    .filter((side) => !sides.some((other) => implies(other, side)))
    .sort((a, b) => String(a.subject).localeCompare(b.subject, "en", { numeric: true }))
    .map(({ subject, text }) => {
      const { codes, says } = features[subject] ?? {};
      if (codes) return says[codes.findIndex((code) => [Number(code)].includes(x[subject]))];
      return / or /.test(text) ? `(${text})` : text;
    });
  return [...new Set(texts)];
}

// Finds a short rule that the row meets and that forces its answer, by dropping subjects greedily.
function shortReason(program, part, { steps, leaf }, x) {
  const { answers, graph, root } = part;
  const searches = [{ graph, roots: [root], wrong: (end) => answers[end] !== answers[leaf] }];
  if (program.rivals) {
    searches.push({ graph: program.rivals.graph, roots: program.rivals.roots[leaf], wrong: (end) => end === 1 });
  }
  const onPath = [...new Set(steps.map(({ test }) => subjectOf(test)))];
  const reasons = [];
  for (const search of searches) {
    const given = search.graph.tests.filter(({ columns }) => columns.every((k) => x[k] !== null));
    const offPath = [...new Set(given.map(subjectOf))].filter((subject) => !onPath.includes(subject));
    const upward = onPath.toReversed();
    for (const order of [[...offPath, ...upward], [...offPath, ...onPath], [...upward, ...offPath]]) {
      const kept = new Set(order);
      for (const subject of order) {
        kept.delete(subject);
        if (!barriers(program, search, x, kept)) kept.add(subject);
      }
      const tests = barriers(program, search, x, kept);
      if (tests) reasons.push(conditionsOf(program, tests, x));
    }
  }
  const shortest = reasons.sort((a, b) => a.length - b.length)[0];
  return `if ${shortest.join(" and ") || "true"} then ${answers[leaf]}`;
}

function explainGraphs(program, x) {
  const { parts, rules, holds, certain } = program;
  const paths = parts.map((part) => walkDown(program, part, x));
  const answers = parts.map((part, k) => part.answers[paths[k].leaf]);
  if (answers.includes(null)) {
    return { paths, reasons: ["The row is not covered: no rule applies to it. Only the model can answer it."] };
  }
  const fired = [...rules.keys()].filter((k) => holds[rules[k].holds](x));
  const numbers = inWords(fired.map((k) => String(k + 1)));
  const listed = !program.severalOutputs && rules[fired[0]];
  const notes = [
    fired.length > 1 ? `Rules ${numbers} apply.` : fired.length ? `Rule ${numbers} applies.` : "No listed rule applies.",
  ];
  if (listed && listed.evidence) notes.push(`${fired.length > 1 ? "The first one's" : "Its"} support in the data: ${listed.evidence}.`);
  if (!listed && !program.severalOutputs) notes.push("This reason was worked out for the row.");
  notes.push(certain ? "The reason holds for every valid input." : "This explains the rules; the model may answer otherwise.");
  const warnings = parts.flatMap(({ on, doubts }, k) => {
    const doubt = doubts && (doubts.routes[paths[k].route] ?? doubts.otherwise);
    return doubt ? [`${on ? `The rule for “${answers[k]}”` : "This rule"} is doubtful: ${doubt}.`] : [];
  });
  const on = answers.filter((_, k) => parts[k].on?.[paths[k].leaf] ?? true);
  const formulas = listed ? [listed.text] : parts.map((part, k) => shortReason(program, part, paths[k], x));
  return { answer: on.join(", ") || "no label", formulas, notes, warnings, fired, paths };
}
