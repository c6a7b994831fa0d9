"""Valid inputs that differ little from each other, each named by its few turns.

At a position with two children, the main way is the child with more ways to go on. To take the
other is a turn, which at least halves what is left. Within two flips of an image, the image itself
takes no turn, and each flip is one. So a sum over an input's 784 features is that of the main
way, plus a term for each of two turns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.exact.blocks import BLOCK, Space
from pyrulex.models.network import Network

MAX_INPUTS = 10_000_000
MAX_TERMS = 30_000_000  # positions times sums
LEVELS_PER_TURN = 6


@dataclass(frozen=True)
class Sums:
    """Sums over all levels: those of the `main` way, and what a turn at each position adds."""

    main: Array
    by_turn: Array

    def at(self, turns: Array) -> Array:
        """The sums of each input, for rows of `Turns.inputs`."""
        sums = self.by_turn[turns[:, 0]]
        sums += self.main
        for column in turns.T[1:]:
            sums += self.by_turn[column]
        return sums


class Turns:
    """The valid inputs of a space as their turns."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.main_is_high = space.size[space.high] > space.size[space.low]
        self.main = np.where(self.main_is_high, space.high, space.low)
        self.other = space.low + space.high - self.main
        self.most = np.zeros(len(space.size), int)  # the most turns from each position on
        for here in space.upward():
            main, other = self.most[self.main[here]], self.most[self.other[here]]
            self.most[here] = np.maximum(main, other + (self.other[here] > 0))

    @classmethod
    def if_few(cls, space: Space, network: Network | None) -> "Turns | None":
        """The turns, if they are far fewer than the levels, and they and their sums fit memory."""
        units = sum(len(layer.bias) for layer in network.layers) if network else 0
        if space.total > MAX_INPUTS or len(space.size) * max(units, space.width) > MAX_TERMS:
            return None
        turns = cls(space)
        return turns if turns.are_few else None

    @property
    def are_few(self) -> bool:
        """Whether each input takes far fewer turns than there are levels."""
        return bool(LEVELS_PER_TURN * self.most[1] < len(self.space.value))

    @cached_property
    def inputs(self) -> Array:
        """For each valid input in the order of the tables, the positions of its turns, or 0."""
        last = len(self.main) - 1
        known = {last: np.zeros((1, max(1, self.most[1])), np.min_scalar_type(last))}
        return self._listed(1, known)

    def _listed(self, position: int, known: dict[int, Array]) -> Array:
        """The inputs from a position on. Those of its main way's positions are slices of them."""
        way = []
        before: list[Array] = []
        after: list[Array] = []
        while position not in known:
            turned = known[len(self.main) - 1][:0]
            if other := int(self.other[position]):
                turned = self._listed(other, known).copy()
                turned[:, self.most[other]] = position
            (before if self.main_is_high[position] else after).append(turned)
            way.append((position, len(turned)))
            position = int(self.main[position])
        if not way:
            return known[position]
        whole = rest = np.concatenate([*before, known[position], *reversed(after)])
        for position, count in way:
            known[position] = rest
            rest = rest[count:] if self.main_is_high[position] else rest[: len(rest) - count]
        return whole

    def sums(self, start: Array, gains: Array) -> Sums:
        """The sums that begin at `start`, and to which each level's high edge adds its `gains`."""
        space = self.space
        onward = np.zeros((len(self.main), len(start)), gains.dtype)
        by_turn = np.zeros_like(onward)
        for here in space.upward():
            low = onward[space.low[here]]
            high = onward[space.high[here]] + gains[space.level[here.start]]
            up = self.main_is_high[here, None]
            onward[here] = np.where(up, high, low)
            by_turn[here] = np.where(up, low, high) - onward[here]
        return Sums(start + onward[1], by_turn)

    @cached_property
    def values(self) -> Sums:
        """Inputs written out in full, as value positions. Differences wrap around, and add up."""
        probes = self.space.probes()
        return self.sums(probes[-1], probes)

    def batches(self) -> Iterator[tuple[list[tuple[int, int]], Array]]:
        """The inputs in order, some blocks at a time: each one's position and size, and turns."""
        space, waiting, start, end = self.space, [1], 0, 0
        blocks: list[tuple[int, int]] = []
        while waiting:
            position = waiting.pop()
            if (size := int(space.size[position])) > BLOCK // 4:
                waiting += filter(None, (space.high[position], space.low[position]))
                continue
            blocks.append((position, size))
            end += size
            if end - start >= BLOCK or not waiting:
                yield blocks, self.inputs[start:end]
                blocks, start = [], end
