"""Proving from a sample that one unit over the inputs has too many nodes.

Two sums of the inputs above a level lead to different nodes if some sum of those below
takes just one of them to the threshold.
"""

from math import isqrt

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.data.values import Array
from pyrulex.methods.exact.hamming.flips import whole_table
from pyrulex.models.network import Network

FEWEST_INPUTS = 44  # a unit with fewer seldom has millions of nodes
MOST_SUMS = 1 << 22  # in the sample of one level


class LoneUnit:
    """An output that reads only inputs. Its sum is `start` plus the `gains` of those that are on.

    The true sum is at most `lost` above that.
    """

    def __init__(self, inputs: list[str], column: Array) -> None:
        *gains, self.start, self.lost = column.astype(np.int64).tolist()
        self.gains = {name: gain for name, gain in zip(inputs, gains, strict=True) if gain}
        self.span = sum(map(abs, gains))

    @classmethod
    def if_large(cls, network: Network, limit: int) -> "LoneUnit | None":
        """The one with the widest range of sums, if that may give more than `limit` nodes."""
        units: list[LoneUnit] = []
        for layer, own in network.spans():
            wanted = np.isin(np.r_[own], network.output_signals)
            sources = layer.sources.tolist()
            if not wanted.any() or not FEWEST_INPUTS <= len(sources) == len(set(sources)):
                continue
            if max(sources) < len(network.inputs):
                names = [network.inputs[i] for i in sources]
                units += (cls(names, column) for column in whole_table(network, layer).T[wanted])
        large = (unit for unit in units if len(unit.gains) >= FEWEST_INPUTS)
        widest = max(large, key=lambda unit: unit.span, default=None)
        return widest if widest and widest.span * len(widest.gains) > limit else None

    def exceeds(self, limit: int, order: list[str]) -> bool:
        """True only if its diagram in this order has more than `limit` nodes."""
        gains = np.array([self.gains[name] for name in order if name in self.gains])
        # In the middle there are the most nodes. A small unit has few levels with many.
        levels = sorted(range(len(gains)), key=lambda level: abs(2 * level - len(gains)))
        useful = len(gains) - FEWEST_INPUTS + 8
        side, found = isqrt(min(MOST_SUMS, 1 + 8 * limit // useful)), 0
        for done, level in enumerate(levels[:useful]):
            check_time()
            count = self._least_nodes(gains, level, side)
            if (found := found + count) > limit:
                return True
            if found + count * (useful - done) < limit:
                break
        return False

    def _least_nodes(self, gains: Array, level: int, side: int) -> int:
        """A node is a pair of different children, and a child is known by its rank among sums."""
        random = np.random.default_rng(level)
        above = _some_sums(gains[:level], side, random) + self.start
        below = -_some_sums(gains[level + 1 :], side, random)[::-1]
        sure, ranks = np.ones(len(above), bool), []
        for sums in above, above + gains[level]:
            ranks.append(rank := below.searchsorted(sums, "right"))
            if self.lost:
                sure &= np.append(below, np.iinfo(np.int64).max)[rank] > sums + self.lost
        low, high = (rank[sure & (ranks[0] != ranks[1])] for rank in ranks)
        return int(np.count_nonzero(np.diff(low + high, prepend=-1)))


def _some_sums(gains: Array, side: int, random: np.random.Generator) -> Array:
    """The sums of up to side * side sets of the gains, in rising order."""
    first, second = (
        np.unique(random.integers(2, size=(side, len(half)), dtype=np.int8) @ half)
        for half in (gains[::2], gains[1::2])
    )
    sums = np.sort(np.add.outer(first, second), axis=None)
    return sums[np.r_[True, sums[1:] != sums[:-1]]]
