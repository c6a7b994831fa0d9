"""Finding and wording a threshold."""

import math
from collections.abc import Callable

import numpy as np

from pyrulex.data.schema import Array

Cost = Callable[[Array, Array], Array]  # (sums of the targets, counts) -> impurity times count


def gini(sums: Array, counts: Array) -> Array:
    return counts - (sums**2).sum(axis=-1) / np.maximum(counts, 1e-300)


def entropy(sums: Array, counts: Array) -> Array:
    def x_log_x(x: Array) -> Array:
        return x * np.log2(np.maximum(x, 1e-300))

    return x_log_x(counts) - x_log_x(sums).sum(axis=-1)


def errors(sums: Array, counts: Array) -> Array:
    return counts - sums.max(axis=-1)


def best_threshold(values: Array, targets: Array, cost: Cost) -> tuple[float, float]:
    """The threshold of least cost, and the cost that it saves a row; NaN and 0 if there is none."""
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] > ordered[:-1]])
    if len(starts) < 2:
        return math.nan, 0.0
    sums = np.cumsum(np.add.reduceat(targets[order], starts), axis=0)
    below, total, counts = sums[:-1], sums[-1], starts[1:].astype(float)
    costs = cost(below, counts) + cost(total - below, len(values) - counts)
    best = int(costs.argmin())
    saved = float(cost(total, np.array(float(len(values)))) - costs[best]) / len(values)
    return short_between(ordered[starts[best + 1] - 1], ordered[starts[best + 1]]), saved


def short_between(low: float, high: float) -> float:
    """A number t with few digits and low <= t < high, so that rules never need rounding.

    It keeps away from both ends, unless they are neighbouring whole numbers.
    """
    low, high = float(low), float(high)
    gap = high - low
    if (gap == 1 and low.is_integer()) or not math.isfinite(gap):
        return low
    for places in range(-math.ceil(math.log10(max(abs(low), abs(high)))), 330):
        rounded = round(low + gap / 2, places) + 0.0
        if low + gap / 8 <= rounded <= high - gap / 8 and low <= rounded < high:
            return rounded
    return low


def one_hot(labels: Array, count: int | None = None) -> Array:
    return (labels[:, None] == np.arange(count or labels.max() + 1)).astype(float)


def class_indices(outputs: Array) -> Array:
    """Scores, one column a class, or one score that is class 1 above 0.5, as class indices."""
    outputs = np.asarray(outputs)
    if outputs.ndim == 2 and outputs.shape[1] > 1:
        return outputs.argmax(axis=1)
    return (outputs.ravel() > 0.5).astype(int)
