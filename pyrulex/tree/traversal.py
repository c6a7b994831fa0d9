"""Building and walking graphs of nodes, without recursion. A shared node is visited once."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.tree.rule import Leaf, Rule

State = TypeVar("State")


def top_down(start: State, expand: Callable[[State], tuple[Rule, Mapping[bool, State]]]) -> Rule:
    """Build a tree from its root, depth first, and return the root.

    `expand(state)` makes one node. It returns the node and `{True: ..., False: ...}`, the states
    from which to build its two branches, or `{}` for a leaf. The branch listed first is built
    first, which matters if `expand` draws random numbers or reads a stream.
    """
    root, branches = expand(start)
    stack = [(root, *branch) for branch in branches.items()][::-1]
    while stack:
        parent, outcome, state = stack.pop()
        node, branches = expand(state)
        if outcome:
            parent.true_branch = node
        else:
            parent.false_branch = node
        if branches:
            stack += [(node, *branch) for branch in branches.items()][::-1]
    return root


def children(node: Rule) -> list[Rule]:
    """List a node's branches that exist, the true one first. A leaf has none."""
    if isinstance(node, Leaf):
        return []
    return [child for child in (node.true_branch, node.false_branch) if child is not None]


def bottom_up(root: Rule | None) -> list[Rule]:
    """List every node, each after its children. A cycle is an error."""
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
    """Replace each node by `replace(node)`, children first, and return the new root."""
    done: dict[Rule | None, Rule | None] = {None: None}
    for node in bottom_up(root):
        node.true_branch, node.false_branch = done[node.true_branch], done[node.false_branch]
        done[node] = replace(node)
    return done[root]


def copy_graph(root: Rule | None) -> Rule | None:
    """Copy all the nodes, keeping shared nodes shared."""
    twins: dict[Rule | None, Rule | None] = {None: None}
    for node in bottom_up(root):
        twins[node] = twin = node.copy()
        twin.true_branch, twin.false_branch = twins[node.true_branch], twins[node.false_branch]
        # A user's subclass may have a `copy` that copies its condition alone.
        twin.class_set = set(node.class_set)
        twin.num_true, twin.num_false = node.num_true, node.num_false
        twin.class_hits = None if node.class_hits is None else np.array(node.class_hits)
    return twins[root]


def route(
    root: Rule | None, x: Array, test: Callable[[Rule, Array], Array] | None = None
) -> Iterator[tuple[Rule, Array, Array]]:
    """Send the rows of `x` down the graph from `root`.

    Yields each node, parents first, with the indices of the rows that reach it and a mask of
    those that pass. `test(node, rows)`, if given, computes that mask instead of the node itself.
    """
    arriving: dict[Rule | None, list[Array]] = {root: [np.arange(len(x))]}
    for node in reversed(bottom_up(root)):
        parts = arriving.pop(node)
        rows = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
        passing = np.ones(len(rows), bool)
        if not isinstance(node, Leaf):
            if len(rows):
                passing = test(node, rows) if test else node.eval_rows(x, rows)
            arriving.setdefault(node.true_branch, []).append(rows[passing])
            arriving.setdefault(node.false_branch, []).append(rows[~passing])
        yield node, rows, passing
