"""Splitting the valid inputs of a model into blocks, and settling whole blocks by bounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.data.values import Array
from pyrulex.methods.exact.positions import BLOCK, Positions, to_codes
from pyrulex.models import Model
from pyrulex.models.network.bounds import input_weights, signal_range, sum_rounding

MAX_BLOCKS = 400_000


@dataclass
class Blocks:
    """A partition of the valid inputs, in the order of their truth table.

    Attributes:
        starts: the position of each block. The block holds all completions of that position.
        prefixes: the cells that each block fixes above its position.
        settled: whether bounds show that the model gives one answer on the whole block.
        active: for a settled block, which outputs are active.
    """

    starts: Array
    prefixes: Array
    settled: Array
    active: Array

    def inputs_to_label(self, positions: Positions) -> float:
        """Count the inputs that the model must evaluate, as bounds did not decide their blocks."""
        return positions.size[self.starts[~self.settled]].sum()

    def batches(self, positions: Positions) -> Iterator[range]:
        """Group consecutive blocks of inputs into batches of similar work, as index ranges.

        A block is the valid inputs that share their first variables' values. A batch has about 4 *
        BLOCK inputs that still need evaluating, as counted in `positions`, the BDD of the valid
        inputs.
        """
        sizes = np.where(self.settled, 0, positions.size[self.starts])
        starts = np.flatnonzero(np.diff(np.cumsum(sizes) // (4 * BLOCK), prepend=-1)).tolist()
        return map(range, starts, [*starts[1:], len(sizes)])


def split_into_blocks(positions: Positions, model: Model, max_inputs: int) -> Blocks:
    """Partition the valid inputs into blocks that share the values of their first variables.

    `positions` is the BDD of the valid inputs. A block is split until interval bounds prove the
    model's answer on all of it, or it is small enough to evaluate input by input. Splitting stops
    early if there are very many blocks and over `max_inputs` inputs still need evaluating.
    """
    bounds = _Bounds(positions, model) if model.additive else None
    blocks = Blocks(
        np.array([1]),
        np.zeros((1, positions.width), np.uint16),
        np.zeros(1, bool),
        np.zeros((1, len(model.labels)), bool),
    )
    fresh = np.array([0])
    while True:
        check_time()
        if bounds is not None:
            decided = bounds.settle(blocks.starts[fresh], blocks.prefixes[fresh])
            blocks.active[fresh], blocks.settled[fresh] = decided
        split = ~blocks.settled & (positions.size[blocks.starts] > BLOCK)
        room = MAX_BLOCKS // 20 if bounds is None else MAX_BLOCKS // 4
        hopeless = len(split) > room and blocks.inputs_to_label(positions) > max_inputs
        if not split.any() or hopeless:
            return blocks
        parents = np.repeat(np.arange(len(split)), 1 + split)
        second = np.diff(parents, prepend=-1) == 0
        above = blocks.starts[parents]
        first = np.where(split[parents], positions.low[above], above)
        starts = np.where(second, positions.high[above], first)
        parents, second, above, starts = (a[starts > 0] for a in (parents, second, above, starts))
        blocks = Blocks(
            starts, blocks.prefixes[parents], blocks.settled[parents], blocks.active[parents]
        )
        levels = positions.level[above[second]]
        blocks.prefixes[second, positions.feature[levels]] = positions.value[levels]
        fresh = np.flatnonzero(split[parents])


class _Bounds:
    """Interval bounds on a network's outputs over a block.

    `least` and `most` bound, for each position, what its completions add to each unit's sum.
    """

    def __init__(self, positions: Positions, model: Model) -> None:
        self.model, network = model, model.scorer
        self.weights = input_weights(network)
        self.reading = np.flatnonzero(self.weights.any(axis=0))
        self.weights = self.weights[:, self.reading]
        probes = positions.probes()
        numbers = model.inputs(to_codes(model, probes))
        gains = (numbers - numbers[-1]) @ self.weights
        self.least = np.zeros((len(positions.size), len(self.reading)))
        self.most = self.least.copy()
        self.least[0], self.most[0] = np.inf, -np.inf
        for here in positions.levels_upward():
            low, high, gain = (
                positions.low[here],
                positions.high[here],
                gains[positions.level[here]],
            )
            self.least[here] = np.minimum(self.least[low], self.least[high] + gain)
            self.most[here] = np.maximum(self.most[low], self.most[high] + gain)
        # Rounding is bounded once, from the largest that each signal can be anywhere.
        self.slack = np.zeros(sum(len(layer.bias) for layer in network.layers))
        sizes = np.maximum(*map(abs, self._range(np.array([1]), probes[-1:])))
        sizes[:, : numbers.shape[1]] = abs(numbers).max(axis=0)
        self.slack = 2 * np.hstack([sum_rounding(network, la, sizes)[0] for la in network.layers])

    def _range(self, starts: Array, prefixes: Array) -> tuple[Array, Array]:
        """Return lower and upper bounds on the network's activations, for each block of inputs.

        A block is the valid inputs that share a prefix: the values in a row of `prefixes`, which
        lead to the node of the constraint's BDD in `starts`.
        """
        sums = self.model.inputs(to_codes(self.model, prefixes)) @ self.weights
        least, most = np.zeros((2, len(sums), len(self.slack)))
        least[:, self.reading] = sums + self.least[starts]
        most[:, self.reading] = sums + self.most[starts]
        return signal_range(self.model.scorer, least, most, self.slack)

    def settle(self, starts: Array, prefixes: Array) -> tuple[Array, Array]:
        """Try to decide the model's answer for whole blocks of inputs by interval bounds.

        A block is the valid inputs that share the values in a row of `prefixes`, which lead to the
        node of the constraint's BDD in `starts`. Returns each block's active outputs, and a mask of
        the blocks for which the bounds prove those outputs on every input.
        """
        outputs, parts = self.model.scorer.output_signals, []
        for i in range(0, len(starts), 4096):
            check_time()
            low, high = self._range(starts[i : i + 4096], prefixes[i : i + 4096])
            parts.append(self.model.settle(low[:, outputs], high[:, outputs]))
        decisions, sure = map(np.concatenate, zip(*parts, strict=True))
        return self.model.indicators(decisions), sure
