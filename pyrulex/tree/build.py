"""Checking training samples, and growing a classification tree on them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema, as_table
from pyrulex.data.values import Array, plain
from pyrulex.errors import InputError
from pyrulex.tree.rule import Leaf, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.splits import Cost, gini, one_hot
from pyrulex.tree.traversal import top_down


def numeric_rows(x: Any) -> tuple[Array, Schema]:
    """Convert samples of numbers to a matrix, and a schema with their column names."""
    table = as_table(x)
    schema = Schema.of_numbers(table) if isinstance(table, dict) else Schema.numeric(table.shape[1])
    codes = schema.encode(x)
    if not codes.size:
        raise InputError("there are no samples")
    return codes, schema


def attribute_ranges(given: Any, x: Array) -> Array:
    """Return a matrix with a row [lower, upper] for each column of the samples `x`.

    `given` has the user's bounds: one pair for all columns, or a pair for each. A bound that is
    None or NaN is replaced by the column's minimum or maximum.
    """
    ranges = np.column_stack([x.min(axis=0), x.max(axis=0)])
    try:
        bounds = np.broadcast_to(np.array(ranges if given is None else given, float), ranges.shape)
    except ValueError:
        raise InputError(f"expected a [least, most] for each of {len(ranges)} attributes") from None
    return np.where(np.isnan(bounds), ranges, bounds)


def centre_and_scale(x: Array) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation. A constant column gets the scale 1."""
    spread = x.std(axis=0)
    return x.mean(axis=0), np.where(spread > 0, spread, 1)


def class_labels(labels: Any, count: int) -> tuple[Array, list[Any]]:
    """Convert labels or one-hot rows to (each sample's class index, the label of each index).

    Whole numbers from 0 to 999 are their own indices. `count` is the expected number of samples.
    """
    labels = np.asarray(labels)
    if labels.ndim == 2 and labels.shape[1] > 1:
        labels, names = labels.argmax(axis=1), list(range(labels.shape[1]))
    elif labels.dtype.kind in "iuf" and np.isin(labels, range(1000)).all():
        labels, names = labels.ravel().astype(int), list(range(int(labels.max(initial=0)) + 1))
    else:
        distinct, labels = np.unique(labels.ravel(), return_inverse=True)
        names = list(map(plain, distinct))
    if len(labels) != count:
        raise InputError(f"there are {count} samples, but {len(labels)} labels")
    return labels, names


def grow(
    labels: Array,
    classes: int,
    split: Callable[[Array], tuple[Rule, Array] | None],
    max_depth: int | None,
) -> Rule:
    """Grow a classification tree by splitting its training rows recursively, and return its root.

    `labels` has each row's class index, below `classes`. `split(row indices)` returns a new test
    and a mask of the rows that pass it, or None to make a leaf. A node that has only one class, or
    lies `max_depth` deep, is a leaf too.
    """

    def expand(place: tuple[Array, int]) -> tuple[Rule, dict[bool, tuple[Array, int]]]:
        rows, depth = place
        hits = np.bincount(labels[rows], minlength=classes)
        deep = max_depth is not None and depth >= max_depth
        if deep or hits.max() == len(rows) or not (found := split(rows)):
            return majority_leaf(hits), {}
        node, passing = found
        record_hits(node, hits, passing)
        return node, {False: (rows[~passing], depth + 1), True: (rows[passing], depth + 1)}

    return top_down((np.arange(len(labels)), 0), expand)


def majority_leaf(hits: Array) -> Leaf:
    """Make a leaf for the commonest class, from the number of rows in each class."""
    leaf = Leaf({int(hits.argmax())})
    leaf.class_hits = hits
    return leaf


def record_hits(test: Rule, hits: Array, passing: Array) -> None:
    """Store in the node `test` the statistics of the training rows that reach it.

    `hits` counts those rows by class, and the mask `passing` marks those that take the true branch.
    """
    test.class_hits = hits
    test.num_true, test.num_false = int(passing.sum()), int((~passing).sum())


def build_from_rules(
    rule_list: Sequence[Rule],
    data: Any,
    labels: Any,
    max_depth: int | None = None,
    min_rule_samples: int = 1,
    min_split_fraction: float = 0.0,
    impurity: Cost = gini,
) -> RuleTree:
    """Grow a classification tree whose nodes are chosen from given tests.

    Args:
        rule_list: The candidate tests. Each node copies the one that leaves the least impurity.
        data: The samples, as numbers.
        labels: A label, or a one-hot row, for each sample.
        max_depth: The most tests on a path, or None.
        min_rule_samples: The fewest samples that a branch must get.
        min_split_fraction: The smallest share of its node's samples that a branch must get.
        impurity: The measure to minimise, from `tree.splits`.

    Returns:
        The tree.
    """
    x, schema = numeric_rows(data)
    y, names = class_labels(labels, len(x))
    limits = max_depth, min_rule_samples, min_split_fraction
    root = grow_from_tests(rule_list, x, y, len(names), *limits, impurity)
    tree = RuleTree.of(root, schema, names)
    tree.delete_class_redundancy()
    return tree


def grow_from_tests(
    tests: Sequence[Rule],
    x: Array,
    y: Array,
    classes: int,
    max_depth: int | None = None,
    min_rule_samples: int = 1,
    min_split_fraction: float = 0.0,
    impurity: Cost = gini,
) -> Rule:
    """Grow a classification tree from the candidate `tests`, and return its root.

    Each node copies the test that leaves the least `impurity`. `x` has the encoded samples, and `y`
    their class indices, below `classes`. A branch must get at least `min_rule_samples` samples, and
    the share `min_split_fraction` of its node's.
    """
    passes = np.array([test.eval_all(x) for test in tests], bool).reshape(-1, len(x))
    targets = one_hot(y, classes)

    def split(rows: Array) -> tuple[Rule, Array] | None:
        sums, total = passes[:, rows] @ targets[rows], targets[rows].sum(axis=0)
        counts = sums.sum(axis=1)
        least = max(1, min_rule_samples, min_split_fraction * len(rows))
        allowed = np.flatnonzero(np.minimum(counts, len(rows) - counts) >= least)
        if not len(allowed):
            return None
        costs = impurity(sums, counts) + impurity(total - sums, len(rows) - counts)
        best = allowed[costs[allowed].argmin()]
        return tests[best].copy(), passes[best, rows]

    return grow(y, classes, split, max_depth)
