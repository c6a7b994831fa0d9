"""Splitting an extraction on its first variables, and joining the parts' diagrams.

The join is the one operation on nodes that is not in Prolog. There it would take as long as
building the nodes, and a second core would gain nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.constraints import Constraint, all_of, var
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import Nodes, pack
from pyrulex.errors import LimitError
from pyrulex.results.graph import Graph

_PIECE = 1 << 15  # nodes that are renumbered at once, so that no large array is made for it


def cubes(order: Sequence[str], jobs: int) -> list[Constraint]:
    """List all assignments of enough first inputs to occupy `jobs` jobs, false before true."""
    names = order[: (jobs - 1).bit_length()]
    return [all_of(literals) for literals in product(*((~var(name), var(name)) for name in names))]


def join(parts: Sequence[Nodes | None]) -> Nodes:
    """Join the diagrams built for `cubes` into one. A part is None if it has no valid input."""
    some = next(part for part in parts if part is not None)
    depth = (len(parts) - 1).bit_length()
    whole, tops = np.zeros(2, np.int64), []  # here entry i is node i
    for part in parts:
        if part is None:
            tops.append([0] * (1 + len(some.roots)))
            continue
        own, roots = np.r_[0, part.packed], np.array([part.valid, *part.roots])
        for _ in range(depth):  # skip the cube's levels, where one child is always 0
            roots = np.maximum(*_children(own[roots]))
        whole, number = _merge(whole, own, depth)
        tops.append(number[roots].tolist())
    made: dict[int, int] = {}

    def node(level: int, low: int, high: int) -> int:
        key = level << 48 | low << 24 | high
        return low if low == high else made.setdefault(key, len(whole) + len(made))

    for level in range(depth, 0, -1):
        sides = zip(tops[::2], tops[1::2], strict=True)
        tops = [[node(level, *pair) for pair in zip(*both, strict=True)] for both in sides]
    return replace(
        some,
        packed=np.r_[whole[1:], np.array(list(made), np.int64)],
        valid=tops[0][0],
        roots=tuple(tops[0][1:]),
        constructed=sum(part.constructed or 0 for part in parts if part is not None),
    )


def _children(packed: Array) -> tuple[Array, Array]:
    return packed >> 24 & 0xFFFFFF, packed & 0xFFFFFF


def _by_level(packed: Array) -> dict[int, Array]:
    """Group the node numbers by level, from the bottom up. The sinks have level 0."""
    levels = (packed >> 48).astype(np.uint16)
    nodes = np.split(np.argsort(levels, kind="stable"), np.cumsum(np.bincount(levels))[:-1])
    return {level: own for level, own in reversed(list(enumerate(nodes))) if len(own)}


def _merge(whole: Array, part: Array, depth: int) -> tuple[Array, Array]:
    """Add to `whole` the nodes of `part` below level `depth` that it does not have yet.

    Only a node whose children are both in `whole` can be there already, and those are few.

    Returns:
        The merged nodes, and the new number of each node of `part`.
    """
    if len(whole) + len(part) > 1 << 24:
        raise LimitError("the parts have more nodes than can be numbered")
    number, shared = np.full(len(part), -1, np.int32), np.zeros(len(whole), bool)
    number[:2], shared[:2] = (0, 1), True
    known = _by_level(whole)
    for level, own in _by_level(part).items() if len(whole) > 2 else ():
        check_time()
        if level <= depth or level not in known:
            continue
        low, high = (number[child].astype(np.int64) for child in _children(part[own]))
        both = (low >= 0) & (high >= 0)
        theirs = known[level][np.logical_and(*map(shared.take, _children(whole[known[level]])))]
        keys = level << 48 | low[both] << 24 | high[both]
        _, here, there = np.intersect1d(keys, whole[theirs], True, return_indices=True)
        number[own[both][here]], shared[theirs[there]] = theirs[there], True
    new = (number < 0) & (part >= (depth + 1) << 48)
    number[new] = np.arange(len(whole), len(whole) + new.sum(), dtype=np.int32)
    merged = np.r_[whole, part[new]]
    for start in range(len(whole), len(merged), _PIECE):
        piece = merged[start : start + _PIECE]
        low, high = (number[child].astype(np.int64) for child in _children(piece))
        piece[:] = piece >> 48 << 48 | low << 24 | high
    return merged, number


def size(nodes: Nodes) -> int:
    """Count the nodes that the outputs reach, sinks included."""
    return int(nodes.graph.reachable(nodes.roots).sum())


def canonical(nodes: Nodes) -> Nodes:
    """The same diagram, numbered in a way that does not depend on how it was built."""
    graph, roots = nodes.graph, [nodes.valid, *nodes.roots, nodes.undecided]
    inner = np.flatnonzero(graph.reachable(roots)[2:]) + 2
    inner = inner[np.argsort(-graph.test[inner].astype(np.int16), kind="stable")]
    number, size = np.arange(len(graph)), 2
    levels, pairs = [np.zeros(2, int)], [np.zeros(2, np.int64)]
    for own in (
        np.split(inner, np.flatnonzero(np.diff(graph.test[inner])) + 1) if len(inner) else ()
    ):
        low, high = number[graph.low[own]], number[graph.high[own]]
        number[own], needed = low, low != high
        distinct, position = np.unique((low << 32 | high)[needed], return_inverse=True)
        number[own[needed]] = size + position
        levels.append(np.full(len(distinct), graph.test[own[0]]))
        pairs.append(distinct)
        size += len(distinct)
    both, (valid, *rest, undecided) = np.concatenate(pairs), number[roots].tolist()
    packed = pack(Graph((), np.concatenate(levels), both >> 32, both & 0xFFFFFFFF, 2))
    return replace(nodes, packed=packed, valid=valid, roots=tuple(rest), undecided=undecided)
