"""Single raw values: gaps, categories that nobody has seen, and dates."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyrulex.errors import InputError

Array = NDArray[Any]
Time = Literal["date", "datetime"]

_EPOCH = datetime(1970, 1, 1)
_UNIT = {"date": timedelta(days=1), "datetime": timedelta(seconds=1)}


class Special(Enum):
    """Placeholders among a category's values: any unlisted value, and a missing value."""

    OTHER = "<other>"  # any category that the feature does not list
    MISSING = "<missing>"

    def __str__(self) -> str:
        return self.value

    __repr__ = __str__


OTHER, MISSING = Special.OTHER, Special.MISSING

# Each kind of gap, by the name under which a category lists it if the model tells the kinds apart.
GAP_KINDS = NAN, NONE, NA, EMPTY = "<NaN>", "<None>", "<NA>", ""
CELL_TYPES = {"text": str, "bool": bool, "int": int, "float": float}


def plain(value: Any) -> Any:
    """Convert a NumPy scalar to the equal Python value. Other values are returned as they are."""
    if isinstance(value, np.datetime64):  # whose item() may be a count of nanoseconds
        value = value.astype("datetime64[us]")
    return value.item() if isinstance(value, np.generic) else value


def as_category(value: Any) -> Any:
    """Normalise a raw value for use as a category: text and numbers stay, others become text."""
    value = plain(value)
    return value if isinstance(value, str | int | float | Special) else str(value)


def is_gap(value: Any) -> bool:
    """Tell whether a raw value is missing: NaN, None, pandas.NA or empty text, for example.

    The texts "NA", "None" and "?" are values like any other.
    """
    if isinstance(value, str):
        return not value
    return value is None or value is MISSING or str(value) in ("nan", "<NA>", "NaT")


def gap_kind(gap: Any) -> str:
    """Name how a missing value is spelt: "<NaN>", "<None>", "<NA>", or "" for empty text."""
    if isinstance(gap, str):
        return EMPTY
    return NONE if gap is None else NA if str(gap) == NA else NAN


def gap_cell(kind: str) -> Any:
    """Return the missing value that `kind` names: NaN for "<NaN>", None for "<None>", and so on."""
    if kind == NA:
        import pandas

        return pandas.NA
    return {NAN: np.nan, NONE: None, EMPTY: ""}[kind]


def cell_type(cell: Any) -> str | None:
    """Return the name of a value's type ("text", "bool", "int" or "float"), or None for others."""
    cell = plain(cell)
    return next((name for name, own in CELL_TYPES.items() if isinstance(cell, own)), None)


def gaps(column: Array) -> Array:
    """Return a boolean mask of the missing cells in a column."""
    if column.dtype.kind in "fmM":
        return np.isnan(column)
    if column.dtype.kind in "biu":
        return np.zeros(len(column), bool)
    return np.fromiter(map(is_gap, column.tolist()), bool, len(column))


def unseen_value(known: Collection[Any]) -> Any:
    """Make up a number or text that is not in `known`, to test a model on an unknown category."""
    numbers = [value for value in known if isinstance(value, int | float)]
    if numbers and len(numbers) == len(known):
        return int(max(numbers)) + 1
    text = str(OTHER)
    while text in known:
        text += "'"
    return text


def as_number(value: Any) -> float:
    """Convert a value or its text to a float, or to NaN if it is not a number."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return np.nan


def time_code(value: Any, time: Time) -> float:
    """Convert a date, a datetime or its ISO text to a number, or to NaN if it is neither.

    The number counts days since 1970 UTC if `time` is "date", and seconds if it is "datetime".
    """
    value = plain(value)
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if not isinstance(value, date) or is_gap(value):
        return np.nan
    moment = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
    return (moment - _EPOCH.replace(tzinfo=moment.tzinfo and UTC)) / _UNIT[time]


def time_codes(column: Array, time: Time) -> Array:
    """Convert a datetime64 column to days ("date") or seconds ("datetime") since 1970."""
    return (column - np.datetime64(_EPOCH, "s")) / np.timedelta64(_UNIT[time])


def time_value(code: float, time: Time) -> date:
    """Convert days ("date") or seconds ("datetime") since 1970 to a date or a datetime."""
    try:
        moment = _EPOCH + code * _UNIT[time]
    except OverflowError:
        if code == time_code(datetime.max, time):  # databases' "never", which rounds up as a float
            return datetime.max
        raise InputError("a date must lie in the years 1 to 9999, in UTC") from None
    return moment.date() if time == "date" and not code % 1 else moment


def time_column(codes: Array, time: Time) -> Array:
    """Convert days ("date") or seconds ("datetime") since 1970 to a datetime64 column."""
    microseconds = np.round(codes * (_UNIT[time] / timedelta(microseconds=1)))
    return np.datetime64(_EPOCH, "us") + microseconds.astype("timedelta64[us]")


def label_array(values: Sequence[Any]) -> Array:
    """Put values in an array, without turning numbers into text or the reverse."""
    uniform = len({type(value) for value in values}) == 1 and not isinstance(values[0], str)
    return np.array(values, dtype=None if uniform else object)


def differs(codes: Array, others: Array) -> Array:
    """Return a mask of where two arrays of encoded values differ. Two gaps (NaN) count as equal."""
    return (codes != others) & ~(np.isnan(codes) & np.isnan(others))
