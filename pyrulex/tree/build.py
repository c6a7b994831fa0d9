"""Growing a tree from the top."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyrulex.data.schema import Array, Schema, as_table, plain
from pyrulex.errors import InputError
from pyrulex.tree.rule import Leaf, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.splits import Cost, gini, one_hot


def numeric_rows(x: Any) -> tuple[Array, Schema]:
    """Samples of numbers as a matrix, with the names that they came with."""
    table = as_table(x)
    schema = Schema.of_numbers(table) if isinstance(table, dict) else Schema.numeric(table.shape[1])
    codes = schema.encode(x)
    if not codes.size:
        raise InputError("there are no samples")
    return codes, schema


def attribute_ranges(given: Any, x: Array) -> Array:
    """A [least, most] for each attribute, from one such pair, one each, or else the samples."""
    ranges = np.column_stack([x.min(axis=0), x.max(axis=0)])
    try:
        bounds = np.broadcast_to(np.array(ranges if given is None else given, float), ranges.shape)
    except ValueError:
        raise InputError(f"expected a [least, most] for each of {len(ranges)} attributes") from None
    return np.where(np.isnan(bounds), ranges, bounds)


def class_labels(labels: Any, count: int) -> tuple[Array, list[Any]]:
    """Class indices, and what each stands for. Small whole numbers stand for themselves."""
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
) -> Rule | None:
    """`split(rows)` gives a new node and which of the rows pass it, or None for a leaf."""
    top = Rule()
    stack = [(top, "true_branch", np.arange(len(labels)), 0)]
    while stack:
        parent, branch, rows, depth = stack.pop()
        hits = np.bincount(labels[rows], minlength=classes)
        deep = max_depth is not None and depth >= max_depth
        node: Rule = Leaf({int(hits.argmax())})
        if not deep and hits.max() < len(rows) and (found := split(rows)):
            node, passing = found
            node.num_true, node.num_false = int(passing.sum()), int((~passing).sum())
            stack.append((node, "true_branch", rows[passing], depth + 1))
            stack.append((node, "false_branch", rows[~passing], depth + 1))
        node.class_hits = hits
        setattr(parent, branch, node)
    return top.true_branch


def build_from_rules(
    rule_list: Sequence[Rule],
    data: Any,
    labels: Any,
    max_depth: int | None = None,
    min_rule_samples: int = 1,
    min_split_fraction: float = 0.0,
    impurity: Cost = gini,
) -> RuleTree:
    """A tree whose tests are copies of these rules, each the one that leaves the least impurity.

    A branch must get `min_rule_samples` samples, and `min_split_fraction` of its node's.
    """
    x, schema = numeric_rows(data)
    y, names = class_labels(labels, len(x))
    passes = np.array([rule.eval_all(x) for rule in rule_list], bool).reshape(-1, len(x))
    targets = one_hot(y, len(names))

    def split(rows: Array) -> tuple[Rule, Array] | None:
        sums, total = passes[:, rows] @ targets[rows], targets[rows].sum(axis=0)
        counts = sums.sum(axis=1)
        least = max(1, min_rule_samples, min_split_fraction * len(rows))
        allowed = np.flatnonzero(np.minimum(counts, len(rows) - counts) >= least)
        if not len(allowed):
            return None
        costs = impurity(sums, counts) + impurity(total - sums, len(rows) - counts)
        best = allowed[costs[allowed].argmin()]
        return rule_list[best].copy(), passes[best, rows]

    tree = RuleTree.of(grow(y, len(names), split, max_depth), schema, names)
    tree.delete_class_redundancy()
    return tree
