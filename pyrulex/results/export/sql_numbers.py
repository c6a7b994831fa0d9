"""Doubles written so that SQLite, DuckDB and PostgreSQL all read the same bits."""

import math
from decimal import Decimal
from fractions import Fraction

_WIDEST_SHIFT = 62  # 2**62 is still an integer in every database


def as_double(expression: str) -> str:
    """Cast a SQL expression to a double."""
    return f"CAST({expression} AS DOUBLE PRECISION)"


def double(value: float) -> str:
    """Write a double in SQL: as a decimal if that reads back exactly, else by powers of two."""
    if _reads_exactly(value):
        return repr(value)
    fraction, exponent = math.frexp(value)
    mantissa = int(math.ldexp(fraction, 53))
    zeros = (mantissa & -mantissa).bit_length() - 1
    shift = exponent - 53 + zeros
    whole, rest = divmod(abs(shift), _WIDEST_SHIFT)
    parts = [as_double(str(mantissa >> zeros)), *[str(2**_WIDEST_SHIFT)] * whole, str(2**rest)]
    return f"({(' / ' if shift < 0 else ' * ').join(parts)} /* {value!r} */)"


def _reads_exactly(value: float) -> bool:
    """Return whether every database parses the shortest decimal of `value` to the same double.

    SQLite and DuckDB scale a decimal's digits by a power of ten, and may round twice. That is
    harmless if both are doubles, or if the value is so small that it has few bits, unless the
    decimal lies nearly halfway between two doubles.
    """
    text = repr(value)
    _, digits, exponent = Decimal(text).as_tuple()
    short = len(digits) <= 15 and (abs(int(exponent)) <= 22 or abs(value) < 1e-315)
    gap = Fraction(math.ulp(math.nextafter(value, 0)))
    return short and abs(Fraction(text) - Fraction(value)) < gap * Fraction(49, 100)


def least_factor(weight: float) -> float:
    """Return the least positive double whose product with `weight` does not underflow to 0."""
    limit = Fraction(math.ulp(0.0)) / 2 / abs(Fraction(weight))
    nearest = float(limit)
    return nearest if nearest > limit else math.nextafter(nearest, math.inf)
