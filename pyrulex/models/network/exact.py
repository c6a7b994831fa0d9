"""Threshold units in exact arithmetic, where a float is the shortest decimal that prints it."""

from decimal import Decimal
from fractions import Fraction
from math import lcm

import numpy as np

from pyrulex.data.values import Array


def _fraction(number: float) -> Fraction:
    return Fraction(repr(number))


def whole_numbers(numbers: list[float]) -> list[int]:
    """Scale numbers to integers by their common denominator, reading each as its decimal."""
    ratios = {x: Decimal(repr(x)).as_integer_ratio() for x in set(numbers)}
    scale = lcm(*{below for _, below in ratios.values()})
    whole = {x: above * (scale // below) for x, (above, below) in ratios.items()}
    return [whole[x] for x in numbers]


def reaches_zero(x: Array, weights: Array, bias: Array) -> Array:
    """Return exactly where x @ weights + bias >= 0. Near ties are recomputed in integers."""
    with np.errstate(all="ignore"):
        total = x @ weights + bias
        size = np.abs(x) @ np.abs(weights) + np.abs(bias)
    active = total >= 0
    close = ~(np.abs(total) > size * ((len(weights) + 3) * 2.0**-52) + 1e-300)
    if not close.any():
        return active
    whole_rows = np.asarray(_is_whole(x).all(axis=1))
    whole_units = _is_whole(weights).all(axis=0) & _is_whole(bias)
    close &= ~(whole_rows[:, None] & whole_units & (size < 2.0**52))  # where nothing was rounded
    for unit in np.flatnonzero(close.any(axis=0)):
        rows = close[:, unit]
        *integers, offset = whole_numbers([*weights[:, unit].tolist(), float(bias[unit])])
        tied = x[rows]
        if whole_rows[rows].all() and (largest := int(abs(tied).max(initial=1))) < 2**53:
            fits = largest * sum(map(abs, integers)) + abs(offset) < 2**62
            tied, kind = tied.astype(np.int64), np.int64 if fits else object
        else:
            tied, kind = np.frompyfunc(_fraction, 1, 1)(tied.astype(object)), object
        active[rows, unit] = tied @ np.array(integers, kind) >= -offset
    return active


def _is_whole(numbers: Array) -> Array:
    return (np.rint(numbers) == numbers) & np.isfinite(numbers)
