"""A network's gradient with respect to its inputs."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.models.network.activations import NORM_EXTRAS
from pyrulex.models.network.network import Network


def input_gradient(network: Network, X: Array, weights: Array) -> Array:
    """Return the gradient of a weighted sum of the network's outputs, at each input row of X.

    `weights` has the outputs' weights for each row. A threshold unit passes no gradient, and the
    slope of an element-wise activation is taken as a central difference.
    """
    signals = network.signals(X)
    back = np.zeros_like(signals)
    back[:, network.output_signals] = weights
    for layer, units in reversed(network.spans()):
        after, z = back[:, units], signals[:, layer.sources] @ layer.weights + layer.bias
        if layer.activation == "threshold":
            continue
        if layer.activation == "softmax":
            shares = signals[:, units]
            before = shares * (after - (after * shares).sum(axis=1, keepdims=True))
        elif layer.activation == "layer_norm":
            values = signals[:, units]
            along = (after * values)[:, :-NORM_EXTRAS].mean(axis=1, keepdims=True)
            before = (after - along * values) * values[:, -1:]
            before[:, -NORM_EXTRAS:] = 0
        else:
            step = 1e-6 * (1 + abs(z))
            before = after * (layer.activate(z + step) - layer.activate(z - step)) / (2 * step)
        np.add.at(back.T, layer.sources, layer.weights @ before.T)
    return back[:, : X.shape[1]]
