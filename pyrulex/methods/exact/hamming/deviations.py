"""Describing each valid input by the few places where it deviates from the typical one.

At a position with two children, the main child is the one with more completions, and the main
path follows main children. An input deviates where it takes the other child, which at least halves
the completions that are left. Within two flips of an image, the image itself has no deviation, and
each flip is one. So a weighted sum of an input's 784 features is the sum along the main path, plus
one term for each of at most two deviations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.exact.positions import BLOCK, Positions
from pyrulex.models.network import Network

MAX_INPUTS = 10_000_000
MAX_TERMS = 30_000_000  # positions times sums
LEVELS_PER_DEVIATION = 6


@dataclass(frozen=True)
class Sums:
    """Weighted sums of an input: those along the `main` path, and what each deviation adds."""

    main: Array
    by_deviation: Array

    def at(self, deviations: Array) -> Array:
        """Compute weighted sums for some inputs, by correcting those of a default input.

        Each valid input is a path through the BDD of the constraint. A row of `deviations` lists
        the nodes at which one input's path leaves the default edge, and each adds a stored
        correction.
        """
        sums = self.by_deviation[deviations[:, 0]]
        sums += self.main
        for column in deviations.T[1:]:
            sums += self.by_deviation[column]
        return sums


class Deviations:
    """The valid inputs of `positions`, each as the list of positions where it deviates."""

    def __init__(self, positions: Positions) -> None:
        self.positions = positions
        self.main_is_high = positions.size[positions.high] > positions.size[positions.low]
        self.main = np.where(self.main_is_high, positions.high, positions.low)
        self.other = positions.low + positions.high - self.main
        self.most = np.zeros(len(positions.size), int)  # the most deviations from each position on
        for here in positions.levels_upward():
            main, other = self.most[self.main[here]], self.most[self.other[here]]
            self.most[here] = np.maximum(main, other + (self.other[here] > 0))

    @classmethod
    def if_few(cls, positions: Positions, network: Network | None) -> "Deviations | None":
        """Build a sparse encoding of the valid inputs, as differences from one default input.

        `positions` is the BDD of the valid inputs. Returns None if the encoding would not pay:
        there are too many inputs or differences, or the tables of `network`'s weighted sums would
        be too large.
        """
        units = sum(len(layer.bias) for layer in network.layers) if network else 0
        if (
            positions.total > MAX_INPUTS
            or len(positions.size) * max(units, positions.width) > MAX_TERMS
        ):
            return None
        deviations = cls(positions)
        return deviations if deviations.are_few else None

    @property
    def are_few(self) -> bool:
        """Whether every valid input differs from a default input in only a few BDD decisions.

        If so, listing those decisions is a compact way to store and evaluate the inputs.
        """
        return bool(LEVELS_PER_DEVIATION * self.most[1] < len(self.positions.value))

    @cached_property
    def inputs(self) -> Array:
        """All valid inputs in a sparse encoding, one row each, in truth-table order.

        Each input is a path through the BDD of the constraint, in which every node has a default
        edge. Its row lists the nodes at which it takes the other edge, padded with 0.
        """
        last = len(self.main) - 1
        known = {last: np.zeros((1, max(1, self.most[1])), np.min_scalar_type(last))}
        return self._list_from(1, known)

    def _list_from(self, position: int, known: dict[int, Array]) -> Array:
        """List all paths from the node `position` of the constraint's BDD to its true sink.

        Every node has a default edge, and a path is stored as a row of the nodes at which it takes
        the other edge. `known` caches the resulting arrays by node, and is updated.
        """
        path = []
        before: list[Array] = []
        after: list[Array] = []
        while position not in known:
            deviating = known[len(self.main) - 1][:0]
            if other := int(self.other[position]):
                deviating = self._list_from(other, known).copy()
                deviating[:, self.most[other]] = position
            (before if self.main_is_high[position] else after).append(deviating)
            path.append((position, len(deviating)))
            position = int(self.main[position])
        if not path:
            return known[position]
        whole = rest = np.concatenate([*before, known[position], *reversed(after)])
        for position, count in path:
            known[position] = rest
            rest = rest[count:] if self.main_is_high[position] else rest[: len(rest) - count]
        return whole

    def sums(self, start: Array, gains: Array) -> Sums:
        """Precompute tables that give an input's weighted sums from its few non-default edges.

        An input is a path through the constraint's BDD. Its sums begin at `start`, and each high
        edge adds `gains[level]`. The result has the sums of the main (default) path, and for each
        node the change that leaving the main edge there makes.
        """
        positions = self.positions
        onward = np.zeros((len(self.main), len(start)), gains.dtype)
        by_deviation = np.zeros_like(onward)
        for here in positions.levels_upward():
            low = onward[positions.low[here]]
            high = onward[positions.high[here]] + gains[positions.level[here.start]]
            up = self.main_is_high[here, None]
            onward[here] = np.where(up, high, low)
            by_deviation[here] = np.where(up, low, high) - onward[here]
        return Sums(start + onward[1], by_deviation)

    @cached_property
    def values(self) -> Sums:
        """Lookup tables that decode sparsely stored inputs to the index of each feature's value.

        A sparse input lists the nodes of the constraint's BDD at which it leaves the default edge.
        The tables have the default input, and each node's correction to it, which may wrap around
        in uint16.
        """
        probes = self.positions.probes()
        return self.sums(probes[-1], probes)

    def batches(self) -> Iterator[tuple[list[tuple[int, int]], Array]]:
        """Yield all valid inputs in batches, each as (blocks, the inputs in sparse encoding).

        The second part is a slice of `self.inputs`. `blocks` divides it into runs of inputs that
        share a path to one node of the constraint's BDD, each given as (that node, the number of
        inputs).
        """
        positions, waiting, start, end = self.positions, [1], 0, 0
        blocks: list[tuple[int, int]] = []
        while waiting:
            position = waiting.pop()
            if (size := int(positions.size[position])) > BLOCK // 4:
                waiting += filter(None, (positions.high[position], positions.low[position]))
                continue
            blocks.append((position, size))
            end += size
            if end - start >= BLOCK or not waiting:
                yield blocks, self.inputs[start:end]
                blocks, start = [], end
