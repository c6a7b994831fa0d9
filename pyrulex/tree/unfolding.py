"""Pruning a graph to the tests that some rows need, or to a budget of leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.tree.rule import Leaf, Rule
from pyrulex.tree.splits import divides
from pyrulex.tree.traversal import bottom_up, rewrite, top_down


def unfold(
    root: Rule, x: Array, labels: Array, price: float = 0.0, budget: int | None = None
) -> Rule:
    """Unfold a graph into a pruned tree of the paths that the rows take.

    Each leaf has the commonest class of its rows. The pruning minimises errors plus `price` for
    each leaf, with at most `budget` leaves. However much the graph shares, the tree has fewer
    tests than there are rows.
    """
    classes = int(labels.max()) + 1
    # Tree nodes are numbered breadth first. Node k starts as work[k], a graph node and its rows,
    # and gets tests[k], its class counts hits[k], and sides[k], the numbers of its children.
    work: list[tuple[Rule | None, Array]] = [(root, np.arange(len(x)))]
    tests: list[Rule | None] = []
    sides: list[tuple[int, int] | None] = []
    hits = []
    while len(tests) < len(work):
        node, rows = work[len(tests)]
        work[len(tests)] = (None, rows[:0])  # frees the rows
        hits.append(np.bincount(labels[rows], minlength=classes))
        sides.append(None)
        # Find the first test that divides the rows, unless they have too few errors to pay for it.
        while (
            node is not None and not isinstance(node, Leaf) and len(rows) - hits[-1].max() > price
        ):
            passing = node.eval_rows(x, rows)
            if divides(passing):
                sides[-1] = (len(work), len(work) + 1)
                work += [(node.false_branch, rows[~passing]), (node.true_branch, rows[passing])]
                break
            node = node.true_branch if passing[0] else node.false_branch
        tests.append(node)
    kept = best_pruning(sides, [h.sum() - h.max() for h in hits], price, budget)

    def expand(k: int) -> tuple[Rule, dict[bool, int]]:
        test, pair = tests[k], sides[k]
        if test is None or pair is None or k not in kept:
            return Leaf({int(hits[k].argmax())}), {}
        node = test.copy()
        node.class_hits, node.num_true, node.num_false = None, 0, 0
        return node, {False: pair[0], True: pair[1]}

    return top_down(0, expand)


def best_pruning(
    sides: Sequence[Sequence[int] | None], losses: Sequence[float], price: float, budget: int | None
) -> set[int]:
    """Choose the tests to keep in a tree, by dynamic programming, and return their numbers.

    The choice minimises the leaves' losses plus `price` for each, with at most `budget` leaves.
    Node 0 is the root. `sides[k]` has the children of node k, numbered after it, or is None for
    a leaf. `losses[k]` is what node k would lose as a leaf.
    """
    # best[k][n - 1] is the least cost of sub-tree k with n leaves, and shares[k][n - 1] is how many
    # of those go to its first child (0 if k is a leaf). Without a budget, leaves need no counting,
    # so each has one entry: the least cost, and whether k splits.
    best: dict[int, Array] = {}
    shares: dict[int, Array] = {}
    for k in reversed(range(len(sides))):
        own = losses[k] + price
        if (pair := sides[k]) is None:
            best[k], shares[k] = np.array([own]), np.array([0])
            continue
        low, high = best.pop(pair[0]), best.pop(pair[1])
        if budget is None:
            split = low[0] + high[0] < own
            best[k], shares[k] = np.array([low[0] + high[0] if split else own]), np.array([split])
            continue
        costs = np.full(min(budget, len(low) + len(high)), np.inf)
        costs[0], shares[k] = own, np.zeros(len(costs), int)
        for count, cost in enumerate(low[: len(costs) - 1], 1):
            totals = cost + high[: len(costs) - count]
            better = count + np.flatnonzero(totals < costs[count : count + len(totals)])
            costs[better], shares[k][better] = totals[better - count], count
        best[k] = costs
    kept, stack = set(), [(0, int(best[0].argmin()) + 1)]
    while stack:
        k, leaves = stack.pop()
        if (pair := sides[k]) is not None and (share := int(shares[k][leaves - 1])):
            kept.add(k)
            stack += [(pair[0], share), (pair[1], max(1, leaves - share))]
    return kept


def share_equal_parts(root: Rule | None) -> Rule | None:
    """Merge equal sub-trees into one shared sub-tree, and return the new root."""
    known: dict[Any, Rule] = {}
    texts = {node: node.to_string() for node in bottom_up(root)}
    return rewrite(root, lambda n: known.setdefault((texts[n], n.true_branch, n.false_branch), n))
