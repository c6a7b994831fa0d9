// Computes a scorecard's answer for the row in a report's form, and the points that add up to it.
// The arithmetic is that of `Card.totals`, and the reason is that of `CardReason`.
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
  const effects = new Map();
  const applying = [];
  terms.forEach(({ points, text, slope, features }, t) => {
    const each = Number(lead(points).toPrecision(15));
    const own = rounded(each * times[t]);
    effects.set(features, (effects.get(features) ?? 0) + own - each * usual[t]);
    if (own) applying.push([slope ? `${signed(each)} ${text}` : text, own]);
  });
  const largestFirst = (pairs) => [...pairs].sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const lines = [["to start with", rounded(lead(base))], ...largestFirst(applying), ["total", total]];
  const table = [["term", "this row gets"], ...lines.map(([text, points]) => [text, signed(points)])];
  const largest = largestFirst(effects).slice(0, 3).filter(([, by]) => by);
  const named = largest.map(([name, by]) => `${signed(Number(by.toPrecision(3)))} for ${name}`);
  const comparison = named.length ? [`The largest differences from a typical row: ${named.join(", ")}.`] : [];
  const notes = ["This explains the scorecard; the model may answer otherwise."];
  return { answer, reasons: [how, ...comparison], table, notes, fired: [...terms.keys()].filter((t) => times[t]) };
}
