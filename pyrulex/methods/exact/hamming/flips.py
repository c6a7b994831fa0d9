"""A threshold network's answers to inputs that are given by their turns, in exact arithmetic."""

from dataclasses import replace
from math import gcd

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.data.values import Array
from pyrulex.methods.exact.hamming.by_turns import ROWS
from pyrulex.methods.exact.hamming.turns import Turns
from pyrulex.models.network.bounds import from_units
from pyrulex.models.network.exact import whole_numbers
from pyrulex.models.network.network import Layer, Network


class NetworkByTurns:
    """Its sums are whole numbers that floats hold exactly."""

    def __init__(self, network: Network, turns: Turns) -> None:
        self.network, self.turns = network, turns
        self.layers = [_WholeLayer(network, layer, turns) for layer in network.layers]

    def active(self, turns: Array) -> Array:
        """(inputs, outputs): which outputs are active."""
        parts = (turns[start : start + ROWS] for start in range(0, len(turns), ROWS))
        return np.concatenate(list(map(self._active, parts)))

    def _active(self, turns: Array) -> Array:
        width, spans = len(self.network.inputs), self.network.spans()
        on = np.zeros((len(turns), self.network.signal_count - width), bool)
        unsure = np.zeros(len(turns), bool)
        for layer, (_, units) in zip(self.layers, spans, strict=True):
            sums = layer.at(turns, on)
            on[:, units.start - width : units.stop - width] = reached = sums >= 0
            if layer.lost.any():
                unsure |= (reached != (sums >= -layer.lost)).any(axis=1)
        active = on[:, self.network.output_signals - width]
        if unsure.any():
            check_time()
            active[unsure] = self.network.evaluate(self.turns.values.at(turns[unsure]) > 0)
        return active


class _WholeLayer:
    """A layer's sums: those with every source off, plus a gain for each one that is on.

    A true sum is at most `lost` above ours, and never below it.
    """

    def __init__(self, network: Network, layer: Layer, turns: Turns) -> None:
        width = len(network.inputs)
        direct = layer.sources < width
        table = whole_table(network, layer)
        if abs(table).sum(axis=0).max() < 2**23:  # single floats are exact too, and faster
            table = table.astype(np.float32)
        gains, self.start, self.lost = table[:-2], table[-2], table[-1]
        self.hidden = from_units(replace(layer, weights=gains), width)
        self.direct = None
        if direct.any():
            by_input = np.zeros((width, len(layer.bias)), table.dtype)
            np.add.at(by_input, layer.sources[direct], gains[direct])
            self.direct = turns.sums(self.start, by_input[turns.space.feature])

    def at(self, turns: Array, on: Array) -> Array:
        sums = self.start if self.direct is None else self.direct.at(turns)
        if self.direct is None or len(self.hidden.sources):
            return on[:, self.hidden.reads].astype(sums.dtype) @ self.hidden.weights + sums
        return sums


def whole_table(network: Network, layer: Layer) -> Array:
    """For each unit, a column of whole numbers: its gains, its sum with all off, what is lost."""
    *values, one = whole_numbers([*network.input_values, *network.unit_values, 1])
    is_unit = layer.sources >= len(network.inputs)
    off, on = np.array(values, object).reshape(2, 2)[is_unit.astype(int)].T
    units = [
        _unit(whole_numbers([*weights.tolist(), bias]), off, on, one)
        for weights, bias in zip(layer.weights.T, layer.bias.tolist(), strict=True)
    ]
    return np.array(units, float).T


def _unit(numbers: list[int], off: Array, on: Array, one: int) -> list[int]:
    """From a unit's weights and bias: each source's gain, the sum with all off, and what is lost.

    Numbers too long for a float lose their last bits, which is less than 1 each.
    """
    check_time()
    weights = np.array(numbers[:-1], object)
    gains = (weights * (on - off)).tolist()
    divisor = gcd(*gains) or 1
    terms = [term // divisor for term in (*gains, numbers[-1] * one + sum(weights * off))]
    excess = max(0, sum(map(abs, terms)).bit_length() - 51)
    return [*(term >> excess for term in terms), len(terms) if excess else 0]
