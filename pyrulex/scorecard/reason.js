// Computes a scorecard's answer for the row in a report's form, and the terms that count most.
// The arithmetic is that of `Card.totals`, and the terms are ranked as in `CardReason`.
function explainCard({ base, terms, usual, unit, labels, holds }, x) {
  const rounded = (points) => (unit === null ? points : Math.floor(points * unit + 0.5) / unit);
  const times = terms.map(({ holds: test, slope }) => {
    if (!holds[test](x)) return 0;
    if (!slope) return 1;
    return Math.max(slope.above ? x[slope.feature] - slope.knot : slope.knot - x[slope.feature], 0) || 0;
  });
  const totals = base.map((start, k) => rounded(terms.reduce((sum, { points }, t) => sum + points[k] * times[t], start)));
  const [first, second] = [...totals.keys()].sort((a, b) => totals[b] - totals[a]);
  const lead = (points) => points[first] - (points[second] ?? 0);
  const total = rounded(lead(totals));
  const [answer, how] =
    second !== undefined
      ? [labels[first], `It has ${totals[first]} points, a lead of ${total} over ${labels[second]}. The points below are those of that lead.`]
      : labels.length === 2
        ? [labels[Number(total > 0)], `The total is ${total}. Above 0 the answer is ${labels[1]}, and else ${labels[0]}.`]
        : [labels[0] ?? String(total), `The total is ${total}.`];
  const signed = (number) => (number > 0 ? `+${number}` : String(number));
  const counting = terms
    .map(({ points, text }, t) => {
      const each = Number(lead(points).toPrecision(15));
      const own = rounded(each * times[t]);
      return { text: `${signed(each)} ${text}`, own, effect: own - each * (usual[t] ?? 0), counts: each && times[t] !== (usual[t] ?? 0) };
    })
    .filter(({ counts }) => counts)
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect))
    .slice(0, 5);
  const rest = rounded(counting.reduce((sum, { own }) => sum - own, total));
  const table = [
    ["The terms that count most", "This row gets", "Against a typical row"],
    ...counting.map(({ text, own, effect }) => [text, signed(own), signed(Number(effect.toPrecision(3)))]),
    ["the start and all other terms", signed(rest), ""],
  ];
  const notes = ["This explains the scorecard; the model may answer otherwise."];
  return { answer, reasons: [how], table, notes, fired: [...terms.keys()].filter((t) => times[t]) };
}
