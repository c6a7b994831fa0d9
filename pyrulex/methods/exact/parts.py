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
from pyrulex.diagram.nodes import MAX_NODE_COUNT, Nodes, pack_fields, unpack_fields
from pyrulex.errors import LimitError

_PIECE = 1 << 15  # nodes that are renumbered at once, so that no large array is made for it


def cubes(order: Sequence[str], jobs: int) -> list[Constraint]:
    """Split the input space into at least `jobs` parts by fixing the first variables of `order`.

    Returns one conjunction for each assignment of those variables, false before true.
    """
    names = order[: (jobs - 1).bit_length()]
    return [all_of(literals) for literals in product(*((~var(name), var(name)) for name in names))]


def join(parts: Sequence[Nodes | None]) -> Nodes:
    """Join BDDs that were built separately, one for each assignment of the top variables.

    `parts` are in the order of `cubes`. A part is None if it has no valid input.
    """
    some = next(part for part in parts if part is not None)
    depth = (len(parts) - 1).bit_length()
    whole, tops = np.zeros(2, np.int64), []  # here entry i is node i
    for part in parts:
        if part is None:
            tops.append([0] * (1 + len(some.roots)))
            continue
        own, roots = np.r_[0, part.packed], np.array([part.valid, *part.roots])
        for _ in range(depth):  # skip the cube's levels, where one child is always 0
            roots = np.maximum(*unpack_fields(own[roots])[1:])
        whole, number = _merge(whole, own, depth)
        tops.append(number[roots].tolist())
    made: dict[int, int] = {}

    def node(level: int, low: int, high: int) -> int:
        key = pack_fields(level, low, high)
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


def _by_level(packed: Array) -> dict[int, Array]:
    """Map each BDD level, from the bottom up, to the indices of its nodes in `packed`.

    `packed` has one integer per node, holding its level and children. The sinks have level 0.
    """
    levels = unpack_fields(packed)[0].astype(np.uint16)
    nodes = np.split(np.argsort(levels, kind="stable"), np.cumsum(np.bincount(levels))[:-1])
    return {level: own for level, own in reversed(list(enumerate(nodes))) if len(own)}


def _merge(whole: Array, part: Array, depth: int) -> tuple[Array, Array]:
    """Merge the BDD `part` into the BDD `whole`, sharing the nodes that both have.

    Both are arrays of packed nodes. The top `depth` levels of `part` are left out. Returns the
    merged array, and the index in it of each node of `part`.
    """
    if len(whole) + len(part) > MAX_NODE_COUNT:
        raise LimitError("the parts have more nodes than can be numbered")
    number, shared = np.full(len(part), -1, np.int32), np.zeros(len(whole), bool)
    number[:2], shared[:2] = (0, 1), True
    known = _by_level(whole)
    for level, own in _by_level(part).items() if len(whole) > 2 else ():
        check_time()
        if level <= depth or level not in known:
            continue
        low, high = _renumbered(part[own], number)[1:]
        both = (low >= 0) & (high >= 0)
        _, their_low, their_high = unpack_fields(whole[known[level]])
        theirs = known[level][shared[their_low] & shared[their_high]]
        keys = pack_fields(level, low[both], high[both])
        _, here, there = np.intersect1d(keys, whole[theirs], True, return_indices=True)
        number[own[both][here]], shared[theirs[there]] = theirs[there], True
    new = (number < 0) & (part >= pack_fields(depth + 1, 0, 0))
    number[new] = np.arange(len(whole), len(whole) + new.sum(), dtype=np.int32)
    merged = np.r_[whole, part[new]]
    for start in range(len(whole), len(merged), _PIECE):
        piece = merged[start : start + _PIECE]
        piece[:] = pack_fields(*_renumbered(piece, number))
    return merged, number


def _renumbered(packed: Array, number: Array) -> tuple[Array, Array, Array]:
    """Unpack BDD nodes to arrays (level, low, high), renumbering each child c to `number[c]`."""
    level, low, high = unpack_fields(packed)
    return level, number[low].astype(np.int64), number[high].astype(np.int64)


def size(nodes: Nodes) -> int:
    """Count the BDD nodes that are reachable from the root of any output, sinks included."""
    return int(nodes.graph.reachable(nodes.roots).sum())
