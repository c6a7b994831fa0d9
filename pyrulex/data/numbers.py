"""Choosing numbers with few digits, for thresholds, cut points, examples and printed ranges.

A rule prints its numbers unrounded, so that what is read is what is computed. Wherever we are free
to choose a number, we therefore choose a short one.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise, product
from sys import float_info

import numpy as np

from pyrulex.data.values import Array, Time, as_number

_DAY = 86_400  # seconds
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # Python's first and last dates, in days from 1970


def magnitude(number: float) -> int:
    """Return the power of ten of a number's leading digit: 2 for 345, -2 for 0.03, and 0 for 0."""
    return math.floor(math.log10(abs(number))) if number else 0


def significant(values: Iterable[float], digits: int) -> Array:
    """Round each of the `values` to so many significant `digits`, and return them as an array."""
    return np.array([float(f"{value:.{digits}g}") for value in values])


def next_decimal(number: float, places: int, direction: int) -> float:
    """Return the nearest number with so many decimal `places` that lies strictly beyond `number`.

    `direction` is 1 to look above the number, and -1 to look below it.
    """
    nearest = round(number, places)
    if direction * nearest > direction * number:
        return nearest
    return round(nearest + direction * 10.0**-places, places)


@lru_cache(1024)
def shorter_neighbours(number: float) -> tuple[float, ...]:
    """List the roundings of `number`, up and down, that have fewer digits. The shortest come first.

    For 3.14 they are 3, 4, 3.1 and 3.2. Zero and NaN have none.
    """
    if not number or math.isnan(number):
        return ()
    found = []
    for places in range(-magnitude(number), 9 - magnitude(number)):
        if (nearest := round(number, places)) == number:
            break
        found += [nearest, next_decimal(number, places, 1 if nearest < number else -1)]
    return tuple(found)


def short_member(above: float, up_to: float, whole: bool) -> float:
    """Choose a short number in the interval (above, up_to], near the end that is closer to zero.

    The ends may be infinite. With `whole`, the result is an integer.
    """
    end = 0 if above < 0 <= up_to else up_to if up_to < 0 else above
    for digits, up in product(range(18), (0, 1)):
        step = Fraction(10) ** (magnitude(end) - digits)
        number = as_number((Fraction(end) // step + up) * step)
        if above < number <= up_to and not (whole and number % 1):
            return number
    return up_to


def short_between(low: float, high: float, time: Time | None = None) -> float:
    """Choose a threshold t with few digits and low <= t < high, to separate those two values.

    It keeps away from both ends, unless they are consecutive integers. With `time`, the values are
    days ("date") or seconds ("datetime") since 1970, and t is a whole day if possible, or else a
    whole hour, and so on.
    """
    low, high = float(low), float(high)
    if time:
        for unit in (1,) if time == "date" else (_DAY, 3600, 60, 1, 1e-3):
            middle = (low + high) / 2 / unit
            for rounded in (math.floor(middle) * unit, math.ceil(middle) * unit):
                if low <= rounded < high:
                    return float(rounded)
        return low
    gap = high - low
    if (gap == 1 and low.is_integer()) or not math.isfinite(gap):
        return low
    for places in range(-math.ceil(math.log10(max(abs(low), abs(high)))), 330):
        rounded = round(low + gap / 2, places) + 0.0
        if low + gap / 8 <= rounded <= high - gap / 8 and low <= rounded < high:
            return rounded
    return low


def cut_points(values: Array, whole: bool = False, time: Time | None = None) -> Array:
    """Choose a short threshold between each two consecutive values of a column.

    Args:
        values: The values to separate, such as quantiles, in any order and without NaN.
        whole: Whether the thresholds must be integers.
        time: "date" or "datetime", if the values are days or seconds since 1970.

    Returns:
        The distinct thresholds, in rising order.
    """
    cuts = [short_between(*pair, time) for pair in pairwise(np.unique(values).tolist())]
    return np.unique(np.floor(cuts) if whole else cuts)


def round_outward(low: float, high: float, time: Time | None = None) -> tuple[float, float]:
    """Widen the range from `low` to `high` to round numbers, so that no row's value shows.

    Each end moves by less than a tenth of the width. With `time`, the ends are days ("date") or
    seconds ("datetime") since 1970. They become whole, and stay within Python's range of dates.
    """
    width = Fraction(high) - Fraction(low) or abs(Fraction(high)) or Fraction(1)
    power = math.floor(math.log10(width.numerator) - math.log10(width.denominator))
    step = Fraction(10) ** (power - 1)
    least, most = -float_info.max, float_info.max
    if time:
        unit = _DAY if time == "datetime" else 1
        step, least, most = max(step, Fraction(1)), _FIRST_DAY * unit, (_LAST_DAY + 1) * unit - 1
    # A float such as 0.3 lies just beside its decimal, which must not move it by a whole step.
    first = math.floor(Fraction(repr(low)) / step) * step
    last = math.ceil(Fraction(repr(high)) / step) * step
    return float(max(first, Fraction(least))), float(min(last, Fraction(most)))
