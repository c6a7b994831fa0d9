"""Pruning a graph to the tests that some rows need, or to a budget."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints.region import Region
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.tree.rule import Leaf, Rule, node_condition
from pyrulex.tree.splits import divides
from pyrulex.tree.traversal import bottom_up, rewrite, top_down


class Limits(NamedTuple):
    """Limits on a tree's rules, its printed conditions in all, and its depth. None is no limit."""

    rules: int | None = None
    conditions: int | None = None
    depth: int | None = None


UNLIMITED = Limits()


def unfold(
    root: Rule,
    x: Array,
    targets: Array,
    price: float = 0.0,
    limits: Limits = UNLIMITED,
    schema: Schema | None = None,
) -> Rule:
    """Expand a decision graph into a pruned tree of the paths that the rows `x` take.

    Returns the new root. Each leaf predicts the commonest of its rows' `targets`, or their mean if
    they are floats. Pruning minimises the misclassified rows (or squared error) plus `price` for
    each leaf, within the `limits` on rules, conditions and depth. `schema` is used to count
    conditions as they would be printed. The tree always has fewer tests than there are rows.
    """
    # Tree nodes are numbered breadth first. Node k starts as work[k]: a graph node, its rows and
    # its depth. It gets tests[k], ends[k] as a leaf, and sides[k], the numbers of its children.
    work: list[tuple[Rule | None, Array, int]] = [(root, np.arange(len(x)), 0)]
    tests: list[Rule | None] = []
    sides: list[tuple[int, int] | None] = []
    ends = []
    while len(tests) < len(work):
        node, rows, depth = work[len(tests)]
        work[len(tests)] = (None, rows[:0], depth)  # frees the rows
        ends.append(_best_leaf(targets[rows]))
        sides.append(None)
        # Find the first test that divides the rows, unless they lose too little to pay for it.
        splittable = ends[-1][1] > price and depth != limits.depth
        while splittable and node is not None and not isinstance(node, Leaf):
            passing = node.eval_rows(x, rows)
            if divides(passing):
                sides[-1] = (len(work), len(work) + 1)
                work.append((node.false_branch, rows[~passing], depth + 1))
                work.append((node.true_branch, rows[passing], depth + 1))
                break
            node = node.true_branch if passing[0] else node.false_branch
        tests.append(node)
    losses = [loss for _, loss in ends]
    kept = best_pruning(sides, losses, price, limits.rules)
    if limits.conditions is not None:
        left = [pair if k in kept else None for k, pair in enumerate(sides)]
        sizes = _sizes(tests, left, schema or Schema.numeric(x.shape[1]))
        kept = best_pruning(left, losses, price, limits.conditions, sizes)

    def expand(k: int) -> tuple[Rule, dict[bool, int]]:
        test, pair = tests[k], sides[k]
        if test is None or pair is None or k not in kept:
            return ends[k][0], {}
        node = test.copy()
        node.class_hits, node.num_true, node.num_false = None, 0, 0
        return node, {False: pair[0], True: pair[1]}

    return top_down(0, expand)


def _best_leaf(targets: Array) -> tuple[Leaf, float]:
    """Return (the leaf that best predicts `targets`, its loss).

    For floats that is their mean and its total squared error. For class indices it is the commonest
    class and the number of misclassified rows.
    """
    if targets.dtype.kind == "f":
        return Leaf(value=float(f"{targets.mean():.6g}")), float(targets.var() * len(targets))
    hits = np.bincount(targets)
    return Leaf({int(hits.argmax())}), float(hits.sum() - hits.max())


def _sizes(
    tests: Sequence[Rule | None], sides: Sequence[Sequence[int] | None], schema: Schema
) -> list[int]:
    """Count, for each node of a tree, the conditions in the simplified rule of the path to it.

    Node k has the test `tests[k]`, and the (false, true) children `sides[k]`, or None for a leaf. A
    node that cannot be reached from the root, node 0, gets 0.
    """
    regions, sizes = {0: Region(schema)}, [0] * len(tests)
    for k, (test, pair) in enumerate(zip(tests, sides, strict=True)):
        if (region := regions.pop(k, None)) is not None:
            sizes[k] = region.size
            if test is not None and pair is not None:
                parts = region.split(node_condition(test, schema))
                regions |= {side: part or region for side, part in zip(pair, parts, strict=True)}
    return sizes


def best_pruning(
    sides: Sequence[Sequence[int] | None],
    losses: Sequence[float],
    price: float,
    budget: int | None,
    sizes: Sequence[int] | None = None,
) -> set[int]:
    """Choose the tests to keep in a tree, by dynamic programming, and return their numbers.

    The choice minimises the leaves' losses plus `price` for each, while their `sizes`, by default
    1 each, add up to at most `budget`. Node 0 is the root. `sides[k]` has the children of node k,
    numbered after it, or is None for a leaf. `losses[k]` is what node k would lose as a leaf.
    """
    # best[k][n] is the least cost of sub-tree k at the size n, and shares[k][n] is how much of
    # that goes to its first child, or -1 if k is then a leaf. Without a budget, every size is 0.
    best: dict[int, Array] = {}
    shares: dict[int, Array] = {}
    for k in reversed(range(len(sides))):
        size = 0 if budget is None else 1 if sizes is None else sizes[k]
        pair = sides[k]
        low, high = (best.pop(pair[0]), best.pop(pair[1])) if pair else (np.zeros(0),) * 2
        costs = np.full(min(budget or 0, max(size, len(low) + len(high) - 2)) + 1, np.inf)
        costs[size : size + 1], shares[k] = losses[k] + price, np.full(len(costs), -1)
        for share in np.flatnonzero(low < np.inf).tolist():
            totals = low[share] + high[: len(costs) - share]
            better = share + np.flatnonzero(totals < costs[share : share + len(totals)])
            costs[better], shares[k][better] = totals[better - share], share
        best[k] = costs
    kept, stack = set(), [(0, int(best[0].argmin()))]
    while stack:
        k, size = stack.pop()
        if (pair := sides[k]) is not None and (share := int(shares[k][size])) >= 0:
            kept.add(k)
            stack += [(pair[0], share), (pair[1], size - share)]
    return kept


def share_equal_parts(root: Rule | None) -> Rule | None:
    """Merge equal sub-trees into one shared sub-tree, and return the new root."""
    known: dict[Any, Rule] = {}
    texts = {node: node.to_string() for node in bottom_up(root)}
    return rewrite(root, lambda n: known.setdefault((texts[n], n.true_branch, n.false_branch), n))
