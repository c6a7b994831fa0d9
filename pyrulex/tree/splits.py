"""Impurity measures, and the search for the best threshold on one column."""

import math
from collections.abc import Callable

import numpy as np

from pyrulex.data.numbers import short_between
from pyrulex.data.values import Array

Cost = Callable[[Array, Array], Array]  # (sums of the targets, counts) -> impurity times count


def gini(sums: Array, counts: Array) -> Array:
    """Return the Gini impurity of each group of rows, multiplied by the group's size.

    `sums` has each group's class counts along its last axis, and `counts` has the groups' sizes.
    """
    return counts - (sums**2).sum(axis=-1) / np.maximum(counts, 1e-300)


def entropy(sums: Array, counts: Array) -> Array:
    """Return the entropy in bits of each group of rows, multiplied by the group's size.

    `sums` has each group's class counts along its last axis, and `counts` has the groups' sizes.
    """

    def x_log_x(x: Array) -> Array:
        return x * np.log2(np.maximum(x, 1e-300))

    return x_log_x(counts) - x_log_x(sums).sum(axis=-1)


def errors(sums: Array, counts: Array) -> Array:
    """Count, for each group of rows, those that are not of the group's commonest class.

    `sums` has each group's class counts along its last axis, and `counts` has the groups' sizes.
    """
    return counts - sums.max(axis=-1)


def best_threshold(values: Array, targets: Array, cost: Cost) -> tuple[float, float]:
    """Find the threshold on one feature's `values` that splits the rows with the least impurity.

    `targets` has a row, such as a one-hot class, for each value, and `cost` is a measure like
    `gini`. Returns (threshold, fall in cost per row), or (NaN, 0) if all values are equal.
    """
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


def divides(passing: Array) -> bool:
    """Return whether a test sends some rows each way, given the mask of those `passing` it."""
    return bool(0 < np.count_nonzero(passing) < len(passing))


def one_hot(labels: Array, count: int | None = None) -> Array:
    """Convert class indices to a 0/1 matrix with `count` columns, by default as many as needed."""
    return (labels[:, None] == np.arange(count or labels.max() + 1)).astype(float)


def class_indices(outputs: Array) -> Array:
    """Convert a model's scores to a class index for each row.

    With several columns it is the argmax. With one, it is 1 if the score is above 0.5, and else 0.
    """
    outputs = np.asarray(outputs)
    if outputs.ndim == 2 and outputs.shape[1] > 1:
        return outputs.argmax(axis=1)
    return (outputs.ravel() > 0.5).astype(int)
