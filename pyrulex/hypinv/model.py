"""Networks as HypInv needs them: scores, and their gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import require
from pyrulex.models.network import Network
from pyrulex.models.network.gradient import input_gradient


class NetForHypinv(ABC):
    """The interface of a network that HypInv can search.

    A subclass overrides `eval`, and `gradient` if it has better than finite differences.

    With `use_modified_loss`, the boundary is sought by minimising margin² + mu · distance².
    """

    use_modified_loss = False
    mu = 0.01

    @abstractmethod
    def eval(self, x: Array) -> Any:
        """Return a score for each sample of `x` and each class.

        The class with the largest score wins. A single score means class 1 if it is above 0.5.
        """

    def scores(self, x: Array) -> Array:
        """Score each class, in two or more columns, for the search of the boundary.

        A subclass does best to give logits: probabilities flatten out, and their gradients
        vanish.
        """
        scores = np.asarray(self.eval(x), float).reshape(len(x), -1)
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def gradient(self, x: Array, weights: Array, steps: Array) -> Array:
        """Estimate the input gradient of a weighted sum of class scores, at each row of `x`.

        `weights` has a row of class weights for each sample. `steps` has the step of the central
        difference for each attribute.
        """
        moved = x[:, None, None] + np.stack([np.diag(steps), -np.diag(steps)])
        scores = self.scores(moved.reshape(-1, x.shape[1])).reshape(*moved.shape[:3], -1)
        return np.einsum("nak,nk->na", scores[:, 0] - scores[:, 1], weights) / (2 * steps)


class NetworkForHypinv(NetForHypinv):
    """Presents a pyrulex Network to HypInv, with exact gradients.

    If the network has a single output, it predicts class 1 where that is above `cut`.
    """

    def __init__(self, network: Network, cut: float | None = None) -> None:
        last = network.last_layer
        self.cut = 0.0 if cut is None else cut
        if last is not None and last.activation in ("softmax", "sigmoid"):
            network = replace(
                network, layers=(*network.layers[:-1], replace(last, activation="linear"))
            )
            self.cut = 0.0
        self.network = network

    def eval(self, x: Array) -> Array:
        scores = self.network.forward(x)
        return (
            np.hstack([np.full_like(scores, self.cut), scores]) if scores.shape[1] == 1 else scores
        )

    def gradient(self, x: Array, weights: Array, steps: Array) -> Array:
        return input_gradient(self.network, x, weights[:, -len(self.network.outputs) :])


class FCNetForHypinv(NetForHypinv):
    """Dense layers in TensorFlow, from `weights = [matrices, biases]`.

    `function` is the hidden activation, such as tf.sigmoid, or its name. The last layer is linear.
    """

    def __init__(
        self,
        weights: Sequence[Sequence[Any]],
        function: Callable[[Any], Any] | str = "sigmoid",
        use_modified_loss: bool = False,
        mu: float = 0.01,
    ) -> None:
        self.tf = tf = require("tensorflow", "tensorflow")
        self.layers = [
            [tf.constant(np.asarray(p, float)) for p in pair] for pair in zip(*weights, strict=True)
        ]
        self.function = getattr(tf.nn, function) if isinstance(function, str) else function
        self.use_modified_loss, self.mu = use_modified_loss, mu

    def _logits(self, x: Any) -> Any:
        """Run the layers on a tensor, and return the logits in at least two columns."""
        for k, (matrix, bias) in enumerate(self.layers):
            x = (self.function(x) if k else x) @ matrix + bias
        return self.tf.concat([0 * x, x], 1) if x.shape[1] == 1 else x

    def eval(self, x: Array) -> Array:
        """Return the probability of each class for each sample of `x`."""
        return self.tf.nn.softmax(self.scores(x)).numpy()

    def scores(self, x: Array) -> Array:
        return self._logits(self.tf.constant(np.asarray(x, float))).numpy()

    def gradient(self, x: Array, weights: Array, steps: Array) -> Array:
        point = self.tf.constant(x)
        with self.tf.GradientTape() as tape:
            tape.watch(point)
            margins = self._logits(point) * weights
        return tape.gradient(margins, point).numpy()
