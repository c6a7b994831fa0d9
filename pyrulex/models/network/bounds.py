"""Bounds on a network's values, with room for the rounding of the model's own library.

The rounding of one layer is defined once: `sum_rounding` for its sums, and `activation_error` for
its activation. It is carried through the layers in two ways:

- as intervals, for a box of inputs: `signal_range` and `can_overflow`
- as a distance from our own values, for single rows: `output_rounding`

A *signal* is an input or a unit, and a *size* is an absolute value. docs/soundness.md gives the
argument. A bound on rounding is infinite or NaN where the library may overflow, so that no
comparison with it settles anything.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.models.network.activations import ACTIVATIONS, LARGEST_VARIANCE_ERROR, NORM_EXTRAS
from pyrulex.models.network.network import Layer, Network

# Two scores that are closer than this many times the precision may get the same probability.
SOFTMAX_TIE = 16


def input_weights(network: Network) -> Array:
    """Return the (inputs, units) matrix of the direct weights from each input to each unit."""
    width = len(network.inputs)
    weights = np.zeros((width, network.signal_count - width))
    for layer, units in network.spans():
        direct, own = layer.sources < width, slice(units.start - width, units.stop - width)
        np.add.at(weights[:, own], layer.sources[direct], layer.weights[direct])
    return weights


def from_units(layer: Layer, width: int) -> Layer:
    """Return the layer with only its weights from other units, which are renumbered from 0.

    `width` is the number of the network's inputs.
    """
    hidden = layer.sources >= width
    return replace(layer, weights=layer.weights[hidden], sources=layer.sources[hidden] - width)


def size_limit(network: Network) -> float:
    """Return the magnitude below which the network's values and sums are safe from overflow.

    It is a quarter of the largest float that the model computes in, since an activation may double
    its input on the way. For doubles it is far less, since our bounds multiply two such values.
    """
    if network.precision < 2.0**-24:
        return 2.0**500
    return float(np.finfo(np.float16 if network.precision > 2.0**-16 else np.float32).max) / 4


@np.errstate(over="ignore", invalid="ignore")
def can_overflow(network: Network, low: Array, high: Array) -> bool:
    """Tell whether a value or partial sum in the network may overflow, on a box of inputs.

    Args:
        network: the layers that were read from the model.
        low: the least value of each of the network's inputs.
        high: the greatest value of each.

    Returns:
        False only if neither the library nor our bounds overflow on any input in between.
    """
    low, high = (network.blank_signals(np.atleast_2d(ends)) for ends in (low, high))
    for layer, units in network.spans():
        slack = sum_rounding(network, layer, np.maximum(-low, high))
        sums = _sum_range(layer, low, high, slack)
        if layer.activation == "layer_norm":
            # Where the variance is lost in rounding, the prover's own bounds prove nothing.
            # Elsewhere the library's results are below twice the true limit.
            limit = 2 * np.sqrt(len(layer.bias))
            high[:, units] = _unless_squares_overflow(network, np.maximum(-sums[0], sums[1]), limit)
            low[:, units] = -high[:, units]
        else:
            low[:, units], high[:, units] = _image(network, layer, *sums)
    return not (np.isfinite(low).all() and np.isfinite(high).all())


@np.errstate(over="ignore", invalid="ignore")
def signal_range(network: Network, least: Array, most: Array, slack: Array) -> tuple[Array, Array]:
    """Bound every unit by interval arithmetic, for several boxes of inputs at once.

    Args:
        network: the layers that were read from the model.
        least: (boxes, units), lower bounds on `inputs @ input_weights(network)`.
        most: upper bounds on the same.
        slack: for each unit, how far rounding can move its sum.

    Returns:
        Lower and upper bounds, each (boxes, signals). The columns of the inputs are 0.
    """
    width = len(network.inputs)
    low = network.blank_signals(np.zeros((len(least), width)))
    high = low.copy()
    for layer, units in network.spans():
        own = slice(units.start - width, units.stop - width)
        below, above = _sum_range(
            from_units(layer, width), low[:, width:], high[:, width:], slack[own]
        )
        sums = below + least[:, own], above + most[:, own]
        low[:, units], high[:, units] = _image(network, layer, *sums)
    return low, high


def _sum_range(layer: Layer, low: Array, high: Array, slack: Array) -> tuple[Array, Array]:
    """Return lower and upper bounds on a layer's weighted sums, by interval arithmetic.

    `low` and `high` bound the network's inputs and units, with a row for each box. `slack` widens
    each sum, to allow for rounding.
    """
    low, high = low[:, layer.sources], high[:, layer.sources]
    centre = (low + high) / 2 @ layer.weights + layer.bias
    radius = (high - low) / 2 @ abs(layer.weights) + slack
    return centre - radius, centre + radius


def _image(network: Network, layer: Layer, low: Array, high: Array) -> tuple[Array, Array]:
    """Return lower and upper bounds on a layer's outputs, from bounds on its weighted sums.

    They allow for the rounding error of the activation in the model's own library.
    """
    sum_sizes = np.maximum(-low, high)
    if layer.activation == "threshold":
        off, on = network.unit_values
        least, most = np.where(low > 0, on, off), np.where(high >= 0, on, off)
        pad = _unless_overflow(network, sum_sizes, 0)
    else:
        if layer.activation == "softmax":
            least, most = np.zeros_like(low), np.ones_like(high)
        elif layer.activation == "layer_norm":
            least, most = _normalised_range(layer, low, high)
        else:
            dip = np.clip(ACTIVATIONS[layer.activation].dip, low, high)
            values = [layer.activate(z) for z in (low, dip, high)]
            least, most = np.min(values, axis=0), np.max(values, axis=0)
        pad = activation_error(network, layer, sum_sizes, np.maximum(-least, most))
        pad += _tie_margin(network, layer)
    return least - pad, most + pad


def _normalised_range(layer: Layer, low: Array, high: Array) -> tuple[Array, Array]:
    """Return lower and upper bounds on a layer normalisation's outputs, in exact arithmetic.

    `low` and `high` bound its centred inputs.
    """
    # The last unit of each is 1 / norm, at the smallest and at the largest sizes of the sums.
    sizes = np.clip(0, low, high), np.maximum(-low, high)
    factors = [layer.activate(np.c_[own[:, :-1], np.ones(len(own))])[:, -1:] for own in sizes]
    products = [end * factor for end in (low, high) for factor in factors]
    limit = np.full(len(layer.bias), np.inf)
    limit[:-NORM_EXTRAS] = np.sqrt(len(limit) - NORM_EXTRAS)
    return np.maximum(np.min(products, axis=0), -limit), np.minimum(np.max(products, axis=0), limit)


def _unless_squares_overflow(network: Network, sum_sizes: Array, rounding: Any) -> Array:
    """Return the error bound `rounding`, or infinity where a layer normalisation may overflow.

    What may overflow is the sum of its squared inputs. `sum_sizes` bounds the magnitudes of those
    inputs after centring, and of their mean.
    """
    uncentred = sum_sizes + sum_sizes[..., -NORM_EXTRAS, None]
    return _unless_overflow(network, np.square(uncentred).sum(axis=-1, keepdims=True), rounding)


def _unless_overflow(network: Network, sizes: Any, rounding: Any) -> Array:
    """Return the error bound `rounding`, or infinity where magnitudes `sizes` may overflow."""
    return np.where(sizes < size_limit(network), rounding, np.inf)


def _tie_margin(network: Network, layer: Layer) -> float:
    """Return how much to widen the bounds of a last, linear layer; 0 for any other layer.

    The margin is needed since a softmax after it may round two close scores to a tie.
    """
    is_score = layer is network.layers[-1] and layer.activation == "linear"
    return SOFTMAX_TIE / 2 * network.precision if is_score else 0


@np.errstate(over="ignore", invalid="ignore")
def sum_rounding(network: Network, layer: Layer, sizes: Array) -> Array:
    """Bound the rounding error of each weighted sum of a layer, in any order of addition.

    `sizes` bounds the magnitudes of the network's inputs and units, with one row for each case.
    """
    sizes = sizes[:, layer.sources]
    terms = np.count_nonzero(sizes, axis=1)[:, None]  # adding 0 is exact
    total, extent = sizes @ layer.weight_sizes, sizes.sum(axis=1)[:, None]
    constant, relative, absolute = rounding_rates(network, layer, terms)
    size = total + layer.rounding.bias_size
    largest = np.maximum(size, layer.rounding.peak * np.maximum(extent, 1)) * (1 + relative)
    return _unless_overflow(network, largest, constant + relative * total + absolute * extent)


def rounding_rates(network: Network, layer: Layer, terms: Any) -> tuple[Array, Any, float]:
    """Return the coefficients of a linear bound on the rounding error of a layer's sums.

    Args:
        network: the layers that were read from the model.
        layer: one of its layers.
        terms: how many of the layer's sources are not 0.

    Returns:
        (constant, relative, absolute). A sum's error is at most the constant, plus `relative` times
        the magnitudes of its weighted terms, plus `absolute` times those of its sources.
    """
    # The 4 further steps round the input, the weight, their product and the bias.
    relative = np.expm1((terms + layer.rounding.steps + 4) * network.precision)
    # A library may take a weight, a signal or a product below its smallest float as 0.
    smallest = 2.0**-24 if network.precision > 2.0**-16 else 2.0**-126
    underflow = smallest * (terms + 1 + layer.weight_sizes.sum(axis=0))
    return relative * layer.rounding.bias_size + underflow, relative, smallest


def with_short_operands(network: Network, operand_precision: float) -> Network:
    """Widen the rounding allowance for a device that multiplies in fewer bits, such as TF32.

    Args:
        network: the layers that were read from the model.
        operand_precision: the relative error of a shortened operand, or 0 if they stay whole.

    Returns:
        The same network, with that error counted among the rounding steps of each sum.
    """
    if not operand_precision or network.precision != 2.0**-24:
        return network

    def widened(layer: Layer) -> Layer:
        # Such devices may also truncate as they add, which doubles the error of each addition.
        extra = round(2 * operand_precision / network.precision) + len(layer.sources)
        return replace(layer, folded=replace(layer.rounding, steps=layer.rounding.steps + extra))

    return replace(network, layers=tuple(map(widened, network.layers)))


def steepness(layer: Layer) -> Array | float:
    """Return an upper bound on the slope of the layer's activation."""
    factor = 1 if layer.parameter is None else np.maximum(1, np.abs(layer.parameter))
    return ACTIVATIONS[layer.activation].steepness * factor


def error_coefficients(network: Network, layer: Layer) -> tuple[Any, float, float]:
    """Return the coefficients (a, b, c) of a bound on the rounding error of an activation.

    At the input z, the error of the model's library is at most a + b * abs(z) + c * abs(result).
    `a` has a number for each unit if the layer's parameter has. For a layer normalisation, multiply
    the bound by 1 + (mean / norm)^2.
    """
    if layer.activation == "threshold":
        return 0.0, 0.0, 0.0
    if layer.activation == "layer_norm":
        # E[x^2] - E[x]^2 takes about 3n roundings of numbers up to E[x^2], and the mean takes n.
        rate = 4 * (len(layer.bias) - NORM_EXTRAS + 8) * network.precision
        return rate, 0.0, rate
    constant, by_sum, by_result = ACTIVATIONS[layer.activation].error
    if layer.activation == "softmax":  # it divides by a sum over all its units
        by_result += 2 * len(layer.bias)
    precision = network.precision
    scale = np.maximum(1, steepness(layer))  # an ELU multiplies a rounded value by its alpha
    return precision * constant * scale, precision * by_sum, precision * by_result


@np.errstate(over="ignore", invalid="ignore")
def activation_error(network: Network, layer: Layer, sum_sizes: Array, sizes: Array) -> Array:
    """Bound the rounding error of the layer's activation in the model's library, for each unit.

    `sum_sizes` and `sizes` bound the magnitudes of the activation's inputs and of its results.
    """
    constant, by_sum, by_result = error_coefficients(network, layer)
    error = constant + by_sum * sum_sizes + by_result * sizes
    if layer.activation == "layer_norm":
        factor = 1 + np.square(sizes[..., -NORM_EXTRAS, None])
        error = np.where(by_result * factor < LARGEST_VARIANCE_ERROR, error * factor, np.inf)
        return _unless_squares_overflow(network, sum_sizes, error)
    return _unless_overflow(network, np.maximum(sum_sizes, sizes), error)


def sum_drift(network: Network, layer: Layer, sizes: Array, error: Array) -> Array:
    """Bound how far a layer's weighted sums in the model's library are from those we compute.

    `sizes` are the magnitudes of the network's inputs and units as we compute them, and `error`
    bounds how far the library's values of those are from ours.
    """
    inherited = error[:, layer.sources] @ layer.weight_sizes
    return sum_rounding(network, layer, sizes + error) + inherited


def activation_drift(
    network: Network, layer: Layer, drift: Array, sum_sizes: Array, sizes: Array
) -> Array:
    """Bound how far a layer's outputs in the model's library are from those that we compute.

    `drift` bounds the same difference for the layer's weighted sums. `sum_sizes` and `sizes` are
    the magnitudes of the sums and outputs that we compute.
    """
    if layer.activation == "softmax":  # each of its units depends on all its sums
        drift = drift.max(axis=1, keepdims=True)
    if layer.activation == "layer_norm":
        # The norm moves by at most the root mean square of the drift: by this share of itself.
        relative = drift * sizes[:, -1:]
        share = np.sqrt(np.square(relative[:, :-NORM_EXTRAS]).mean(axis=1, keepdims=True))
        inherited = np.where(
            share < 0.5, (relative + sizes * share) / (1 - share.clip(0, 0.5)), np.inf
        )
    else:
        inherited = steepness(layer) * drift
    own = activation_error(network, layer, sum_sizes + drift, sizes + inherited)
    return inherited + own + _tie_margin(network, layer)


@np.errstate(over="ignore", invalid="ignore")
def output_rounding(network: Network, signals: Array) -> Array:
    """Bound how far the outputs of the model's library are from those of its copied `network`.

    `signals` has the values of all inputs and units, for each row. The bound is infinite where the
    library may overflow. Without threshold units, a row of upper bounds on those values' magnitudes
    gives a bound for all rows below it.
    """
    sizes, error = abs(signals), np.zeros_like(signals)
    for layer, units in network.spans():
        drift = sum_drift(network, layer, sizes, error)
        if layer.activation == "threshold":
            close = abs(signals[:, layer.sources] @ layer.weights + layer.bias) <= drift
            jump = close * (network.unit_values[1] - network.unit_values[0])
            error[:, units] = _unless_overflow(network, drift, jump)
        else:
            sum_sizes = sizes[:, layer.sources] @ layer.weight_sizes + layer.rounding.bias_size
            error[:, units] = activation_drift(network, layer, drift, sum_sizes, sizes[:, units])
    is_safe = np.isfinite(error).all(axis=1, keepdims=True)
    return np.where(is_safe, error[:, network.output_signals], np.inf)
