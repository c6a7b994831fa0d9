"""The activation functions, by their Keras names where Keras has one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrulex.data.values import Array

NORM_EXTRAS = 2  # the units at the end of a `layer_norm` layer that only serve to bound rounding
# If a library's variance may be wrong by this share, nothing is assumed of the normalised values.
LARGEST_VARIANCE_ERROR = 0.5


@dataclass(frozen=True)
class Activation:
    """An activation function, with what is needed to bound it.

    Attributes:
        function: computes it from the sums z and the layer's parameter.
        steepness: a bound on its slope, to be multiplied by the parameter if that is above 1.
        dip: where its one local minimum is, if it has one. It has no local maximum.
        default: the parameter of a layer that gives none.
        error: (a, b, c), such that a library's result is within precision * (a + b * abs(z) + c *
            abs(result)) of the true one. tests/test_library_arithmetic.py measures this.
    """

    function: Callable[[Array, Any], Array]
    steepness: float = 1
    dip: float = 0
    default: float = 0
    error: tuple[float, float, float] = (16, 0, 16)


def sigmoid(z: Array) -> Array:
    """Compute the logistic function of each element, without overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def softmax(z: Array) -> Array:
    """Compute the softmax of each row, without overflow."""
    raised = np.exp(z - z.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


def layer_norm(z: Array, epsilon: Any) -> Array:
    """Apply layer normalisation to centred rows z: divide each by sqrt(mean(z^2) + epsilon).

    The last two columns do not count in that norm. They hold the mean that was subtracted, and 1,
    so they become mean / norm and 1 / norm, from which the rounding error is bounded.
    """
    return z / np.sqrt(np.square(z[:, :-NORM_EXTRAS]).mean(axis=1, keepdims=True) + epsilon)


def _gelu_tanh(z: Array, _: Any) -> Array:
    near = np.clip(z, -30, 30)  # the gate is constant beyond, and the cube might overflow
    return 0.5 * z * (1 + np.tanh(math.sqrt(2 / math.pi) * (near + 0.044715 * near**3)))


def _elu(z: Array, alpha: Any) -> Array:
    return np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0)))


def _gelu(z: Array, _: Any) -> Array:
    from scipy.special import erf

    return 0.5 * z * (1 + erf(z / math.sqrt(2)))


_EXACT = (0, 0, 0)
# These multiply their input by a gate between 0 and 1, and so magnify the gate's absolute error.
_GATED = (16, 16, 16)

ACTIVATIONS = {
    "linear": Activation(lambda z, _: z, error=_EXACT),
    "relu": Activation(lambda z, _: np.maximum(z, 0), error=_EXACT),
    "relu6": Activation(lambda z, _: np.clip(z, 0, 6), error=_EXACT),
    "leaky_relu": Activation(lambda z, slope: np.where(z > 0, z, slope * z), default=0.2),
    "elu": Activation(_elu, default=1),
    "selu": Activation(lambda z, _: 1.0507009873554805 * _elu(z, 1.6732632423543772), 1.8),
    "gelu": Activation(_gelu, 1.2, dip=-0.7517915246935645, error=_GATED),
    "silu": Activation(lambda z, _: z * sigmoid(z), 1.1, dip=-1.278464542761074, error=_GATED),
    "gelu_tanh": Activation(_gelu_tanh, 1.2, dip=-0.7524614220710163, error=_GATED),
    "mish": Activation(
        lambda z, _: z * np.tanh(np.logaddexp(z, 0)), 1.1, dip=-1.1924312145154952, error=_GATED
    ),
    "softplus": Activation(lambda z, _: np.logaddexp(z, 0)),
    "softsign": Activation(lambda z, _: z / (1 + np.abs(z))),
    "tanh": Activation(lambda z, _: np.tanh(z)),
    "sigmoid": Activation(lambda z, _: sigmoid(z), 0.25),
    "softmax": Activation(lambda z, _: softmax(z), 0.5),
    # It has no fixed steepness or error; bounds.py derives both from its last two units.
    "layer_norm": Activation(layer_norm, default=1e-5),
}
