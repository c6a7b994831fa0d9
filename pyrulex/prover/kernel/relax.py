"""Each activation on one number, and two lines that enclose it on an interval."""

import math

from pyrulex.data.values import Array
from pyrulex.prover.kernel.arrays import inner
from pyrulex.prover.kernel.epsilons import (
    FEW_FLOATS,
    SHORTEST_CHORD,
    TINY,
    UNBOUNDED,
)

KINDS = (
    *("linear", "relu", "leaky_relu", "relu6", "elu", "selu", "gelu", "silu"),
    *("softplus", "softsign", "tanh", "sigmoid", "threshold", "softmax"),
)
LINEAR, RELU, LEAKY, RELU6, ELU, SELU, GELU, SILU = range(8)
SOFTPLUS, SOFTSIGN, TANH, SIGMOID, THRESHOLD, SOFTMAX = range(8, 14)
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


@inner()
def value(kind: int, parameter: float, z: float) -> float:
    """A threshold unit gives 0 or 1 here; the layers after it are scaled to match."""
    if kind <= LEAKY:
        return z if z > 0 or kind == LINEAR else parameter * z
    if kind == RELU6:
        return min(max(z, 0.0), 6.0)
    if kind == ELU:
        return z if z > 0 else parameter * math.expm1(z)
    if kind == SELU:
        return _SELU_SCALE * (z if z > 0 else _SELU_ALPHA * math.expm1(z))
    if kind == GELU:
        return 0.5 * z * (1 + math.erf(z / math.sqrt(2)))
    if kind == SOFTPLUS:
        return max(z, 0.0) + math.log1p(math.exp(-abs(z)))
    if kind == SOFTSIGN:
        return z / (1 + abs(z))
    if kind == THRESHOLD:
        return 1.0 if z >= 0 else 0.0
    if kind == TANH:
        return 1 - 2 / (1 + math.exp(2 * z))
    return (z if kind == SILU else 1.0) / (1 + math.exp(-z))


@inner()
def slope(kind: int, parameter: float, z: float) -> float:
    """The derivative, where there is one."""
    if kind <= LEAKY:
        return 1.0 if z > 0 or kind == LINEAR else parameter
    if kind == RELU6:
        return 1.0 if 0 < z < 6 else 0.0
    if kind == ELU:
        return 1.0 if z > 0 else parameter * math.exp(z)
    if kind == SELU:
        return _SELU_SCALE * (1.0 if z > 0 else _SELU_ALPHA * math.exp(z))
    if kind == GELU:
        return 0.5 * (1 + math.erf(z / math.sqrt(2))) + z * math.exp(-z * z / 2) / math.sqrt(
            2 * math.pi
        )
    if kind == SOFTSIGN:
        return 1 / (1 + abs(z)) ** 2
    s = 1 / (1 + math.exp(-2 * z if kind == TANH else -z))
    if kind == SOFTPLUS:
        return s
    return s + z * s * (1 - s) if kind == SILU else s * (1 - s) * (4 if kind == TANH else 1)


@inner()
def _piece(kind: int, k: int, low: float, high: float) -> tuple[float, float]:
    """The kth of three intervals, cut to [low, high], on each of which the slope is monotone."""
    bend = math.sqrt(2) if kind == GELU else 2.3993572805154675 if kind == SILU else 0.0
    left, right = -bend, 6.0 if kind == RELU6 else bend
    start = low if k == 0 else max(low, left if k == 1 else right)
    return start, high if k == 2 else min(high, left if k == 0 else right)


@inner()
def _just_inside(start: float, end: float) -> tuple[float, float]:
    """Where to take an interval's slopes, since it may end on a kink."""
    return start + TINY + FEW_FLOATS * abs(start), end - TINY - FEW_FLOATS * abs(end)


@inner()
def slope_range(kind: int, parameter: float, low: float, high: float) -> tuple[float, float]:
    """Bounds on the slope of any chord within [low, high]. A jump is steeper than any number."""
    if kind == RELU:
        return 1.0 if low >= 0 and high > 0 else 0.0, 1.0 if high > 0 else 0.0
    if kind >= THRESHOLD:
        flat = kind == THRESHOLD and (low > 0 or high < 0)
        return (0.0, 0.0) if flat else (-UNBOUNDED, UNBOUNDED)
    least = most = slope(kind, parameter, (low + high) / 2)
    for k in range(3):
        start, end = _piece(kind, k, low, high)
        if start < end:
            for z in _just_inside(start, end):
                least, most = (
                    min(least, slope(kind, parameter, z)),
                    max(most, slope(kind, parameter, z)),
                )
    return least, most


@inner()
def is_kinked(kind: int, parameter: float, low: float, high: float) -> bool:
    """Whether it is a convex kink on the interval, so that any slope between its two is a bound."""
    return RELU <= kind <= LEAKY and low < 0 < high and parameter < 1


@inner()
def enclose(kind: int, parameter: float, low: float, high: float, lines: Array, k: int) -> None:
    """Set unit k's lines below and above the activation on [low, high]."""
    if is_kinked(kind, parameter, low, high):
        chord = (high - parameter * low) / (high - low)
        lines[0, k], lines[1, k] = 1.0 if high > -low else parameter, 0.0
        lines[2, k], lines[3, k] = chord, high - chord * high
        return
    chord = least = most = 0.0
    if kind == THRESHOLD:
        least, most = 1.0 if low > 0 else 0.0, 1.0 if high >= 0 else 0.0
    elif kind == LINEAR or (kind <= LEAKY and not low < 0 < high):
        chord = 1.0 if low >= 0 or kind == LINEAR else parameter
    else:
        bottom, top = value(kind, parameter, low), value(kind, parameter, high)
        wide = high - low > SHORTEST_CHORD
        chord = (top - bottom) / (high - low) if wide else slope(kind, parameter, low)
        least, most = _deviation(kind, parameter, low, high, chord)
    lines[0, k], lines[1, k], lines[2, k], lines[3, k] = chord, least, chord, most


@inner()
def _deviation(kind: int, p: float, low: float, high: float, chord: float) -> tuple[float, float]:
    """Bounds on activation(z) - chord * z. On each piece it turns at most once."""
    least = most = value(kind, p, low) - chord * low
    for k in range(3):
        start, end = _piece(kind, k, low, high)
        if start >= end:
            continue
        at_end = value(kind, p, end) - chord * end
        least, most = min(least, at_end), max(most, at_end)
        start, end = _just_inside(start, end)
        rising = slope(kind, p, start) > chord
        if rising != (slope(kind, p, end) > chord):
            middle = tilt = 0.0
            for _ in range(10):
                middle = (start + end) / 2
                tilt = slope(kind, p, middle) - chord
                start, end = (middle, end) if (tilt > 0) == rising else (start, middle)
            # The turn lies within end - start of middle, and the slope flattens towards it.
            turn, reach = value(kind, p, middle) - chord * middle, abs(tilt * (end - start))
            least, most = min(least, turn - reach), max(most, turn + reach)
    return least, most


@inner()
def enclose_softmax(low: Array, high: Array, start: int, end: int, lines: Array) -> None:
    """A softmax inside a network gets flat lines: each unit's least and greatest share."""
    for k in range(start, end):
        worst = best = 1.0
        for j in range(start, end):
            if j != k:
                worst += math.exp(high[j] - low[k])
                best += math.exp(low[j] - high[k])
        lines[0, k], lines[1, k], lines[2, k], lines[3, k] = 0.0, 1 / worst, 0.0, 1 / best
