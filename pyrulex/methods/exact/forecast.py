"""Estimating from a sample that an unconstrained threshold network has too many BDD nodes.

Each random assignment of the inputs above a level leads to a node. The network's answers on a fixed
set of completions are a fingerprint of that node, and different fingerprints mean different nodes.
The number of fingerprints seen once and twice gives a lower bound on all (Chao's estimator).
This only makes a refusal quicker: the sweep would reach the limit on nodes too.

It refuses dense networks with a dozen hidden units from about 31 inputs on. It cannot rule out
narrower or smaller ones, such as 34-5-1 or 30-12-1.
"""

from dataclasses import replace
from math import gcd, isqrt

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.data.values import Array
from pyrulex.models.network import Network
from pyrulex.models.network.bounds import from_units
from pyrulex.models.network.exact import whole_numbers
from pyrulex.models.network.network import Layer

COMPLETIONS = 256  # bits of a fingerprint; half have the level's own input off, and half on
BITS_BELOW = 6  # the lowest levels, which have few nodes and are not sampled
STEPS = 800_000_000  # the most sums of units that the first sample for one order computes
LEAST_LIMIT = 50_000  # under a smaller limit on nodes, building is as quick as sampling
_PILOT = 400  # rows of the pilot sample
_DIFFERENCES = (1, 8, 16, 24, 32)  # on how many completions a node's children must differ
_SUMS_AT_ONCE = 1 << 17


class Forecast:
    """Estimates a lower bound on the size of a threshold network's diagram."""

    def __init__(self, network: Network) -> None:
        self.network, width = network, len(network.inputs)
        self.units = network.signal_count - width
        tables = [_whole_weights(network, layer) for layer in network.layers]
        small = all(abs(table).sum(axis=0).max() < 2**23 for table in tables)
        kind = np.float32 if small else np.float64  # whichever holds the sums exactly
        self.direct = np.zeros((width, self.units), kind)
        self.start: Array = np.concatenate([table[-1] for table in tables]).astype(kind)
        self.layers = []
        for (layer, span), table in zip(network.spans(), tables, strict=True):
            own, direct = slice(span.start - width, span.stop - width), layer.sources < width
            gains = table[:-1].astype(kind)
            np.add.at(self.direct[:, own], layer.sources[direct], gains[direct])
            self.layers.append((own, from_units(replace(layer, weights=gains), width)))

    @classmethod
    def if_large(cls, network: Network, limit: int) -> "Forecast | None":
        """Return an estimator of the network's BDD size, if that may exceed `limit` nodes.

        Returns None otherwise, and also for a small `limit` or a network without hidden units,
        where sampling does not help.
        """
        room = 2 ** (len(network.inputs) - BITS_BELOW + 1)
        return cls(network) if len(network.layers) > 1 and room > limit >= LEAST_LIMIT else None

    def exceeds(self, limit: int, order: list[str]) -> bool:
        """Estimate by sampling whether the network's BDD would have more than `limit` nodes.

        `order` is the variable order. The result is True only if that is almost certain.
        """
        place = {name: i for i, name in enumerate(self.network.inputs)}
        gains = self.direct[[place[name] for name in order]]
        first, last = max(0, limit.bit_length() - 5), len(order) - BITS_BELOW
        middle = min(last, max(limit.bit_length(), len(order) // 2))  # about the widest level
        levels = sorted(range(first, last + 1), key=lambda level: abs(level - middle))
        affordable = STEPS // (COMPLETIONS * self.units)  # rows, on all levels together
        if not levels or affordable < 10 * _PILOT:
            return False
        # A pilot sample sets the size of the real one, and ends the test for most small diagrams.
        once, twice = self._rare_counts(gains, middle, _PILOT)
        if not ((10 * once > _PILOT) & (once * once * len(levels) > twice * limit / 100)).any():
            return False
        rows = min(affordable // 2, 24 * isqrt(limit // len(levels)) * _PILOT // int(once[0]) + 1)
        found = self._least_nodes(gains, levels[: affordable // rows], rows, limit)
        # A larger sample shows more, and costs little beside a diagram of this size.
        if limit / 5 < found <= limit and len(order) > limit.bit_length() + BITS_BELOW:
            found = self._least_nodes(gains, levels[: affordable // rows], 5 * rows, limit)
        return found > limit

    def _least_nodes(self, gains: Array, levels: list[int], rows: int, limit: int) -> float:
        """Estimate a lower bound on the number of BDD nodes at these `levels` (one per variable).

        `gains[level]` is what that level's variable adds to each unit's sum. A level's count is
        estimated from how often nodes recur among `rows` random samples. This stops early once the
        bound is above `limit`, or is unlikely to get there.
        """
        found = 0.0
        for done, level in enumerate(levels, 1):
            check_time()
            once, twice = self._rare_counts(gains, level, rows)
            # Chao's lower bound, allowing for a fifth more pairs than were seen, and eight more.
            found += (once * once / (2 * (1.2 * twice + 8))).max()
            if found > limit or 3 * found / done * len(levels) < limit:
                break
        return found

    def _rare_counts(self, gains: Array, level: int, rows: int) -> Array:
        """Sample BDD nodes at one `level`, and count the repeats, for Chao's estimate of its width.

        Each of `rows` random assignments to the variables above leads to a node. `gains[k]` is what
        the variable at level k adds to each unit's sum. Returns two rows: the numbers of nodes seen
        once, and seen twice. Column j counts only nodes whose two children differ on at least
        `_DIFFERENCES[j]` sampled inputs.
        """
        random = np.random.default_rng(level)
        above = self.start + random.integers(2, size=(rows, level), dtype=np.int8) @ gains[:level]
        off = random.integers(2, size=(COMPLETIONS // 2, len(gains) - level - 1), dtype=np.int8)
        below = off @ gains[level + 1 :]
        below = np.concatenate([below, below + gains[level]]).T.copy()
        step = _SUMS_AT_ONCE // (COMPLETIONS * self.units) + 1
        parts = [self._fingerprints(above[i : i + step], below) for i in range(0, rows, step)]
        fingerprints, counts = np.unique(
            np.concatenate(parts).view(f"V{COMPLETIONS // 8}"), return_counts=True
        )
        low, high = np.split(fingerprints.view(np.uint8).reshape(len(fingerprints), -1), 2, axis=1)
        kept = np.unpackbits(low ^ high, axis=1).sum(axis=1)[:, None] >= _DIFFERENCES
        return np.array([kept[counts == times].sum(axis=0) for times in (1, 2)])

    def _fingerprints(self, above: Array, below: Array) -> Array:
        """Compute bit strings that identify BDD nodes, without building the BDD.

        A node is a partial assignment of the inputs, and its bits are the network's outputs on a
        fixed sample of completions. `above` has the units' weighted sums for the partial
        assignments, and `below` those for the completions. Returns a row of packed bits for each
        output and node.
        """
        signals = (above.T[:, :, None] + below[:, None]).reshape(self.units, -1)
        for own, hidden in self.layers:
            if len(hidden.sources):
                signals[own] += hidden.weights.T @ signals[hidden.reads]
            np.greater_equal(signals[own], 0, out=signals[own], casting="unsafe")
        outputs = self.network.output_signals - len(self.network.inputs)
        return np.packbits(signals[outputs].reshape(-1, COMPLETIONS) > 0, axis=1)


def _whole_weights(network: Network, layer: Layer) -> Array:
    """Scale the weights of each threshold unit in `layer` to integers, so that sums are exact.

    Returns a matrix with a column for each unit. Row k has what the unit's k-th input adds by being
    on rather than off. The last row has the unit's sum with all inputs off.
    """
    *values, one = whole_numbers([*network.input_values, *network.unit_values, 1])
    is_unit = layer.sources >= len(network.inputs)
    off, on = np.array(values, object).reshape(2, 2)[is_unit.astype(int)].T
    columns = []
    for numbers in np.vstack([layer.weights, layer.bias]).T:
        check_time()
        whole = np.array(whole_numbers(numbers.tolist()), object)
        gains = (whole[:-1] * (on - off)).tolist()
        divisor = gcd(*gains) or 1
        terms = [term // divisor for term in (*gains, whole[-1] * one + sum(whole[:-1] * off))]
        excess = max(0, sum(map(abs, terms)).bit_length() - 51)  # bits that a float cannot hold
        columns.append([term >> excess for term in terms])
    return np.array(columns, float).T
