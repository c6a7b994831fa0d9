"""The model's own probabilities of its labels, for rows and as units of the search."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, reduce
from math import log

import numpy as np

from pyrulex.constraints.formula import Probability
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models import Model
from pyrulex.models.model import is_distribution
from pyrulex.models.network.activations import sigmoid, softmax
from pyrulex.prover.kernel.activations.kinds import SIGMOID, SOFTPLUS
from pyrulex.prover.layers import OWN_ROUNDING, Block, Condition, Weights, weighted
from pyrulex.prover.limits import Limit, between
from pyrulex.prover.scores import Layout


class AskedProbabilities:
    """The probabilities of a classifier's labels, which formulas call by their `names`.

    They are the model's outputs, or the sigmoid or softmax of those if it gives logits.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._is_bounded = model, True
        self.names: list[str] = [Probability.of(label) for label in model.labels]
        self._is_exclusive, self._is_direct = self._read_outputs()

    def of(self, codes: Array) -> Array:
        """Return the (rows, labels) probabilities that the model gives the encoded rows `codes`."""
        if not len(codes):
            return np.zeros((0, len(self.names)))
        found = self._outputs(codes)
        if not self._is_direct:
            found = softmax(found) if self._is_exclusive else sigmoid(found)
        if found.shape[1] < len(self.names):
            found = np.hstack([1 - found, found])
        return found.clip(0, 1) if self._is_bounded else found

    @property
    def facts(self) -> Iterator[Limit]:
        """Yield linear inequalities that the model's probabilities meet on every input."""
        for name in self.names if self._is_bounded else ():
            yield from between([name], 0, 1)

    def _outputs(self, codes: Array) -> Array:
        model = self._model
        ask = model.ask_probabilities or model.ask_scores or model.ask
        return np.asarray(model.in_batches(ask, codes), float).reshape(len(codes), -1)

    def _read_outputs(self) -> tuple[bool, bool]:
        """Work out what the model's outputs mean, and raise an InputError if it gives only labels.

        Return (whether they are one score for each of several exclusive classes, whether they are
        probabilities rather than logits).
        """
        model = self._model
        assert model.rows is not None
        if model.gives_labels and not (model.ask_probabilities or model.ask_scores):
            raise InputError("p() needs a model that gives probabilities or logits")
        outputs = self._outputs(model.rows[:256])
        if model.task == "classes" and outputs.shape[1] > 1:
            return True, model.view.output != "logit" and 0 <= outputs.min() <= outputs.max() <= 1
        return False, model.is_probability or model.cut == 0.5


class Probabilities(AskedProbabilities):
    """The probabilities of a network's labels, also as units of the search.

    A sum of units is held as a Condition, whose clearance is twice the error of that sum.

    Attributes:
        error: how far the library's probability can be from that of its scores in exact arithmetic.
    """

    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__(model)
        self._layout = layout
        self.value, self._logit = cache(self._value), cache(self._new_logit)
        network, kept = model.need_network("p()"), layout.scores.network.layers
        last, squash = network.layers[-1], network.layers[len(kept) - 1].activation
        is_left_out = squash != kept[-1].activation
        # skl2onnx gives two classes as (1 - p, p), in a layer that may list p twice as a source.
        is_complement = set(zip(last.weights.sum(axis=0), last.bias, strict=True)) == {
            (-1, 1),
            (1, 0),
        }
        if (
            squash in ("threshold", "tanh")
            or (is_left_out and not self._is_direct)
            or (len(kept) < len(network.layers) and not is_complement)
        ):
            raise InputError("p() needs a model that gives probabilities or logits")
        self._has_logits = is_left_out or not self._is_direct
        self._is_bounded = self._has_logits or squash in ("sigmoid", "softmax")
        self.error = (48 + 4 * len(model.labels)) * layout.layers.network.precision

    @property
    def facts(self) -> Iterator[Limit]:
        """Yield linear inequalities that the model's probabilities meet on every input."""
        yield from super().facts
        if self._has_logits and self._model.task == "classes":
            error = len(self.names) * self.error
            yield from between(self.names, 1 - error, 1 + error)

    def on_logit(self, limit: Limit) -> Condition | None:
        """Translate an inequality on one probability into one on its logit, for tighter bounds.

        Return None for any other inequality, for a threshold within rounding of 0 or 1, and if the
        network has no logits.
        """
        (name, weight), *others = limit.weights.items()
        if others or name not in self.names or not self._has_logits:
            return None
        ends = [float(limit.bound / weight) + side * self.error for side in (-1, 1)]
        if not 0 < ends[0] < ends[1] < 1:
            return None
        low, high = (log(end / (1 - end)) for end in ends)
        sign, end = (1, high) if weight > 0 else (-1, low)
        weights, bias, _ = weighted([(sign, self._logit(self.names.index(name)))])
        return Condition(weights, bias - sign * end, high - low)

    def _read_outputs(self) -> tuple[bool, bool]:
        model, network = self._model, self._model.need_network("p()")
        assert model.rows is not None
        if model.task == "classes" and len(network.outputs) > 1:
            outputs = network.forward(model.inputs(model.rows[:256]))
            return True, network.layers[-1].activation == "sigmoid" or is_distribution(outputs)
        return False, model.is_probability or model.cut == 0.5

    def _value(self, k: int) -> Condition:
        """Express the probability of label k as a linear function of units, adding any it needs."""
        if self._has_logits:
            own = _unit(SIGMOID, self._logit(k))
        elif len(self._layout.scores.network.outputs) < len(self.names):
            own = weighted([(2 * k - 1, self._score(0)), (1 - k, Condition({}, 1))])
        else:
            own = self._score(k)
        return own._replace(clearance=2 * self.error)

    def _new_logit(self, k: int) -> Condition:
        """Express the logit of label k's probability as a linear function of the network's units.

        For softmax classes it is k's score minus the logsumexp of the others, which adds units.
        """
        scores = self._layout.scores
        if len(scores.network.outputs) < len(self.names):
            return weighted([((2 * k - 1) * scores.sign, self._score(0))])
        if not self._is_exclusive:
            return self._score(k)
        others = (self._score(j) for j in range(len(self.names)) if j != k)
        return weighted([(1, self._score(k)), (-1, reduce(_log_sum_exp, others))])

    def _score(self, k: int) -> Condition:
        chosen = np.arange(len(self._layout.scores.network.outputs)) == k
        return Condition(*self._layout.layers.output(chosen.astype(float)))


def _log_sum_exp(a: Condition, b: Condition) -> Condition:
    """Express log(exp(a) + exp(b)) as a + softplus(b - a), by adding a unit to the network.

    `a`, `b` and the result are linear functions of the network's units.
    """
    return weighted([(1, a), (1, _unit(SOFTPLUS, weighted([(1, b), (-1, a)])))])


def _unit(kind: int, total: Condition) -> Condition:
    """Add a unit that applies the activation `kind` to `total`, a weighted sum of other units.

    Return its value, as a sum of that one unit. The model's library does not compute it, so only
    our own rounding is allowed for.
    """
    sources = {
        block: Weights(own[:, None], OWN_ROUNDING * abs(own[:, None]))
        for block, own in total.weights.items()
    }
    bias, errors = np.array([total.bias], float), np.full((1, 3), OWN_ROUNDING)
    block = Block(kind, np.zeros(1), bias, OWN_ROUNDING * abs(bias), errors, None, sources)
    return Condition({block: np.ones(1)})
