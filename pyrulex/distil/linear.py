"""Fitting tests of several features, with coefficients that are short in raw units."""

import math
from dataclasses import replace

import numpy as np

from pyrulex.data.values import Array
from pyrulex.distil.axis import impurity_gains, target_sums
from pyrulex.distil.sample import LinearTest, Sample
from pyrulex.network.activations import sigmoid
from pyrulex.tree.splits import significant

SPARSE_TERMS = 3
_ROWS = 6000  # a sparse direction is fitted to half as many rows, a dense one to twice as many
_STEPS = 600  # roughly the number of candidate thresholds


def fit_direction(
    sample: Sample, rows: Array, wanted: Array, weights: Array, sparse: bool
) -> LinearTest | None:
    """Fit the coefficients of a test for the `wanted` rows to pass, by logistic regression.

    The threshold is left to be chosen. Returns None if fewer than two features matter.
    """
    count = _ROWS // 2 if sparse else _ROWS * 2
    points = sample.points.take(rows[:count], axis=0)
    wanted, weights = (
        wanted[: len(points)].astype(np.float32),
        weights[: len(points)].astype(np.float32),
    )
    if len(points) < 8 or wanted.min() == wanted.max():
        return None
    weights /= weights.mean()
    points -= weights @ points / len(points)
    x = np.column_stack([np.ones(len(points), np.float32), points])
    chosen = _select(sample, x, wanted, weights) if sparse else np.arange(x.shape[1])
    slopes = _logistic(sample, x[:, chosen], wanted, weights)[1:].astype(float)
    effects = abs(slopes) * (points[:, chosen[1:] - 1].std(axis=0) + 1e-6)
    kept = effects > 0.01 * effects.max(initial=0)
    if kept.sum() < 2:
        return None
    features, raw = chosen[1:][kept] - 1, slopes[kept] / sample.scale[chosen[1:][kept] - 1]
    raw /= abs(raw[effects[kept].argmax()])
    return LinearTest(features, significant(raw, 2 if sparse else 3))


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
    """Choose the columns of a sparse test: the intercept and SPARSE_TERMS others.

    It adds and swaps columns greedily by least squares. A second pass does the same, with more
    weight on the rows near the boundary that the first choice gives.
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


def _binned(sample: Sample, test: LinearTest, rows: Array) -> tuple[Array, Array]:
    """Lay a grid of round thresholds over the test's sums, and count those below each row's sum."""
    sums, offset = test.project(sample, rows), test.offset(sample)
    some = np.sort(sums[:500])
    low, high = float(some[len(some) // 50]), float(some[-1 - len(some) // 50])
    wanted = max(high - low, 1e-6 * abs(test.weights * sample.scale[test.chosen]).max()) / _STEPS
    places = -math.floor(math.log10(wanted * (3 if test.terms <= SPARSE_TERMS else 1)))
    step = next(s for s in (10, 5, 2, 1) if s * 10.0**-places <= wanted * 3.001) * 10.0**-places
    first = math.floor((low + offset) / step)
    grid = np.round((first + np.arange((high - low) // step + 2)) * step, places)
    above = np.ceil((sums - np.float32(grid[0] - offset)) / np.float32(step))
    sample.work += 10 * len(rows) + 1e5
    return grid, np.clip(above, 0, len(grid)).astype(np.intp)


def best_gain_threshold(sample: Sample, test: LinearTest, rows: Array, gains: Array) -> LinearTest:
    """Give the test the threshold whose passing rows have the largest sum of `gains`."""
    grid, above = _binned(sample, test, rows)
    if (absent := test.absent(sample, rows)) is not None:
        test = replace(test, gaps=bool(gains[absent].sum() > 0))
        gains = np.where(absent, 0, gains)
    below = np.cumsum(np.bincount(above, gains, len(grid) + 1))[:-1]
    return replace(test, threshold=float(grid[below.argmin()]))


def purest_threshold(
    sample: Sample, test: LinearTest, rows: Array, entropy: bool
) -> tuple[LinearTest, float]:
    """Give the test the threshold that saves most impurity, and return it with its gain."""
    grid, above = _binned(sample, test, rows)
    repeated, slots, amounts, depth = target_sums(sample, rows)
    absent, found = test.absent(sample, rows), []
    for gaps in (False,) if absent is None else (False, True):
        bins = above if absent is None else np.where(absent, len(grid) * gaps, above)
        cells = slots * (len(grid) + 1) + np.resize(bins, len(repeated))
        sums = np.bincount(cells, amounts, depth * (len(grid) + 1)).reshape(depth, -1)
        gains = impurity_gains(sample, sums, entropy)[:-1]
        best = replace(test, threshold=float(grid[gains.argmax()]), gaps=gaps)
        found.append((best, float(gains.max())))
    return max(found, key=lambda pair: pair[1])
