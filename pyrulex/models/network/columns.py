"""Preprocessing, one column at a time: each input of a network is a function of one raw feature."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from pyrulex.data.values import Array, gaps, is_gap
from pyrulex.errors import InputError

Function = Callable[[Array], Array]
DOUBLE = np.dtype(float)


# A domain is where a function begins, and whether the function is finite there.
Domain = tuple[float, bool]
POSITIVE: Domain = (0, False)
_DOMAINS: dict[Any, Domain] = {
    **dict.fromkeys((np.log, np.log2, np.log10), POSITIVE),
    np.log1p: (-1, False),
    np.sqrt: (0, True),
}


class Unsupported(InputError):
    """The model has a part that a Network cannot hold. It can still serve as a black box."""


def unchanged(values: Array) -> Array:
    """Return the values as they are: the identity function, for a feature with no preprocessing."""
    return values


class Break(NamedTuple):
    """A monotone step function of a raw number, at whose steps a column may jump.

    If we cannot compute it to the last float, the library's own lies between the two `bounds`.
    """

    level: Function
    bounds: tuple[Function, ...] = ()


@dataclass(frozen=True, eq=False)
class Column:
    """One input of a network, as a `function` of the raw feature at position `raw`.

    It gives NaN for a value that the library rejects. On a discrete feature it is simply tabulated.
    On numbers, its `shape` is what lets it be bounded:

    - "curve": slope * curve(x) + shift, where `curve` is monotone. `shift_size` is the sum of the
      sizes of all shifts, which their rounding grows with.
    - "steps": it is constant between the changes of its `breaks`.
    - "unknown": nothing is known.

    A curve's `trend` is its `function` without the imputers, and with each step's input clamped to
    that step's domain. So the trend is monotone on all numbers, and so is `curve`, which is the
    trend before its last linear steps. Between the changes of its `breaks`, the function equals the
    trend, or else both are constant. Without `has_jumps`, the function is then not finite.

    Attributes:
        dtype: the type in which the library holds the column.
        rounding: the sum of the relative rounding errors of its steps in floats below double.
        error: how far the library's curve may be from ours, relative to its size.
        finite: earlier stages of `function`, at which the library rejects an infinite value.
        is_raw: whether it still is the raw value, but for gaps, which may have become `filled`.
        categories: the raw values that an encoder knows.
    """

    raw: int
    function: Function = unchanged
    shape: Literal["curve", "steps", "unknown"] = "curve"
    trend: Function = unchanged
    curve: Function = unchanged
    slope: float = 1
    shift: float = 0
    shift_size: float = 0
    breaks: tuple[Break, ...] = ()
    has_jumps: bool = False
    dtype: np.dtype[Any] = DOUBLE
    rounding: float = 0
    error: float = 0
    finite: tuple[Function, ...] = ()
    is_raw: bool = True
    filled: Any = None
    categories: tuple[Any, ...] | None = None

    @property
    def has_bands(self) -> bool:
        """Whether rounding leaves the exact position of some of the column's bin edges unknown."""
        return any(own.bounds for own in self.breaks)

    def then(self, step: Function, **changes: Any) -> Column:
        """Return this preprocessing column followed by the function `step`.

        `changes` gives new values for the Column's other fields.
        """
        return replace(self, function=_chain(self.function, step), **{"is_raw": False, **changes})

    def cast(self, dtype: Any) -> Column:
        """Return this preprocessing column followed by a cast to `dtype`.

        Only a cast to a float type changes its values.
        """
        dtype = np.dtype(dtype)
        if dtype == self.dtype or dtype.kind != "f":
            return replace(self, dtype=dtype)

        def step(values: Array) -> Array:
            if dtype == DOUBLE and values.dtype.kind != "f":
                return values
            return as_numbers(values).astype(dtype)

        changes = {"dtype": dtype, "rounding": self.rounding + _rounding_in(dtype)}
        return self.then(step, trend=_chain(self.trend, step), is_raw=self.is_raw, **changes)

    def linear(self, step: Function, slope: float, shift: float) -> Column:
        """Return this preprocessing column followed by the map `slope * value + shift`.

        `step` computes that map exactly as the model's library does, with the same rounding.
        """
        return self.then(
            _chain(as_numbers, step),
            trend=_chain(self.trend, step),
            slope=self.slope * slope,
            shift=self.shift * slope + shift,
            shift_size=self.shift_size * abs(slope) + abs(shift),
            rounding=self.rounding + _rounding_in(self.dtype),
        )

    def monotone(self, step: Function, domain: Domain | None = None, error: float = 0) -> Column:
        """Return this preprocessing column followed by a monotone function `step`, such as log.

        `domain` is (where the step begins to be defined, whether that point is included); NumPy's
        own functions need none. `error` bounds the relative error of the library's version of the
        step.
        """
        if self.error:  # the step could magnify that error without limit
            raise Unsupported("it applies a curve to a number that we know only approximately")
        after = self.then(_chain(as_numbers, step), error=error)
        if self.shape != "curve":
            return after
        trend, breaks = self.trend, self.breaks
        if domain := domain or _DOMAINS.get(step):
            start, is_closed = domain

            def clamped(values: Array) -> Array:
                least = values.dtype.type(start)
                return np.maximum(values, least if is_closed else np.nextafter(least, least + 1))

            inside = Break(_chain(trend, lambda values: 1.0 * (values >= start)))
            breaks += (inside if is_closed else self._around(start),)
            trend = _chain(trend, clamped)
        trend = _chain(trend, step)
        return replace(
            after, trend=trend, curve=trend, slope=1, shift=0, shift_size=0, breaks=breaks
        )

    def arbitrary(self, step: Function) -> Column:
        """Return this preprocessing column followed by an element-wise function `step`.

        The step need not be monotone, so the result can be bounded only on discrete values or bins.
        """
        if self.error:
            raise Unsupported("it looks up a number that we know only approximately")
        return self.then(step, shape="steps" if self.shape == "steps" else "unknown")

    def binned(self, edges: Array) -> Column:
        """Return this preprocessing column followed by binning at `edges`.

        Each value becomes the number of edges at or below it.
        """
        distinct = np.unique(edges).astype(float)
        if (np.diff(distinct) < 4 * self.error * abs(distinct[1:])).any():
            raise Unsupported("two edges of its bins are within rounding of each other")
        return self.stepped(lambda numbers: np.searchsorted(edges, numbers, "right"))

    def stepped(self, level: Function) -> Column:
        """Return this preprocessing column followed by `level`, a monotone step function.

        The values of `level` are whole numbers, such as the indices of bins.
        """

        def step(values: Array) -> Array:
            numbers = as_numbers(values)
            return np.where(np.isnan(numbers), np.nan, level(numbers))

        def moved(sign: int, numbers: Array) -> Array:
            values = self.trend(numbers).astype(float)
            return step(values * (1 + sign * self.error * np.sign(values)))

        if self.shape != "curve":
            return replace(self.arbitrary(step), dtype=DOUBLE)
        after = self.then(step, error=0, dtype=DOUBLE)
        bounds = (partial(moved, -1), partial(moved, 1)) if self.error else ()
        breaks = (*self.breaks, Break(_chain(self.trend, step), bounds))
        return replace(after, shape="steps", breaks=breaks, has_jumps=True)

    def looked_up(self, table: Mapping[Any, float], default: float, gap: float) -> Column:
        """Return the column with each value replaced by its number in `table`.

        A value that the table lacks becomes `default`, or `gap` if it is a missing value. The table
        may list spellings of a missing value, such as None and "", to give them numbers of their
        own.
        """

        def step(values: Array) -> Array:
            cells = values.tolist()
            found = {c: table.get(c, gap if is_gap(c) else default) for c in set(cells)}
            return np.array([found.get(cell, gap) for cell in cells], float)

        listed = tuple(value for value in table if not is_gap(value)) if self.is_raw else None
        return replace(self.arbitrary(step), categories=self.categories or listed, dtype=DOUBLE)

    def coded(self, known: Sequence[Any], table: Any, other: Any, gap: Any) -> list[Column]:
        """Return the columns of an encoder that maps each `known` value to its row of `table`.

        The table may be sparse. An unknown value gets the row `other`, and a missing value that is
        not among the `known` gets the row `gap`. Either may be one number, which fills the row.
        """
        from scipy.sparse import csc_array

        table, count = csc_array(table), len(known)
        numbered = self.looked_up(dict(zip(known, range(count), strict=True)), count, count + 1)
        rest = np.array([np.broadcast_to(row, table.shape[1]) for row in (other, gap)], float)
        places = _remembering(lambda values: numbered.function(values).astype(np.intp))

        def column(k: int, values: Array) -> Array:
            cells, own = np.zeros(count + 2), slice(*table.indptr[k : k + 2])
            cells[table.indices[own]], cells[count:] = table.data[own], rest[:, k]
            return cells[places(values)]

        return [replace(numbered, function=partial(column, k)) for k in range(table.shape[1])]

    def one_hot(self, known: Sequence[Any], other: float = np.nan) -> list[Column]:
        """Return a 0/1 indicator column for each `known` value.

        Any other value gives `other` in all of them, and a missing value gives NaN.
        """
        from scipy.sparse import eye_array

        return self.coded(known, eye_array(len(known)), other, np.nan)

    def imputed(self, value: Any, is_missing: Function = gaps) -> Column:
        """Return this preprocessing column followed by filling its missing entries with `value`.

        `is_missing` marks those entries. A NaN that an earlier step produced, such as the logarithm
        of -1, is treated like any other.
        """

        def step(values: Array) -> Array:
            fits = values.dtype.kind == "f" and not isinstance(value, str)
            filled = values.copy() if fits else values.astype(object)
            filled[is_missing(values)] = value
            return filled

        filled = value if self.is_raw and self.filled is None else self.filled
        return self.then(step, is_raw=self.is_raw, filled=filled, has_jumps=bool(self.breaks))

    def gap_flag(self, is_missing: Function = gaps) -> Column:
        """Return a preprocessing column that indicates, by 1 or 0, where this one is missing.

        `is_missing` marks the missing entries of an array.
        """
        flag = self.then(lambda values: is_missing(values) * 1.0, error=0, dtype=DOUBLE)
        if self.shape == "unknown":
            return flag
        if self.breaks:
            return replace(flag, shape="steps", has_jumps=True)
        return replace(flag, trend=np.zeros_like, curve=unchanged, slope=0, shift=0, shift_size=0)

    def singling_out(self, number: float) -> Column:
        """Return the column with a discontinuity recorded where its value equals `number`.

        This is for a later step that treats that value specially, such as an imputer's -999. A
        column that is not a monotone curve is returned as it is.
        """
        if self.shape != "curve":
            return self
        return replace(self, breaks=(*self.breaks, self._around(number)))

    def _around(self, number: float) -> Break:
        """Make a step function of the raw feature that isolates where this column equals `number`.

        It is 0 where the column is below that number, 1 at it, and 2 above.
        """
        return Break(_chain(self.trend, lambda v: 1.0 * (v >= number) + (v > number)))


def _chain(first: Function, second: Function) -> Function:
    """Compose two functions: `first`, and then `second`."""
    return lambda values: second(first(values))


def _rounding_in(dtype: np.dtype[Any]) -> float:
    """Return the unit roundoff of a float type below double, and 0 for any other type."""
    return float(np.finfo(dtype).eps) / 2 if dtype.kind == "f" and dtype.itemsize < 8 else 0


def frozen(values: Array) -> Array:
    """Return a read-only copy of `values`, so that an encoder's results on it can be cached."""
    copy = values.copy()
    copy.flags.writeable = False
    return copy


def _remembering(function: Function) -> Function:
    """Wrap a function of an array so that it caches its results for the last two arrays.

    Only read-only arrays are cached, and they are recognised by identity.
    """
    kept: list[tuple[Array, Array]] = []

    def remembering(values: Array) -> Array:
        for asked, answer in tuple(kept):
            if asked is values:
                return answer
        answer = function(values)
        if values.flags.owndata and not values.flags.writeable:
            kept[:] = [*kept[-1:], (values, answer)]
        return answer

    return remembering


def as_numbers(values: Array) -> Array:
    """Convert values to floats, with NaN for missing values. Floats keep their own precision."""
    return (
        values if values.dtype.kind == "f" else np.where(gaps(values), np.nan, values).astype(float)
    )


def tabulate(columns: Sequence[Column], values: Array) -> Array:
    """Apply preprocessing `columns` to raw `values` of one feature, giving a matrix.

    Its shape is (values, columns), with NaN where the preprocessing rejects a value.
    """
    values, table = frozen(values), np.empty((len(values), len(columns)), order="F")
    for k, column in enumerate(columns):
        table[:, k] = evaluate(column, values)
    return table


def compare(columns: Sequence[Column], values: Array, others: Array) -> tuple[Array, Array]:
    """Find which raw `values` the columns accept, and which they encode like one of `others`.

    Unlike with `tabulate`, the memory does not grow with the number of columns.

    Returns:
        For each of the `values`, whether all columns accept it; and (values, others), whether all
            columns give the same for it as for each of the `others`.
    """
    values, others = frozen(values), frozen(others)
    accepted, alike = np.ones(len(values), bool), np.ones((len(others), len(values)), bool)
    for column in columns:
        made = evaluate(column, values)
        accepted &= ~np.isnan(made)
        alike &= made == evaluate(column, others)[:, None]
    return accepted, alike.T


def evaluate(column: Column, values: Array) -> Array:
    """Apply one preprocessing column to raw values, with NaN for those that it rejects.

    Pass a read-only array, so that the columns of one encoder look the values up only once.
    """
    try:
        with np.errstate(all="ignore"):
            numbers = as_numbers(column.function(values))
            is_rejected = np.isinf(numbers)
            for stage in column.finite:
                is_rejected |= np.isinf(as_numbers(stage(values)))
    except (TypeError, ValueError):  # text where a number is needed
        return np.full(len(values), np.nan)
    return np.where(is_rejected, np.nan, numbers).astype(float, copy=False)


def by_feature(columns: Iterable[Column]) -> dict[int, list[Column]]:
    """Group preprocessing columns by the index of the raw feature that each is made from."""
    groups: dict[int, list[Column]] = {}
    for column in columns:
        groups.setdefault(column.raw, []).append(column)
    return groups
