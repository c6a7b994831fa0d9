"""The activation functions, by their Keras names."""

from collections.abc import Callable

import numpy as np

from pyrulex.schema import Array


def _sigmoid(z: Array) -> Array:
    return np.exp(-np.logaddexp(0, -z))


def _softmax(z: Array) -> Array:
    raised = np.exp(z - z.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
}
