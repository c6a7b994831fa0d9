"""Simplifying a tree or graph of nodes in place. A function that may replace the root returns
it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrulex.constraints.region import Region
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.tree.rule import AxisRule, Leaf, Rule, best_class, node_condition
from pyrulex.tree.traversal import bottom_up, children, rewrite, route


def skip_forced(root: Rule | None, schema: Schema) -> Rule | None:
    """Remove each test whose outcome follows from the tests above it, and return the new root.

    Below a node with several parents, only what holds on all paths to it is used, so no node has to
    be duplicated.
    """
    regions: dict[Rule, Region] = {}

    def enter(node: Rule | None, region: Region) -> Rule | None:
        """Descend from `node` past all tests whose outcome is the same for the whole `region`.

        `region` is the set of inputs that arrive at `node`. Returns the first leaf or undetermined
        test. For a test, the record in `regions` of the inputs that can reach it is widened by
        `region`.
        """
        while node is not None and not isinstance(node, Leaf):
            low, high = region.split(node_condition(node, schema))
            open_branch = node.true_branch if low is None else node.false_branch
            forced = open_branch if low is None or high is None else None
            if forced is None:
                regions[node] = region.hull(regions[node]) if node in regions else region
                break
            node = forced
        return node

    order = bottom_up(root)
    root = enter(root, Region(schema))
    for node in reversed(order):
        if (region := regions.pop(node, None)) is not None:
            low, high = region.split(node_condition(node, schema))
            node.false_branch = enter(node.false_branch, low or region)
            node.true_branch = enter(node.true_branch, high or region)
    return root


def shorten_gaps(root: Rule | None, codes: Array) -> None:
    """Simplify, in place, how the tree's tests treat missing values.

    Missing values are sent to the branch with fewer rules, wherever that changes no prediction on
    the encoded rows `codes`. A test that no row with a missing value reaches stops mentioning them.
    """
    rules: dict[Rule | None, int] = {None: 1}
    for node in bottom_up(root):
        rules[node] = sum(rules[child] for child in children(node)) or 1

    def answers(start: Rule | None, x: Array) -> Array:
        found = np.zeros(len(x))
        for node, rows, _ in route(start, x):
            if isinstance(node, Leaf):
                found[rows] = best_class(node) if node.value is None else node.value
        return found

    def test(node: Rule, rows: Array) -> Array:
        if isinstance(node, AxisRule):
            x = codes[rows[np.isnan(codes[rows, node.i])]]
            high, low = node.true_branch, node.false_branch
            if not len(x):
                node.gaps = False
            elif (answers(high, x) == answers(low, x)).all():
                node.gaps = rules[high] < rules[low]
        return node.eval_rows(codes, rows)

    for _ in route(root, codes, test):
        pass  # `test` changes each node just before the rows pass through it


def merge_equal_outcomes(root: Rule | None) -> Rule | None:
    """Remove each test whose two branches give the same answer, and return the new root."""

    def outcome(leaf: Leaf) -> Any:
        return leaf.class_set, best_class(leaf), leaf.value

    def merged(node: Rule) -> Rule:
        high, low = node.true_branch, node.false_branch
        if isinstance(high, Leaf) and isinstance(low, Leaf) and outcome(high) == outcome(low):
            leaf = high.copy()
            if node.class_hits is not None:
                leaf.class_hits = node.class_hits
            return leaf if outcome(leaf) == outcome(high) else high
        return high if high is low and high is not None else node

    return rewrite(root, merged)


def keep_larger_branch(root: Rule | None, too_small: Callable[[float, float], bool]) -> Rule | None:
    """Replace each node whose smaller branch gets too few samples by its larger branch.

    `too_small(samples in the smaller branch, samples at the node)` decides that. Returns the new
    root.
    """
    if root is not None and root.class_hits is None and not root.num_true + root.num_false:
        raise InputError("the tree has no hit counts yet; call fill_hits(x, labels) first")

    def kept(node: Rule) -> Rule:
        counts = node.num_true, node.num_false
        if isinstance(node, Leaf) or not too_small(min(counts), sum(counts)):
            return node
        return (node.true_branch, node.false_branch)[np.argmax(counts)] or Leaf(node.class_set)

    return rewrite(root, kept)
