// Finds which requirements a row in the form violates, and a change that makes the row valid.

const MOST_TRIALS = 2000; // values tried in one search, so that typing stays fluent

// The checks that the encoded row `x` fails. A check that reads a blank field is skipped.
const failing = (checks, holds, x) => checks.filter((check) => check.columns.every((k) => x[k] !== null) && !holds[check.holds](x));

// Returns [column, text of its new value] for a few features whose change makes the row valid, or
// nothing if none are found. Some feature of each failed check must change, so the search branches
// on those. It tries one change, then two, then three, and then any number.
function repairOf({ features, checks, holds }, row) {
  const reading = features.map(() => []);
  for (const check of checks) for (const k of check.columns) reading[k].push(check);
  let trials;

  function search(x, broken, changes, most) {
    if (!broken.length) return changes;
    if (changes.length === most || trials > MOST_TRIALS) return;
    const free = ({ columns }) => columns.filter((k) => !changes.some(([changed]) => changed === k));
    const tightest = broken.map(free).reduce((a, b) => (b.length < a.length ? b : a));
    const steps = tightest.flatMap((k) => {
      const others = broken.filter(({ columns }) => !columns.includes(k));
      return features[k].tries.map(([code, text]) => {
        const next = x.with(k, Number(code));
        return { next, left: [...others, ...failing(reading[k], holds, next)], change: [k, text], far: Math.abs(code - x[k]) };
      });
    });
    trials += steps.length;
    steps.sort((a, b) => a.left.length - b.left.length || a.far - b.far || 0);
    for (const { next, left, change } of steps) {
      const found = search(next, left, [...changes, change], most);
      if (found) return found;
    }
  }

  for (const most of [1, 2, 3, Infinity]) {
    trials = 0;
    const found = search(row, failing(checks, holds, row), [], most);
    if (found) return found;
  }
}
