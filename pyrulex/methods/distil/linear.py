"""Fitting tests of several features, with coefficients that are short in raw units."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyrulex.data.numbers import magnitude, short_between, significant
from pyrulex.data.values import Array
from pyrulex.methods.distil.axis import impurity_gains, target_sums
from pyrulex.methods.distil.sample import LinearTest, Sample
from pyrulex.models.network.activations import sigmoid

SPARSE_TERMS = 3
_ROWS = 6000  # a sparse direction is fitted to half as many rows, a dense one to twice as many
_MOST_ADDENDS = 200  # in one fit, whose cost grows with their square
_STEPS = 600  # roughly the number of candidate thresholds
_TIE = 2e-3  # a sum within this many steps of a threshold may be on it, but for rounding


def fit_direction(
    sample: Sample, rows: Array, wanted: Array, weights: Array, sparse: bool
) -> LinearTest | None:
    """Fit the coefficients of a linear test by weighted logistic regression.

    `wanted` marks the `rows` that should pass. A `sparse` test has at most SPARSE_TERMS terms.
    Returns the test with its threshold still to be chosen, or None if fewer than two terms matter.
    """
    rows = rows[: _ROWS // 2 if sparse else _ROWS * 2]
    wanted, weights = (part[: len(rows)].astype(np.float32) for part in (wanted, weights))
    points = sample.points.take(rows, axis=0)
    usable = np.flatnonzero((points != points[:1]).any(axis=0))
    fit = _fit(sample, points, usable, wanted, weights, sparse)
    if fit and (gaps := {k: sample.absent[k].take(rows) for k in fit[0] if k in sample.absent}):
        # All rows with a gap go one way. So an addend must decide more rows than its gaps spoil,
        # and the coefficients are for the other rows alone.
        chosen, _, effects = fit
        shares = dict(zip(chosen, effects / np.linalg.norm(effects), strict=True))
        weak = [k for k, absent in gaps.items() if shares[k] < 1.3 * absent.mean()]
        whole = ~np.any([np.zeros(len(rows), bool), *(gaps[k] for k in gaps.keys() - weak)], axis=0)
        if weak or not whole.all():
            with_gaps = [k for k in sample.absent if sample.absent[k].take(rows[whole]).any()]
            usable = np.setdiff1d(usable, weak + with_gaps)
            fit = _fit(sample, points[whole], usable, wanted[whole], weights[whole], sparse)
    if not fit:
        return None
    chosen, slopes, effects = fit
    raw = slopes / sample.scale[chosen]
    return LinearTest(chosen, significant(raw / abs(raw[effects.argmax()]), 2 if sparse else 3))


def nearest_rows(sample: Sample, test: LinearTest, rows: Array, share: float) -> Array:
    """Find about a `share` of the `rows` that lie nearest to the test's hyperplane.

    Returns their positions in `rows`.
    """
    sums = test.project(sample, rows[: int(_ROWS * 2 / share)])
    distances = abs(sums - (test.threshold - test.offset(sample)))
    some = np.sort(distances[:500])
    return np.flatnonzero(distances <= some[int(share * len(some))])


def _fit(
    sample: Sample, points: Array, usable: Array, y: Array, weights: Array, sparse: bool
) -> tuple[Array, Array, Array] | None:
    """Fit the coefficients of an oblique split by weighted logistic regression.

    The 0/1 targets `y` are regressed on the columns of `points` with the indices `usable`, at most
    SPARSE_TERMS of them if `sparse`. Columns with little effect are dropped. Returns the kept
    columns' indices, their coefficients and the standard deviation of each one's term; or None if
    fewer than two are kept.
    """
    if len(points) < 8 or len(usable) < 2 or y.min() == y.max():
        return None
    weights = weights / weights.mean()
    if len(usable) > _MOST_ADDENDS:
        usable = _promising(sample, points, usable, y, weights)
    x = np.ones((len(points), len(usable) + 1), np.float32)
    x[:, 1:] = points if len(usable) == points.shape[1] else points[:, usable]
    x[:, 1:] -= weights @ x[:, 1:] / len(x)
    if sparse:
        chosen = _select(sample, x, y, weights)
        x, usable = x[:, chosen], usable[chosen[1:] - 1]
    slopes = _logistic(sample, x, y, weights)[1:].astype(float)
    effects = abs(slopes) * (x[:, 1:].std(axis=0) + 1e-6)
    kept = effects > 0.01 * effects.max()
    return (usable[kept], slopes[kept], effects[kept]) if kept.sum() > 1 else None


def _promising(sample: Sample, points: Array, usable: Array, y: Array, weights: Array) -> Array:
    """Select the `usable` columns of `points` that are most correlated with `y`, each by itself."""
    mean, pull = weights @ points / len(y), weights * (y - weights @ y / len(y))
    variance = np.maximum(weights @ points**2 / len(y) - mean**2, 1e-6)
    merits = ((pull @ points) ** 2 / variance)[usable]
    sample.work += 4 * points.size
    return np.sort(usable[np.argsort(-merits, kind="stable")[:_MOST_ADDENDS]])


def _logistic(sample: Sample, x: Array, y: Array, weights: Array, robust: int = 4) -> Array:
    """Fit a weighted logistic regression by Newton's method, and return its coefficients.

    The last `robust` steps give less weight to badly misfitted rows, so that outliers count
    little more than other errors.
    """
    w, ridge = np.zeros(x.shape[1], np.float32), np.diag([1e-3, *[0.02] * (x.shape[1] - 1)])
    trust = weights
    for step in range(5 + robust):
        p = sigmoid(x @ w)
        if step >= 5:
            trust = weights * np.sqrt(1.001 - abs(y - p))
        curvature = (x * (trust * (p * (1 - p) + 1e-4))[:, None]).T @ x + ridge
        w += np.linalg.solve(curvature, (trust * (y - p)) @ x - ridge @ w)
    sample.work += (5 + robust) * (len(x) * (12 + 2 * x.shape[1] + x.shape[1] ** 2 / 25) + 5e4)
    return w


def _select(sample: Sample, x: Array, y: Array, weights: Array) -> Array:
    """Choose the SPARSE_TERMS columns of `x` that together best predict the 0/1 targets `y`.

    Returns their indices, after index 0 for the intercept. Columns are added and swapped greedily
    by weighted least squares, and then again with more weight on the rows near the decision
    boundary.
    """
    sums = np.zeros(len(x), np.float32)
    chosen = [0]
    for again in (False, True):
        if again:
            sums = x[:, chosen] @ _logistic(sample, x[:, chosen], y, weights, robust=0)
        p = sigmoid(sums)
        curvature = p * (1 - p) + 1e-3
        extended = np.column_stack([x, sums + (y - p) / curvature])
        gram = ((extended * (weights * curvature)[:, None]).T @ extended).astype(float)
        gram[np.diag_indices(len(gram))] += 0.02
        sample.work += len(x) * (12 + 4 * x.shape[1] + x.shape[1] ** 2 / 25) + 3e5
        for _ in range(2 * SPARSE_TERMS):
            if len(chosen) > min(SPARSE_TERMS, x.shape[1] - 1):
                del chosen[1]
            rest = gram - gram[:, chosen] @ np.linalg.solve(
                gram[np.ix_(chosen, chosen)], gram[chosen]
            )
            merits = rest[-1, :-1] ** 2 / np.maximum(rest.diagonal()[:-1], 1e-9)
            merits[chosen] = -1
            chosen.append(int(merits.argmax()))
    return np.array(chosen)


class _Grid(NamedTuple):
    """Candidate thresholds for a linear test: round numbers that are `step` apart.

    `places` has each row's weighted sum, measured in steps from the first threshold.
    """

    thresholds: Array
    step: float
    places: Array

    def bins(self) -> Array:
        """Assign each row to a histogram bin, by the value of a linear test's weighted sum.

        A row's bin is the number of candidate thresholds that lie below its sum.
        """
        return np.clip(np.ceil(self.places - _TIE), 0, len(self.thresholds)).astype(np.intp)

    def threshold(self, k: int) -> float:
        """Return the k-th candidate threshold, raised a little if several rows lie exactly on it.

        That is common with whole numbers and flags, and rounding error would then choose their
        side.
        """
        distances, found = self.places - k, float(self.thresholds[k])
        if np.count_nonzero(abs(distances) <= _TIE) < 3:
            return found
        room = self.step * float(distances[distances > _TIE].min(initial=_STEPS))
        return short_between(found + room / 4, found + 3 * room / 4)


def _grid(sample: Sample, test: LinearTest, rows: Array) -> _Grid:
    """Choose evenly spaced, round candidate thresholds for a linear test on these rows.

    The result has the thresholds, their spacing, and where each row's weighted sum lies among them.
    """
    sums, offset = test.project(sample, rows), test.offset(sample)
    some = np.sort(sums[:500])
    low, high = float(some[len(some) // 50]), float(some[-1 - len(some) // 50])
    wanted = max(high - low, 1e-6 * abs(test.weights * sample.scale[test.chosen]).max()) / _STEPS
    places = -magnitude(wanted * (3 if test.terms <= SPARSE_TERMS else 1))
    step = next(s for s in (10, 5, 2, 1) if s * 10.0**-places <= wanted * 3.001) * 10.0**-places
    first = math.floor((low + offset) / step)
    grid = np.round((first + np.arange((high - low) // step + 2)) * step, places)
    sample.work += 10 * len(rows) + 1e5
    return _Grid(grid, step, (sums - np.float32(grid[0] - offset)) / np.float32(step))


def best_gain_threshold(sample: Sample, test: LinearTest, rows: Array, gains: Array) -> LinearTest:
    """Choose the threshold of a linear test that minimises the loss, and return the new test.

    `gains` has, for each of the `rows`, how much lower its loss is if it passes the test than if it
    fails. The branch for rows with a missing value is chosen in the same way.
    """
    grid = _grid(sample, test, rows)
    above, size = grid.bins(), len(grid.thresholds)
    if (absent := test.absent(sample, rows)) is not None:
        test = replace(test, gaps=bool(gains[absent].sum() > 0))
        gains = np.where(absent, 0, gains)
    below = np.cumsum(np.bincount(above, gains, size + 1))[:-1]
    return replace(test, threshold=grid.threshold(int(below.argmin())))


def purest_threshold(
    sample: Sample, test: LinearTest, rows: Array, entropy: bool
) -> tuple[LinearTest, float]:
    """Choose the threshold at which a linear test most reduces the impurity of the `rows`.

    Returns the test with that threshold, and the reduction. Class impurity is entropy if `entropy`,
    and else Gini.
    """
    grid = _grid(sample, test, rows)
    above, size = grid.bins(), len(grid.thresholds)
    repeated, slots, amounts, depth = target_sums(sample, rows)
    absent, found = test.absent(sample, rows), []
    for gaps in (False,) if absent is None else (False, True):
        bins = above if absent is None else np.where(absent, size * gaps, above)
        cells = slots * (size + 1) + np.resize(bins, len(repeated))
        sums = np.bincount(cells, amounts, depth * (size + 1)).reshape(depth, -1)
        gains = impurity_gains(sample, sums, entropy)[:-1]
        best = replace(test, threshold=grid.threshold(int(gains.argmax())), gaps=gaps)
        found.append((best, float(gains.max())))
    return max(found, key=lambda pair: pair[1])
