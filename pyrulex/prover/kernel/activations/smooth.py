"""Activations whose slope is monotone on each of three intervals: the S-shaped ones, ELU, GELU,
ReLU6 and their like. Both lines have the slope of the chord."""

import math

import numpy as np

from pyrulex.prover.kernel.activations.kinds import (
    ELU,
    GELU,
    GELU_TANH,
    MISH,
    RELU6,
    SELU,
    SILU,
    SOFTPLUS,
    SOFTSIGN,
    TANH,
)
from pyrulex.prover.kernel.compiling import inner
from pyrulex.prover.kernel.epsilons import FEW_FLOATS, SHORTEST_CHORD, TINY
from pyrulex.prover.kernel.workspace import Lines

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
# GELU's approximation is z * sigmoid(_LINEAR * z + _CUBIC * z^3).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


@inner
def _softplus(z: float) -> float:
    return max(z, 0.0) + math.log1p(math.exp(-abs(z)))


@inner
def value(kind: int, parameter: float, z: float) -> float:
    if kind == RELU6:
        return min(max(z, 0.0), 6.0)
    if kind == ELU:
        return z if z > 0 else parameter * math.expm1(z)
    if kind == SELU:
        return _SELU_SCALE * (z if z > 0 else _SELU_ALPHA * math.expm1(z))
    if kind == GELU:
        return 0.5 * z * (1 + math.erf(z / math.sqrt(2)))
    if kind == GELU_TANH:
        return z / (1 + np.exp(-z * (_LINEAR + _CUBIC * z * z)))
    if kind == SOFTPLUS:
        return _softplus(z)
    if kind == MISH:
        return z * math.tanh(_softplus(z))
    if kind == SOFTSIGN:
        return z / (1 + abs(z))
    if kind == TANH:
        return 1 - 2 / (1 + np.exp(2 * z))
    return (z if kind == SILU else 1.0) / (1 + np.exp(-z))


@inner
def slope(kind: int, parameter: float, z: float) -> float:
    """Return the derivative of the activation `kind` at `z`, or a one-sided one at a kink."""
    if kind == RELU6:
        return 1.0 if 0 < z < 6 else 0.0
    if kind == ELU:
        return 1.0 if z > 0 else parameter * math.exp(z)
    if kind == SELU:
        return _SELU_SCALE * (1.0 if z > 0 else _SELU_ALPHA * math.exp(z))
    if kind == GELU:
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return 0.5 * (1 + math.erf(z / math.sqrt(2))) + z * density
    if kind == SOFTSIGN:
        return 1 / (1 + abs(z)) ** 2
    if kind == GELU_TANH:
        z = min(max(z, -30.0), 30.0)  # the slope is constant beyond, and z^3 might overflow
        gate = 1 / (1 + np.exp(-z * (_LINEAR + _CUBIC * z * z)))
        return gate + z * gate * (1 - gate) * (_LINEAR + 3 * _CUBIC * z * z)
    gate = 1 / (1 + np.exp(-2 * z if kind == TANH else -z))
    if kind == SOFTPLUS:
        return gate
    if kind == MISH:
        outer = math.tanh(_softplus(z))
        return outer + z * gate * (1 - outer * outer)
    return (
        gate + z * gate * (1 - gate)
        if kind == SILU
        else gate * (1 - gate) * (4 if kind == TANH else 1)
    )


@inner
def _piece(kind: int, k: int, low: float, high: float) -> tuple[float, float]:
    """Return the part of [low, high] in the kth interval where an activation's slope is monotone.

    Each activation `kind` has three such intervals. If the part is empty, its start exceeds its
    end.
    """
    bend = math.sqrt(2) if kind == GELU else 2.3993572805154675 if kind == SILU else 0.0
    left, right = -bend, 6.0 if kind == RELU6 else bend
    if kind == GELU_TANH:
        left, right = -1.4185040087908283, 1.4185040087908283
    elif kind == MISH:
        left, right = -2.256376396360793, 1.4905711794854284
    start = low if k == 0 else max(low, left if k == 1 else right)
    return start, high if k == 2 else min(high, left if k == 0 else right)


@inner
def _just_inside(start: float, end: float) -> tuple[float, float]:
    """Move both ends of an interval slightly inward, so that no slope is taken right on a kink."""
    return start + TINY + FEW_FLOATS * abs(start), end - TINY - FEW_FLOATS * abs(end)


@inner
def slope_range(kind: int, parameter: float, low: float, high: float) -> tuple[float, float]:
    least = most = slope(kind, parameter, (low + high) / 2)
    for k in range(3):
        start, end = _piece(kind, k, low, high)
        if start < end:
            for z in _just_inside(start, end):
                own = slope(kind, parameter, z)
                least, most = min(least, own), max(most, own)
    return least, most


@inner
def enclose(kind: int, parameter: float, low: float, high: float, lines: Lines, k: int) -> None:
    chord = slope(kind, parameter, low)
    if high - low > SHORTEST_CHORD:
        chord = (value(kind, parameter, high) - value(kind, parameter, low)) / (high - low)
    lines.lower_slope[k] = lines.upper_slope[k] = chord
    lines.lower_offset[k], lines.upper_offset[k] = _deviation(kind, parameter, low, high, chord)
    lines.least[k], lines.most[k] = _deviation(kind, parameter, low, high, 0.0)


@inner
def _deviation(kind: int, p: float, low: float, high: float, chord: float) -> tuple[float, float]:
    """Return (lower, upper) bounds on activation(z) - `chord` * z for z in [low, high].

    `kind` and its parameter `p` select the activation. The bounds are the offsets of two lines with
    the slope `chord` that enclose it.
    """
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
            # The extremum lies within end - start of middle, and the slope flattens towards it.
            near, reach = value(kind, p, middle) - chord * middle, abs(tilt * (end - start))
            least, most = min(least, near - reach), max(most, near + reach)
    return least, most
