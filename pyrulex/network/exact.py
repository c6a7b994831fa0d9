"""Threshold units in exact arithmetic, where a float is the shortest decimal that prints it."""

from fractions import Fraction
from math import lcm

import numpy as np

from pyrulex.data.values import Array


def _fraction(number: float) -> Fraction:
    return Fraction(repr(number))


def reaches_zero(x: Array, weights: Array, bias: Array) -> Array:
    """Where x @ weights + bias >= 0. Floats decide, except within their rounding of a tie."""
    with np.errstate(all="ignore"):
        total = x @ weights + bias
        rounding = (np.abs(x) @ np.abs(weights) + np.abs(bias)) * (len(weights) + 3) * 2.0**-52
    active = total >= 0
    close = ~(np.abs(total) > rounding + 1e-300)
    for unit in np.flatnonzero(close.any(axis=0)):
        rows = close[:, unit]
        exact = [_fraction(w) for w in [*weights[:, unit].tolist(), float(bias[unit])]]
        scale = lcm(*(w.denominator for w in exact))
        *integers, offset = [int(w * scale) for w in exact]
        tied = x[rows]
        if (tied % 1 == 0).all() and _fits(tied, integers, offset):
            active[rows, unit] = tied.astype(np.int64) @ np.array(integers, np.int64) >= -offset
        else:
            fractions = np.frompyfunc(_fraction, 1, 1)(tied.astype(object))
            active[rows, unit] = fractions @ np.array(integers, object) >= -offset
    return active


def _fits(x: Array, integers: list[int], offset: int) -> bool:
    return int(np.abs(x).max(initial=1)) * sum(map(abs, integers)) + abs(offset) < 2**62
