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
from pyrulex.models.network.bounds import (
    SOFTMAX_TIE,
    activation_error,
    rounding_rates,
    sum_rounding,
)
from pyrulex.prover.kernel.problem import Goal
from pyrulex.prover.layers import Assembly, Condition, Layers
from pyrulex.prover.space import Slot

Atom = tuple[Array, float]  # weights on the scores and a bias, whose sum is to be at most 0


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
        """Express a model's decisions as comparisons of its network's raw scores.

        Where possible, a final calibration, sigmoid or tanh is removed, and the decision threshold
        is mapped back through it.
        """
        if (inner := model.inner_cut) is None:
            return cls._unsquashed(model)
        layers, first = model.scorer.layers[: -inner.layers], model.scorer.layers[-inner.layers]
        network = replace(model.scorer, layers=layers, output_signals=first.sources)
        bare = replace(model, network=network, cut=(inner.low + inner.high) / 2)
        return cls._unsquashed(bare, inner.high - inner.low)

    @classmethod
    def _unsquashed(cls, model: Model, slack: float = 0) -> Scores:
        """Build a model's Scores without a final sigmoid or tanh, where that can be removed.

        The decision threshold is mapped back through it. `slack` is the uncertainty of that
        threshold, and widens the margin for rounding.
        """
        network = model.scorer
        squash, last = network.spans()[-1][0], network.last_layer
        if model.task == "value" or last is None:
            return cls(network, model.cut, slack)
        cut, sign, rounding = model.cut, 1, SOFTMAX_TIE * network.precision + slack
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
                whole,
                model.cut,
                SOFTMAX_TIE * whole.precision * (whole is not model.network) + slack,
            )
        layers = (*network.layers[:-1], replace(squash, activation="linear"))
        return cls(replace(network, layers=layers), sum(ends) / 2, (ends[1] - ends[0]) / 2, sign)

    @cached_property
    def _units(self) -> Array:
        return np.eye(len(self.network.outputs))

    def is_on(self, k: int, on: bool) -> Atom:
        """Return the linear condition that output k may be on or, if not `on`, may be off.

        It is (weights on the scores, a constant), whose sum must not exceed 0. It allows for
        rounding.
        """
        sign = -self.sign if on else self.sign
        return sign * self._units[k], -sign * self.cut - self.margin

    def beats(self, winner: int, loser: int) -> Atom:
        """Return the linear condition that class `winner` may score at least as high as `loser`.

        It is (weights on the scores, a constant), whose sum must not exceed 0. It allows for
        rounding.
        """
        if len(self._units) == 1:
            return self.is_on(0, winner == 1)
        return self._units[loser] - self._units[winner], -self.margin


class Layout:
    """A model's scores as the layers of the search, on the inputs of some slots."""

    def __init__(self, scores: Scores, slots: Sequence[Slot], offsets: Array) -> None:
        """Convert the network of `scores` to the layers and arrays of the compiled search.

        Each of the `slots` is one feature or one-hot group. `offsets` are where each feature's
        inputs start among the network's.
        """
        self.scores, self.layers = scores, Layers(scores.network, slots, offsets)
        self.assembly = Assembly(self.layers.blocks, slots)
        self.net, network = self.assembly.net, scores.network
        # What rounding can do to the scores of any input at all, be its numbers ever so small.
        at_zero = np.concatenate([rounding_rates(network, layer, 0)[0] for layer in network.layers])
        least = at_zero[network.output_signals - len(network.inputs)].min()
        self.least_rounding = 2 * scores.margin + float(least)

    def condition(self, atom: Atom) -> Condition:
        """Translate a linear condition on the network's scores into one on the search's units.

        `atom` is (weights on the scores, a constant), and is already loosened by the rounding
        margin. So an input counts as found only if it meets the result by twice that margin.
        """
        weights, shift = self.layers.output(atom[0])
        return Condition(weights, atom[1] + shift, 2 * self.scores.margin)

    def goal(self, atoms: Sequence[Atom]) -> Goal:
        return self.assembly.goal(list(map(self.condition, atoms)))
