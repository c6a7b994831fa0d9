"""Pruning on rows: to what they need, or to a budget of rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyrulex.data.schema import Array
from pyrulex.tree.rule import Leaf, Rule
from pyrulex.tree.traversal import bottom_up, rewrite


def unfold(
    root: Rule, x: Array, labels: Array, price: float = 0.0, budget: int | None = None
) -> Rule:
    """A tree of the paths that the rows take, with each leaf's class set by majority.

    It minimises errors plus `price` for each leaf, and has at most `budget` leaves. However much
    the graph shares, the tree has fewer tests than there are rows.
    """
    classes = int(labels.max()) + 1
    work: list[tuple[Rule | None, Array]] = [(root, np.arange(len(x)))]
    tests: list[Rule | None] = []
    sides: list[tuple[int, int] | None] = []
    hits = []
    while len(tests) < len(work):
        node, rows = work[len(tests)]
        work[len(tests)] = (None, rows[:0])
        hits.append(np.bincount(labels[rows], minlength=classes))
        sides.append(None)
        while (
            node is not None and not isinstance(node, Leaf) and len(rows) - hits[-1].max() > price
        ):
            passing = node.eval_rows(x, rows)
            if 0 < passing.sum() < len(rows):
                sides[-1] = (len(work), len(work) + 1)
                work += [(node.false_branch, rows[~passing]), (node.true_branch, rows[passing])]
                break
            node = node.true_branch if passing[0] else node.false_branch
        tests.append(node)
    kept = best_pruning(sides, [h.sum() - h.max() for h in hits], price, budget)
    nodes: dict[int, Rule] = {}
    for k in reversed(range(len(tests))):
        test, pair = tests[k], sides[k]
        if test is not None and pair is not None and k in kept:
            nodes[k] = test.copy()
            nodes[k].false_branch, nodes[k].true_branch = nodes[pair[0]], nodes[pair[1]]
        else:
            nodes[k] = Leaf({int(hits[k].argmax())})
        nodes[k].class_hits, nodes[k].num_true, nodes[k].num_false = None, 0, 0
    return nodes[0]


def best_pruning(
    sides: Sequence[Sequence[int] | None], losses: Sequence[float], price: float, budget: int | None
) -> set[int]:
    """The tests to keep, by dynamic programming. Node 0 is the root, children follow their parent,
    and `losses` are what each node would cost as a leaf."""
    best: dict[
        int, Array
    ] = {}  # the least cost with 1, 2, ... leaves; without a budget, just the least
    shares: dict[int, Array] = {}  # the low side's number of leaves for each of those; 0 for a leaf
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
    """Make equal sub-trees one."""
    known: dict[Any, Rule] = {}
    texts = {node: node.to_string() for node in bottom_up(root)}
    return rewrite(root, lambda n: known.setdefault((texts[n], n.true_branch, n.false_branch), n))
