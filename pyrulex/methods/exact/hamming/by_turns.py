"""A model's answers to inputs that are given by their turns."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.exact.blocks import to_codes
from pyrulex.methods.exact.hamming.turns import Sums, Turns
from pyrulex.models import Model
from pyrulex.models.network.bounds import activation_drift, from_units, input_weights, sum_drift
from pyrulex.models.network.network import Layer

ROWS = 1024  # at a time, so that their sums stay in the cache


class ModelByTurns:
    """Our copy answers where rounding cannot matter, and the model itself everywhere else.

    Only the model needs an input in full.
    """

    def __init__(self, model: Model, turns: Turns) -> None:
        self.model, self.itself, self.values = model, model.itself(), turns.values
        self.parts: list[tuple[Sums | None, Layer]] = []  # of each layer: from inputs, from units
        if not model.additive or model.scorer.output_signals.min() < len(model.scorer.inputs):
            return
        network, numbers = model.scorer, model.inputs(to_codes(model, turns.space.probes()))
        self.input_sizes = abs(numbers).max(axis=0)
        width, weights = len(network.inputs), input_weights(network)
        for layer, units in network.spans():
            own, direct = weights[:, units.start - width : units.stop - width], None
            if own.any():
                direct = turns.sums(numbers[-1] @ own, (numbers - numbers[-1]) @ own)
            self.parts.append((direct, from_units(layer, width)))

    def active(self, turns: Array) -> Array:
        """(inputs, labels): which label each input gets, or which outputs are on."""
        if not self.parts:
            return self.itself.indicators(self._ask(turns))
        with np.errstate(all="ignore"):
            parts = [self._settle(turns[i : i + ROWS]) for i in range(0, len(turns), ROWS)]
        decisions, sure = map(np.concatenate, zip(*parts, strict=True))
        if not sure.all():
            decisions[~sure] = self._ask(turns[~sure])
        return self.model.indicators(decisions)

    def _ask(self, turns: Array) -> Array:
        parts = (self.values.at(turns[i : i + 4 * ROWS]) for i in range(0, len(turns), 4 * ROWS))
        return np.concatenate([self.itself.decide(to_codes(self.model, part)) for part in parts])

    def _settle(self, turns: Array) -> tuple[Array, Array]:
        """Our copy's decisions, and where they are sure. One bound on rounding serves all rows.

        It assumes that no threshold unit switches by rounding, so a row where one may is not sure.
        """
        network = self.model.scorer
        width = len(network.inputs)
        sizes, error = np.zeros((2, 1, network.signal_count))
        sizes[0, :width] = self.input_sizes
        signals = np.empty((len(turns), sizes.shape[1] - width))
        clear = np.ones(len(turns), bool)
        for (layer, units), (direct, hidden) in zip(network.spans(), self.parts, strict=True):
            sums = signals[:, hidden.reads] @ hidden.weights
            sums += layer.bias
            if direct is not None:
                sums += direct.at(turns)
            drift = sum_drift(network, layer, sizes, error)
            if layer.activation == "threshold":
                off, on = network.unit_values
                clear &= (abs(sums) > drift).all(axis=1)
                own, sizes[0, units] = np.array([off, on]).take(sums > 0), max(-off, on)
            else:
                own = layer.activate(sums)
                sizes[0, units] = abs(own).max(axis=0)
                error[:, units] = activation_drift(
                    network, layer, drift, abs(sums).max(axis=0), sizes[:, units]
                )
            signals[:, units.start - width : units.stop - width] = own
        outputs = network.output_signals
        scores, rounding = signals[:, outputs - width], error[:, outputs]
        decisions, sure = self.model.settle(scores - rounding, scores + rounding)
        return decisions, sure & clear
