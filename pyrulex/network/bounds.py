"""What a network's outputs can be: over a box of sums, and under another library's rounding."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.network.activations import ACTIVATIONS
from pyrulex.network.network import Layer, Network


def input_weights(network: Network) -> Array:
    """(inputs, units): the weight that each unit of the network gives each input directly."""
    width = len(network.inputs)
    weights = np.zeros((width, network.signal_count))
    for layer, units in network.spans():
        direct = layer.sources < width
        np.add.at(weights[:, units], layer.sources[direct], layer.weights[direct])
    return weights[:, width:]


def from_units(layer: Layer, width: int) -> Layer:
    """The layer without its weights for the `width` inputs, and with sources counted after them."""
    hidden = layer.sources >= width
    return replace(layer, weights=layer.weights[hidden], sources=layer.sources[hidden] - width)


def signal_range(network: Network, least: Array, most: Array, slack: Array) -> tuple[Array, Array]:
    """Bounds on the units, from bounds on `inputs @ input_weights` and each unit's rounding."""
    width = len(network.inputs)
    low = network.blank_signals(np.zeros((len(least), width)))
    high = low.copy()
    for layer, units in network.spans():
        own = slice(units.start - width, units.stop - width)
        hidden = layer.sources >= width
        sources, weights = layer.sources[hidden], layer.weights[hidden]
        centre = (low[:, sources] + high[:, sources]) / 2 @ weights + layer.bias
        radius = (high[:, sources] - low[:, sources]) / 2 @ abs(weights) + slack[own]
        sums = centre - radius + least[:, own], centre + radius + most[:, own]
        low[:, units], high[:, units] = _image(network, layer, *sums)
    return low, high


def _image(network: Network, layer: Layer, low: Array, high: Array) -> tuple[Array, Array]:
    if layer.activation == "threshold":
        off, on = network.unit_values
        return np.where(low > 0, on, off), np.where(high >= 0, on, off)
    if layer.activation == "softmax":
        return np.zeros_like(low), np.ones_like(high)
    dip = np.clip(ACTIVATIONS[layer.activation].dip, low, high)
    values = [layer.activate(z) for z in (low, dip, high)]
    pad = activation_rounding(network, layer, np.max(np.abs(values), axis=0))
    return np.min(values, axis=0) - pad, np.max(values, axis=0) + pad


def sum_rounding(network: Network, layer: Layer, sizes: Array) -> Array:
    """How far rounding can move a layer's sums, in any order, given the sizes of all signals."""
    sizes = sizes[:, layer.sources]
    terms = np.count_nonzero(sizes, axis=1)[:, None]  # adding 0 is exact
    total, extent = sizes @ layer.weight_sizes, sizes.sum(axis=1)[:, None]
    return rounding_of_terms(network, layer, terms, total, extent)


def rounding_of_terms(
    network: Network, layer: Layer, terms: Any, total: Array, extent: Any
) -> Array:
    """`sum_rounding` for so many `terms` whose sizes add up to `total`, of signals whose sizes add
    up to `extent`."""
    growth = np.expm1((terms + layer.rounding.steps + 4) * network.precision)
    # A library may take a weight, a signal or a product below its smallest float as 0.
    smallest = 2.0**-24 if network.precision > 2.0**-16 else 2.0**-126
    underflow = terms + 1 + extent + layer.weight_sizes.sum(axis=0)
    return growth * (total + layer.rounding.bias_size) + smallest * underflow


def steepness(layer: Layer) -> Array | float:
    """A bound on the slope of the layer's activation."""
    factor = 1 if layer.parameter is None else np.maximum(1, np.abs(layer.parameter))
    return ACTIVATIONS[layer.activation].steepness * factor


def activation_rounding(network: Network, layer: Layer, sizes: Array) -> Array:
    """How far a library's activation can be from ours, for results of these sizes."""
    return 8 * network.precision * (np.maximum(1, steepness(layer)) + sizes)


def sum_drift(network: Network, layer: Layer, sizes: Array, error: Array) -> Array:
    """How far the origin's sums can be from ours, if its signals are within `error` of ours."""
    inherited = error[:, layer.sources] @ layer.weight_sizes
    return sum_rounding(network, layer, sizes + error) + inherited


def activation_drift(network: Network, layer: Layer, drift: Array, sizes: Array) -> Array:
    """How far the origin's units can be from ours of these sizes, given the drift of their sums."""
    if layer.activation == "softmax":  # which adds up all its units
        drift = drift.max(axis=1, keepdims=True) + 2 * len(layer.bias) * network.precision
    return steepness(layer) * drift + activation_rounding(network, layer, sizes)


def output_rounding(network: Network, signals: Array) -> Array:
    """How far the origin's outputs can be from ours, for rows of `Network.signals`."""
    sizes, error = abs(signals), np.zeros_like(signals)
    for layer, units in network.spans():
        drift = sum_drift(network, layer, sizes, error)
        if layer.activation == "threshold":
            close = abs(signals[:, layer.sources] @ layer.weights + layer.bias) <= drift
            error[:, units] = close * (network.unit_values[1] - network.unit_values[0])
        else:
            error[:, units] = activation_drift(network, layer, drift, sizes[:, units])
    return error[:, network.output_signals]
