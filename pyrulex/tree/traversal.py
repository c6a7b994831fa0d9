"""Walks over nodes that may be shared. Each visits a node once, and none recurses."""

from collections.abc import Callable, Iterator

import numpy as np

from pyrulex.data.schema import Array
from pyrulex.errors import InputError
from pyrulex.tree.rule import Leaf, Rule


def children(node: Rule) -> list[Rule]:
    if isinstance(node, Leaf):
        return []
    return [child for child in (node.true_branch, node.false_branch) if child is not None]


def bottom_up(root: Rule | None) -> list[Rule]:
    """Every node, each after its children."""
    order: list[Rule] = []
    finished: dict[Rule, bool] = {}
    stack = [] if root is None else [(root, False)]
    while stack:
        node, returning = stack.pop()
        if returning:
            finished[node] = True
            order.append(node)
        elif node not in finished:
            finished[node] = False
            stack.append((node, True))
            stack += [(child, False) for child in children(node)]
        elif not finished[node]:
            raise InputError(f"the graph has a cycle through {node.to_string()}")
    return order


def rewrite(root: Rule | None, replace: Callable[[Rule], Rule | None]) -> Rule | None:
    """Put `replace(node)` in the place of each node, whose branches are rewritten by then."""
    done: dict[Rule | None, Rule | None] = {None: None}
    for node in bottom_up(root):
        node.true_branch, node.false_branch = done[node.true_branch], done[node.false_branch]
        done[node] = replace(node)
    return done[root]


def copy_graph(root: Rule | None) -> Rule | None:
    twins: dict[Rule | None, Rule | None] = {None: None}
    for node in bottom_up(root):
        twins[node] = twin = node.copy()
        twin.true_branch, twin.false_branch = twins[node.true_branch], twins[node.false_branch]
        twin.class_set, twin.num_true, twin.num_false = (
            set(node.class_set),
            node.num_true,
            node.num_false,
        )
        twin.class_hits = None if node.class_hits is None else np.array(node.class_hits)
    return twins[root]


def route(
    root: Rule | None, count: int, test: Callable[[Rule, Array], Array]
) -> Iterator[tuple[Rule, Array, Array]]:
    """Each node from the top, with the rows that reach it and which of those pass its test."""
    arriving: dict[Rule | None, list[Array]] = {root: [np.arange(count)]}
    for node in reversed(bottom_up(root)):
        parts = arriving.pop(node)
        rows = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
        passing = np.ones(len(rows), bool)
        if not isinstance(node, Leaf):
            passing = test(node, rows) if len(rows) else passing
            arriving.setdefault(node.true_branch, []).append(rows[passing])
            arriving.setdefault(node.false_branch, []).append(rows[~passing])
        yield node, rows, passing
