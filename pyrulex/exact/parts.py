"""Splitting an extraction on its first variables, and joining the parts.

The join is the one operation on nodes that is not in Prolog. There it would cost as much a node as
building does, and leave a second core nothing to gain.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.bdd.nodes import Nodes, pack
from pyrulex.constraints import Constraint, all_of, var
from pyrulex.data.values import Array
from pyrulex.rules.graph import Graph


def cubes(order: Sequence[str], jobs: int) -> list[Constraint]:
    """Every setting of the first few inputs, enough for so many jobs; false before true."""
    names = order[: (jobs - 1).bit_length()]
    return [all_of(literals) for literals in product(*((~var(name), var(name)) for name in names))]


def join(parts: Sequence[Nodes | None]) -> Nodes:
    """One diagram from those of the `cubes`. A part is None if it has no valid input."""
    some = next(part for part in parts if part is not None)
    depth, bottom = (len(parts) - 1).bit_length(), len(some.levels)
    pieces, tops, size = [np.array([[bottom] * 2, [0, 0], [0, 0]])], [], 2
    for part in parts:
        if part is None:
            tops.append(np.zeros(1 + len(some.roots), int))
            continue
        graph, roots = part.graph, np.array([part.valid, *part.roots])
        for _ in range(depth):  # down the cube, where one side is always 0
            roots = np.maximum(graph.low[roots], graph.high[roots])
        number = np.r_[0, 1, size + np.arange(len(graph) - 2)]
        pieces.append(np.array([graph.test, number[graph.low], number[graph.high]])[:, 2:])
        pieces[-1][1:, pieces[-1][0] < depth] = 0  # the cube's own nodes reduce to nothing
        tops.append(number[roots])
        size += len(graph) - 2
    for level in reversed(range(depth)):
        low, high = np.concatenate(tops[::2]), np.concatenate(tops[1::2])
        pieces.append(np.array([np.full(len(low), level), low, high]))
        tops = np.split(size + np.arange(len(low)), len(tops) // 2)
        size += len(low)
    test, low, high = np.hstack(pieces)
    made = sum(part.constructed or 0 for part in parts if part is not None)
    graph, inner = Graph(some.graph.tests, test, low, high, 2), np.arange(2, size)
    return replace(_reduced(some, graph, inner, [*tops[0].tolist(), 0]), constructed=made)


def size(nodes: Nodes) -> int:
    """The nodes that the outputs reach, sinks included. It decides between orders."""
    return int(nodes.graph.reachable(nodes.roots).sum())


def canonical(nodes: Nodes) -> Nodes:
    """The same diagram, numbered in a way that does not depend on how it was built."""
    roots = [nodes.valid, *nodes.roots, nodes.undecided]
    return _reduced(nodes, nodes.graph, np.flatnonzero(nodes.graph.reachable(roots)[2:]) + 2, roots)


def _reduced(like: Nodes, graph: Graph, inner: Array, roots: list[int]) -> Nodes:
    """Equal `inner` nodes become one, by levels from the bottom. The last root is the undecided."""
    inner = inner[np.argsort(-graph.test[inner].astype(np.int16), kind="stable")]
    number, size = np.arange(len(graph)), 2
    levels, pairs = [np.zeros(2, int)], [np.zeros(2, np.int64)]
    for own in (
        np.split(inner, np.flatnonzero(np.diff(graph.test[inner])) + 1) if len(inner) else ()
    ):
        check_time()
        low, high = number[graph.low[own]], number[graph.high[own]]
        number[own], needed = low, low != high
        distinct, position = np.unique((low << 32 | high)[needed], return_inverse=True)
        number[own[needed]] = size + position
        levels.append(np.full(len(distinct), graph.test[own[0]]))
        pairs.append(distinct)
        size += len(distinct)
    both, (valid, *rest, undecided) = np.concatenate(pairs), number[roots].tolist()
    packed = pack(Graph((), np.concatenate(levels), both >> 32, both & 0xFFFFFFFF, 2))
    return replace(like, packed=packed, valid=valid, roots=tuple(rest), undecided=undecided)
