"""Labelling inputs that are given by their deviations, without writing them out in full."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.exact.hamming.deviations import Deviations, Sums
from pyrulex.methods.exact.positions import to_codes
from pyrulex.models import Model
from pyrulex.models.network.bounds import activation_drift, from_units, input_weights, sum_drift
from pyrulex.models.network.network import Layer, Network

ROWS = 1024  # at a time, so that their sums stay in the cache
# Adding up by deviations rounds more than a plain sum in doubles does, by less than this factor.
_OWN_ROUNDING = 64


class Labeller:
    """Labels inputs with our copy of a network, at a cost of one term for each deviation.

    Where rounding could change the answer, or there is no copy, the model itself is asked.
    """

    def __init__(self, model: Model, deviations: Deviations) -> None:
        self.model, self.itself, self.values = model, model.itself(), deviations.values
        # For each layer: its sums over the inputs, and its weights for earlier units.
        self.parts: list[tuple[Sums | None, Layer]] = []
        if not model.additive or model.scorer.output_signals.min() < len(model.scorer.inputs):
            return
        network, numbers = (
            model.scorer,
            model.inputs(to_codes(model, deviations.positions.probes())),
        )
        self.input_sizes = abs(numbers).max(axis=0)
        self.is_exact = not model.is_copy and _has_whole_sums(network, numbers)
        width, weights = len(network.inputs), input_weights(network)
        for layer, units in network.spans():
            own, direct = weights[:, units.start - width : units.stop - width], None
            if own.any():
                direct = deviations.sums(numbers[-1] @ own, (numbers - numbers[-1]) @ own)
            self.parts.append((direct, from_units(layer, width)))

    def active(self, deviations: Array) -> Array:
        """Evaluate the model on some inputs; return its answers as a bool matrix (inputs, labels).

        Each row of `deviations` encodes an input sparsely, by where it differs from a default
        input.
        """
        if not self.parts:
            return self.itself.indicators(self._ask(deviations))
        with np.errstate(all="ignore"):
            parts = [
                self._settle(deviations[i : i + ROWS]) for i in range(0, len(deviations), ROWS)
            ]
        decisions, sure = map(np.concatenate, zip(*parts, strict=True))
        if not sure.all():
            decisions[~sure] = self._ask(deviations[~sure])
        return self.model.indicators(decisions)

    def _ask(self, deviations: Array) -> Array:
        """Run the user's own model on sparsely encoded inputs, and return its predictions.

        Each row of `deviations` lists where an input differs from a default one, and is decoded
        first.
        """
        parts = (
            self.values.at(deviations[i : i + 4 * ROWS])
            for i in range(0, len(deviations), 4 * ROWS)
        )
        return np.concatenate([self.itself.decide(to_codes(self.model, part)) for part in parts])

    def _settle(self, deviations: Array) -> tuple[Array, Array]:
        """Predict inputs quickly from the model's weights, and say which predictions are certain.

        Each row of `deviations` lists where an input differs from a default one. Returns the
        predictions, and a mask of those that floating-point rounding cannot have changed. A row in
        which a threshold unit's sum is within rounding of 0 is never marked as certain.
        """
        network = self.model.scorer
        width = len(network.inputs)
        sizes, error = np.zeros((2, 1, network.signal_count))
        sizes[0, :width] = self.input_sizes
        signals = np.empty((len(deviations), sizes.shape[1] - width))
        clear = np.ones(len(deviations), bool)
        for (layer, units), (direct, hidden) in zip(network.spans(), self.parts, strict=True):
            sums = signals[:, hidden.reads] @ hidden.weights
            sums += layer.bias
            if direct is not None:
                sums += direct.at(deviations)
            drift = sum_drift(network, layer, sizes, error)
            drift *= 1 + _OWN_ROUNDING * 2.0**-53 / network.precision
            if layer.activation == "threshold":
                off, on = network.unit_values
                if not self.is_exact:
                    clear &= (abs(sums) > drift).all(axis=1)
                own, sizes[0, units] = np.array([off, on]).take(sums >= 0), max(-off, on)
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


def _has_whole_sums(network: Network, inputs: Array) -> bool:
    """Whether a threshold network computes only with small whole numbers, so nothing is rounded."""
    numbers = [inputs, np.array(network.unit_values)]
    numbers += [part for layer in network.layers for part in (layer.weights, layer.bias)]
    is_whole = all(((part % 1 == 0) & (abs(part) < 2**15)).all() for part in numbers)
    return is_whole and network.is_threshold and network.signal_count < 2**19
