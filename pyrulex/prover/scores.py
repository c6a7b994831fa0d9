"""A model's answers as comparisons of its network's scores, and that network as the loops'
arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import atanh, log

import numpy as np

from pyrulex.data.values import Array
from pyrulex.models import Model
from pyrulex.models.network import Network
from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.bounds import (
    SOFTMAX_TIE,
    activation_error,
    input_weights,
    rounding_of_terms,
    signal_range,
    steepness,
    sum_rounding,
)
from pyrulex.prover.kernel.arrays import Goal, Net
from pyrulex.prover.kernel.relax import KINDS
from pyrulex.prover.space import Slot

Atom = tuple[Array, float]  # weights on the scores and a bias, whose sum is to be at most 0
_OWN_ROUNDING = 2.0**-46  # far above that of our sums in double precision


@dataclass(frozen=True, eq=False)
class Scores:
    """The model's network without a last squashing step, which would only loosen the bounds.

    A score is on above `cut`, or below it if `sign` is -1. Within `margin` of the cut, the rounding
    of the step that was left out decides.
    """

    network: Network
    cut: float
    margin: float = 0
    sign: int = 1

    @classmethod
    def of(cls, model: Model) -> Scores:
        network = model.scorer
        squash, last = network.spans()[-1][0], network.last_layer
        if model.task == "value" or last is None:
            return cls(network, model.cut)
        cut, sign, rounding = model.cut, 1, SOFTMAX_TIE * network.precision
        if model.task == "classes" and len(network.outputs) > 1:
            if squash.activation != "linear" or len(network.outputs) > 2 or len(network.layers) < 2:
                return cls(network, cut, rounding * (network is not model.network))
            # skl2onnx gives two classes as (1 - p, p).
            (squash, units), weight = network.spans()[-2], np.diff(last.weights).sum()
            if not (weight and len(squash.bias) == 1 and (last.sources == units.start).all()):
                return cls(network, cut, rounding * (network is not model.network))
            whole, cut, sign = network, float(-np.diff(last.bias)[0] / weight), int(np.sign(weight))
            rounding += (
                2 * sum_rounding(network, last, np.ones((1, units.stop))).sum() / abs(weight)
            )
            network = replace(
                network, layers=network.layers[:-1], outputs=("y0",), output_signals=np.r_[units]
            )
        else:
            whole = network
        if squash.activation in ("sigmoid", "tanh"):  # whose error does not grow with their input
            rounding += float(activation_error(network, squash, np.zeros(1), np.abs([cut]))[0])
        ends = [cut - rounding, cut + rounding]
        if (
            squash.activation == "sigmoid"
            and 0 < ends[0] < ends[1] < 1
            and whole.layers[-1].activation != "softmax"
        ):
            ends = [log(p / (1 - p)) for p in ends]
        elif squash.activation == "tanh" and -1 < ends[0] < ends[1] < 1:
            ends = list(map(atanh, ends))
        else:
            return cls(
                whole, model.cut, SOFTMAX_TIE * whole.precision * (whole is not model.network)
            )
        layers = (*network.layers[:-1], replace(squash, activation="linear"))
        return cls(replace(network, layers=layers), sum(ends) / 2, (ends[1] - ends[0]) / 2, sign)

    @cached_property
    def _units(self) -> Array:
        return np.eye(len(self.network.outputs))

    def is_on(self, k: int, on: bool) -> Atom:
        """That score k may be on, or may be off."""
        sign = -self.sign if on else self.sign
        return sign * self._units[k], -sign * self.cut - self.margin

    def beats(self, winner: int, loser: int) -> Atom:
        """That one class may be preferred to another."""
        if len(self._units) == 1:
            return self.is_on(0, winner == 1)
        return self._units[loser] - self._units[winner], -self.margin


class Layout:
    """A network's arrays, for the inputs of some slots, with the rounding that those allow."""

    def __init__(self, scores: Scores, slots: Sequence[Slot], offsets: Array) -> None:
        """`offsets` are where each feature's channel starts among the network's inputs."""
        network, self.scores = scores.network, scores
        width, direct = len(network.inputs), input_weights(network)
        units = direct.shape[1]
        # A threshold unit gives 0 or 1 in the loops, so what reads it is scaled and shifted.
        stretch, shift = np.ones(units), np.zeros(units)
        self.kind, self.parameter, self.bias = np.zeros(units, np.int64), *np.zeros((2, units))
        self.blocks: list[tuple[int, int, Array]] = []  # first unit, first source, matrix
        for layer, span in network.spans():
            own, hidden = slice(span.start - width, span.stop - width), layer.sources >= width
            sources = layer.sources[hidden] - width
            first = int(sources.min()) if len(sources) else 0
            matrix = np.zeros((sources.max(initial=first - 1) + 1 - first, len(layer.bias)))
            np.add.at(matrix, sources - first, layer.weights[hidden])
            self.bias[own] = layer.bias + shift[first : first + len(matrix)] @ matrix
            self.blocks.append((own.start, first, matrix.T * stretch[first : first + len(matrix)]))
            self.kind[own] = KINDS.index(layer.activation)
            if layer.activation == "threshold":
                shift[own], stretch[own] = network.unit_values[0], np.diff(network.unit_values)
            else:
                default = ACTIVATIONS[layer.activation].default
                self.parameter[own] = default if layer.parameter is None else layer.parameter
        chosen = network.output_signals - width
        self.outputs, self.output_shift = np.eye(units)[chosen] * stretch, shift[chosen]
        self.terms = [self._terms(slot, direct, offsets) for slot in slots]
        self.reach = int(np.flatnonzero(direct.any(axis=0)).max(initial=0)) + 1
        self.slack, self.noise, spread = _rounding(network, slots, offsets, direct)
        self.spread = spread[chosen]
        # What rounding can do to the scores of any input at all, be its numbers ever so small.
        at_zero = [rounding_of_terms(network, la, 0, la.bias * 0, 0) for la in network.layers]
        self.least_rounding = 2 * scores.margin + float(np.concatenate(at_zero)[chosen].min())

    @staticmethod
    def _terms(slot: Slot, direct: Array, offsets: Array) -> tuple[Array, Array, Array]:
        """What a slot's columns and members add to each unit, and what it adds in any case."""
        own = [direct[offsets[i] : offsets[i + 1]] for i in slot.features]
        members = slot.inputs(slot.members) @ np.vstack(own)
        nothing, curves = np.zeros((1, direct.shape[1])), len(slot.channels[0].curves)
        if slot.range is None:
            return nothing[:0], members, nothing[0]
        if not slot.is_tabled:
            return own[0][:1] if curves else nothing, members, nothing[0]
        bins = own[0][curves : curves + slot.channels[0].bins]
        lowest = bins[0] if len(bins) else nothing[0]
        return (
            np.vstack([nothing, own[0][:curves], np.diff(bins, axis=0)]),
            members - lowest,
            lowest,
        )

    @cached_property
    def net(self) -> Net:
        columns, members, constants = zip(*self.terms, strict=True)
        inputs = np.vstack([*columns, *members])[:, : self.reach]
        arrays = self.bias + sum(constants), self.kind, self.parameter, self.slack, self.noise
        return pack(inputs, self.blocks, *arrays)

    def goal(self, atoms: Sequence[Atom]) -> Goal:
        weights, bias = map(np.array, zip(*atoms, strict=True))
        # A point is to lie beyond the margin's other side, and beyond the likely rounding.
        band = 2 * self.scores.margin + abs(weights) @ self.spread
        none = np.zeros(0, np.int64)
        return Goal(
            weights @ self.outputs,
            bias + weights @ self.output_shift,
            band,
            none,
            none,
            np.zeros(0),
            0.0,
        )


def pack(inputs: Array, blocks: Sequence[tuple[int, int, Array]], *arrays: Array) -> Net:
    """A Net from its layers, each (first unit, first source, matrix), and its units' arrays."""
    places = np.cumsum([0, *(matrix.size for _, _, matrix in blocks)])
    layers = [
        (start, start + len(matrix), first, first + matrix.shape[1], at)
        for (start, first, matrix), at in zip(blocks, places, strict=False)
    ]
    weights = np.concatenate([*(matrix.ravel() for _, _, matrix in blocks), [0.0]])
    return Net(np.ascontiguousarray(inputs), np.array(layers, np.int64), weights, *arrays)


def _rounding(
    network: Network, slots: Sequence[Slot], offsets: Array, direct: Array
) -> tuple[Array, Array, Array]:
    """For each unit, on any input of the slots: how far the library's rounding can move its sum,
    how far its activation, and how far all rounding together is likely to move its value."""
    width, units = direct.shape
    network = replace(network, precision=max(network.precision, _OWN_ROUNDING))
    sizes, (least, most) = np.zeros((1, width + units)), np.zeros((2, 1, units))
    cases = []  # for each slot, its inputs' places, and their sizes at each extreme value
    for slot in slots:
        places = np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in slot.features])
        values, weights = slot.extreme_inputs, direct[places]
        if slot.is_tabled:
            low, high = values.min(axis=0), values.max(axis=0)
            least, most = (
                least + np.minimum(low[:, None] * weights, high[:, None] * weights).sum(axis=0),
                most + np.maximum(low[:, None] * weights, high[:, None] * weights).sum(axis=0),
            )
            values = np.maximum(-low, high)[None]
        else:
            least, most = (
                least + (values @ weights).min(axis=0),
                most + (values @ weights).max(axis=0),
            )
        cases.append((places, abs(values)))
    slack, noise, spread = np.zeros((3, units))
    for layer, span in network.spans():
        own = slice(span.start - width, span.stop - width)
        # Only one case of each slot occurs at a time, so each unit takes its own largest.
        by_signal = np.zeros((width + units, len(layer.bias)))
        np.add.at(by_signal, layer.sources, layer.weight_sizes)
        total = sizes[0] @ by_signal + sum(
            (values @ by_signal[places]).max(axis=0) for places, values in cases
        )
        reads = np.bincount(layer.sources, minlength=width + units)
        terms = reads[width:].sum() + sum(
            ((values > 0) @ reads[places]).max() for places, values in cases
        )
        extent = sizes.sum() + sum(values.sum(axis=1).max() for _, values in cases)
        slack[own] = rounding_of_terms(network, layer, terms, total, extent)
        low, high = signal_range(network, least, most, slack)
        sizes[0, span] = np.maximum(-low[0, span], high[0, span])
        sum_sizes = total + layer.rounding.bias_size + slack[own]
        noise[own] = activation_error(network, layer, sum_sizes, sizes[0, span])
        if layer.activation != "threshold":
            inherited = spread**2 @ by_signal[width:] ** 2
            spread[own] = steepness(layer) * np.sqrt(slack[own] ** 2 + inherited) + noise[own]
    return slack, noise, spread
