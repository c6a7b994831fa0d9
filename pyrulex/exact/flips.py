"""A threshold network's answers near one input, from what each flip adds to the units' sums."""

from decimal import Decimal
from math import gcd, lcm

import numpy as np

from pyrulex.bdd.ball import Ball
from pyrulex.data.values import Array
from pyrulex.network.network import Layer, Network

MANY_UNITS = 10
INPUTS_PER_WEIGHT = 30


class FlippedNetwork:
    """A threshold network on a ball. Its sums are whole numbers that floats hold exactly."""

    def __init__(self, network: Network, ball: Ball) -> None:
        self.network, self.ball = network, ball
        self.layers = [_Sums(network, layer, ball) for layer in network.layers]

    @property
    def beats_sweep(self) -> bool:
        """Whether answering every input is likely to be faster than the engine's sweep.

        The sweep pays for each weight, and gains where flips can switch only a few units.
        """
        weights = sum(layer.weights.size for layer in self.network.layers)
        open_units = sum(layer.open_units for layer in self.layers)
        return open_units >= MANY_UNITS or self.ball.size <= INPUTS_PER_WEIGHT * weights

    def active(self, flips: Array) -> Array:
        """Which outputs are active, for rows of the features that are flipped."""
        width, spans = len(self.network.inputs), self.network.spans()
        on = np.zeros((len(flips), spans[-1][1].stop - width), bool)
        unsure = np.zeros(len(flips), bool)
        for layer, (_, units) in zip(self.layers, spans, strict=True):
            sums = layer.at(flips, on)
            on[:, units.start - width : units.stop - width] = sums >= 0
            if layer.lost.any():
                unsure |= ((sums < 0) & (sums >= -layer.lost)).any(axis=1)
        active = on[:, self.network.output_signals - width]
        if unsure.any():
            active[unsure] = self.network.evaluate(self.ball.rows(flips[unsure]))
        return active


class _Sums:
    """A layer's sums: those at the centre with all units off, plus a gain for each change.

    A true sum is at most `lost` above ours, and never below it.
    """

    def __init__(self, network: Network, layer: Layer, ball: Ball) -> None:
        width = len(network.inputs)
        direct = layer.sources < width
        *values, one = _whole([*network.input_values, *network.unit_values, 1])
        off, on = np.array(values, object).reshape(2, 2)[np.where(direct, 0, 1)].T
        units = [
            _unit(_whole([*weights.tolist(), bias]), off, on, one)
            for weights, bias in zip(layer.weights.T, layer.bias.tolist(), strict=True)
        ]
        table = np.array(units, float).T
        gains, self.base, self.lost = table[:-2], table[-2], table[-1]
        self.sources, self.gains = layer.sources[~direct] - width, gains[~direct]
        self.by_flip, self.open_units = None, 0
        if direct.any():
            self.by_flip = np.zeros((width, len(units)))
            np.add.at(self.by_flip, layer.sources[direct], gains[direct])
            self.base = self.base + ball.centre @ self.by_flip
            self.by_flip[ball.centre] *= -1
            ranked = np.sort(self.by_flip, axis=0)
            least = self.base + ranked[: ball.radius].clip(max=0).sum(axis=0)
            most = self.base + ranked[-ball.radius :].clip(min=0).sum(axis=0)
            self.open_units = int(((least < 0) & (most >= 0)).sum())

    def at(self, flips: Array, on: Array) -> Array:
        sums = on[:, self.sources].astype(float) @ self.gains
        sums += self.base
        if self.by_flip is not None:
            for column in flips.T:
                sums += self.by_flip[column]
        return sums


def _whole(numbers: list[float]) -> list[int]:
    """The decimals that print these numbers, times their common denominator."""
    ratios = {x: Decimal(repr(x)).as_integer_ratio() for x in set(numbers)}
    scale = lcm(*(denominator for _, denominator in ratios.values()))
    return [ratios[x][0] * (scale // ratios[x][1]) for x in numbers]


def _unit(numbers: list[int], off: Array, on: Array, one: int) -> list[int]:
    """From a unit's weights and bias: each source's gain, the sum with all off, and what is lost.

    Numbers too long for a float lose their last bits, which is less than 1 each.
    """
    weights = np.array(numbers[:-1], object)
    gains = (weights * (on - off)).tolist()
    divisor = gcd(*gains) or 1
    terms = [term // divisor for term in (*gains, numbers[-1] * one + sum(weights * off))]
    excess = max(0, sum(map(abs, terms)).bit_length() - 51)
    return [*(term >> excess for term in terms), len(terms) if excess else 0]
