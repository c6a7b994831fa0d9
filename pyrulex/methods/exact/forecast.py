"""Telling from a sample that a threshold network without a constraint has too many nodes.

Random values of the inputs above a level are tried with the same few values of those below.
The answers are a fingerprint of the node there: different fingerprints are different nodes.
How seldom a fingerprint recurs shows how many there are, as forecast.pl shows for states.
"""

from dataclasses import replace
from math import isqrt

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.data.values import Array
from pyrulex.methods.exact.hamming.flips import whole_table
from pyrulex.models.network import Network
from pyrulex.models.network.bounds import from_units

ENDINGS = 256  # values of the inputs from a level on, half of them with its own input off
BITS_BELOW = 6  # on the lowest levels, so few inputs are left that all nodes are simple
STEPS = 800_000_000  # sums of a unit that a first sample for one order may compute
LEAST_LIMIT = 50_000
_PILOT = 400  # rows of a first look at a level
_DIFFERENCES = (1, 8, 16, 24, 32)  # endings on which a node's children differ
_SUMS_AT_ONCE = 1 << 17


class Forecast:
    """A network with whole weights, to be asked about the size of its diagram."""

    def __init__(self, network: Network) -> None:
        self.network, width = network, len(network.inputs)
        self.units = network.signal_count - width
        tables = [whole_table(network, layer) for layer in network.layers]
        small = all(abs(table).sum(axis=0).max() < 2**23 for table in tables)
        kind = np.float32 if small else np.float64  # whichever holds the sums exactly
        self.direct = np.zeros((width, self.units), kind)
        self.start: Array = np.concatenate([table[-2] for table in tables]).astype(kind)
        self.layers = []
        for (layer, span), table in zip(network.spans(), tables, strict=True):
            own, direct = slice(span.start - width, span.stop - width), layer.sources < width
            gains = table[:-2].astype(kind)
            np.add.at(self.direct[:, own], layer.sources[direct], gains[direct])
            self.layers.append((own, from_units(replace(layer, weights=gains), width)))

    @classmethod
    def if_large(cls, network: Network, limit: int) -> "Forecast | None":
        """One for a network with hidden units, and inputs enough for over `limit` nodes.

        Under a small limit, to build the diagram is as quick.
        """
        room = 2 ** (len(network.inputs) - BITS_BELOW + 1)
        return cls(network) if len(network.layers) > 1 and room > limit >= LEAST_LIMIT else None

    def exceeds(self, limit: int, order: list[str]) -> bool:
        """True only if the diagram in this order almost surely has more than `limit` nodes."""
        place = {name: i for i, name in enumerate(self.network.inputs)}
        gains = self.direct[[place[name] for name in order]]
        first, last = max(0, limit.bit_length() - 5), len(order) - BITS_BELOW
        middle = min(last, max(limit.bit_length(), len(order) // 2))  # about the widest level
        levels = sorted(range(first, last + 1), key=lambda level: abs(level - middle))
        affordable = STEPS // (ENDINGS * self.units)  # rows, on all levels together
        if not levels or affordable < 10 * _PILOT:
            return False
        # A first look sizes the sample, and spares most networks that are in reach the rest.
        once, twice = self._rarities(gains, middle, _PILOT)
        if not ((10 * once > _PILOT) & (once * once * len(levels) > twice * limit / 100)).any():
            return False
        rows = min(affordable // 2, 24 * isqrt(limit // len(levels)) * _PILOT // int(once[0]) + 1)
        found = self._least_nodes(gains, levels[: affordable // rows], rows, limit)
        # A larger sample shows more, and costs little beside a diagram of this size.
        if limit / 5 < found <= limit and len(order) > limit.bit_length() + BITS_BELOW:
            found = self._least_nodes(gains, levels[: affordable // rows], 5 * rows, limit)
        return found > limit

    def _least_nodes(self, gains: Array, levels: list[int], rows: int, limit: int) -> float:
        """A lower bound for these levels. It stops above `limit`, or once that is out of sight."""
        found = 0.0
        for done, level in enumerate(levels, 1):
            check_time()
            once, twice = self._rarities(gains, level, rows)
            # Chao's lower bound, with the allowances of least_kinds/2.
            found += (once * once / (2 * (1.2 * twice + 8))).max()
            if found > limit or 3 * found / done * len(levels) < limit:
                break
        return found

    def _rarities(self, gains: Array, level: int, rows: int) -> Array:
        """How many nodes of a level a sample of so many rows meets once, and how many twice.

        Nodes whose children hardly differ recur most, and would hide the others. So there
        is a column for each of `_DIFFERENCES`, without the nodes whose children differ less.
        """
        random = np.random.default_rng(level)
        above = self.start + random.integers(2, size=(rows, level), dtype=np.int8) @ gains[:level]
        off = random.integers(2, size=(ENDINGS // 2, len(gains) - level - 1), dtype=np.int8)
        below = off @ gains[level + 1 :]
        below = np.concatenate([below, below + gains[level]]).T.copy()
        step = _SUMS_AT_ONCE // (ENDINGS * self.units) + 1
        parts = [self._answers(above[i : i + step], below) for i in range(0, rows, step)]
        prints, counts = np.unique(
            np.concatenate(parts).view(f"V{ENDINGS // 8}"), return_counts=True
        )
        low, high = np.split(prints.view(np.uint8).reshape(len(prints), -1), 2, axis=1)
        kept = np.unpackbits(low ^ high, axis=1).sum(axis=1)[:, None] >= _DIFFERENCES
        return np.array([kept[counts == times].sum(axis=0) for times in (1, 2)])

    def _answers(self, above: Array, below: Array) -> Array:
        """A fingerprint for each output and row of sums from above: a bit for each ending."""
        signals = (above.T[:, :, None] + below[:, None]).reshape(self.units, -1)
        for own, hidden in self.layers:
            if len(hidden.sources):
                signals[own] += hidden.weights.T @ signals[hidden.reads]
            np.greater_equal(signals[own], 0, out=signals[own], casting="unsafe")
        outputs = self.network.output_signals - len(self.network.inputs)
        return np.packbits(signals[outputs].reshape(-1, ENDINGS) > 0, axis=1)
