"""Preprocessing, one column at a time: each input of a network is a function of one raw feature."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from pyrulex.data.values import Array, gaps, is_gap

Function = Callable[[Array], Array]


def unchanged(values: Array) -> Array:
    return values


@dataclass(frozen=True, eq=False)
class Column:
    """`function` of the raw column at position `raw`, computed as the model's library does.

    It gives NaN for a value that the library rejects. On a discrete feature it is simply tabulated.
    On numbers, its `shape` is what lets it be bounded:

    - "curve": slope * curve(x) + shift, where `curve` is monotone. `shift_size` is the sum of the
      sizes of all shifts, which their rounding grows with.
    - "steps": it changes only where `curve`, which is monotone with whole values, does.
    - "unknown": nothing is known.

    `is_raw` says that it still is the raw value, but for gaps, which may have become `filled`.
    `categories` are the raw values that an encoder knows.
    """

    raw: int
    function: Function = unchanged
    shape: Literal["curve", "steps", "unknown"] = "curve"
    curve: Function = unchanged
    slope: float = 1
    shift: float = 0
    shift_size: float = 0
    is_raw: bool = True
    filled: Any = None
    categories: tuple[Any, ...] | None = None

    def then(self, step: Function, **changes: Any) -> Column:
        """The column after one more step, with whatever that changes about its description."""
        before = self.function
        return replace(self, function=lambda x: step(before(x)), **{"is_raw": False, **changes})

    def linear(self, step: Function, slope: float, shift: float) -> Column:
        """After `step`, which computes slope * value + shift in the library's own way."""
        return self.then(
            lambda values: step(as_numbers(values)),
            slope=self.slope * slope,
            shift=self.shift * slope + shift,
            shift_size=self.shift_size * abs(slope) + abs(shift),
        )

    def monotone(self, step: Function) -> Column:
        """After a step that never turns, such as a logarithm."""
        after = self.then(lambda values: step(as_numbers(values)))
        if self.shape != "curve":
            return after
        return replace(after, curve=after.function, slope=1, shift=0, shift_size=0)

    def arbitrary(self, step: Function) -> Column:
        """After any step that acts on each value alone."""
        return self.then(step, shape="steps" if self.shape == "steps" else "unknown")

    def binned(self, edges: Array, side: Literal["left", "right"] = "right") -> Column:
        """The number of `edges` up to each value; with "left", of those below it."""

        def bin_of(values: Array) -> Array:
            numbers = as_numbers(values)
            return np.where(np.isnan(numbers), np.nan, np.searchsorted(edges, numbers, side))

        after = self.then(bin_of)
        if self.shape != "curve":
            return after
        return replace(after, shape="steps", curve=after.function)

    def looked_up(self, table: Mapping[Any, float], default: float, gap: float) -> Column:
        """After an encoder. `default` is for a value that `table` lacks, and `gap` for such a gap.

        The table may list kinds of gap, such as None and "", that the encoder tells from NaN.
        """

        def step(values: Array) -> Array:
            cells = values.tolist()
            found = {c: table.get(c, gap if is_gap(c) else default) for c in set(cells)}
            return np.array([found.get(cell, gap) for cell in cells], float)

        return replace(self.arbitrary(step), categories=self.categories or self._known(table))

    def coded(self, known: Sequence[Any], table: Any, other: Any, gap: Any) -> list[Column]:
        """After an encoder that gives each `known` value its row of `table`, which may be sparse.

        `other` and `gap` are the row, or one number for all of it, for any other value and for any
        gap that is not among the `known`.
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
        """An indicator for each `known` value. They are `other` for the rest, and reject a gap."""
        from scipy.sparse import eye_array

        return self.coded(known, eye_array(len(known)), other, np.nan)

    def indicators(self, count: int) -> list[Column]:
        """The one-hot code of a column of whole numbers below `count`."""
        return self.one_hot(range(count))

    def embedded(self, table: Array) -> list[Column]:
        """The table's row for each of this column's whole numbers, as one column a cell."""
        return self.coded(range(len(table)), np.asarray(table, float), np.nan, np.nan)

    def imputed(self, value: Any, is_missing: Function = gaps) -> Column:
        """With `value` in the place of each cell that `is_missing`."""

        def step(values: Array) -> Array:
            filled = values.astype(object) if isinstance(value, str) else values.copy()
            filled[is_missing(values)] = value
            return filled

        first = self.is_raw and self.filled is None
        return self.then(step, is_raw=self.is_raw, filled=value if first else self.filled)

    def gap_flag(self, is_missing: Function = gaps) -> Column:
        """1 for a gap that `is_missing`, and 0 for anything else."""
        flat = {"shape": "curve", "curve": unchanged, "slope": 0, "shift": 0, "shift_size": 0}
        return self.then(lambda values: is_missing(values) * 1.0, **flat)

    def _known(self, table: Mapping[Any, float]) -> tuple[Any, ...] | None:
        return tuple(value for value in table if not is_gap(value)) if self.is_raw else None


def frozen(values: Array) -> Array:
    """A copy that cannot change. The columns of one encoder look such values up only once."""
    copy = values.copy()
    copy.flags.writeable = False
    return copy


def _remembering(function: Function) -> Function:
    last: list[Any] = [(None, None)]

    def remembering(values: Array) -> Array:
        asked, answer = last[0]
        if asked is not values:
            answer = function(values)
            if values.flags.owndata and not values.flags.writeable:
                last[0] = values, answer
        return answer

    return remembering


def as_numbers(values: Array) -> Array:
    """Values as floats, in their own precision if they have one."""
    return (
        values if values.dtype.kind == "f" else np.where(gaps(values), np.nan, values).astype(float)
    )


def step_edges(curve: Function) -> Array:
    """For a monotone function with whole values: each largest float before a change, in order."""

    def at(ranks: Array) -> Array:
        """Floats are ordered as these integers are, so bisection ends on neighbouring floats."""
        return np.where(ranks < 0, -1, 1) * abs(ranks).view(float)

    def level(ranks: Array) -> Array:
        with np.errstate(all="ignore"):  # outside its domain, as below 0 for a logarithm
            return np.nan_to_num(curve(at(ranks)), nan=-1)

    top = np.array(np.finfo(float).max).view(np.int64)
    low, high = np.array([-top]), np.array([top])
    while len(wide := np.flatnonzero(low + 1 < high)):
        middle = (low[wide] >> 1) + (high[wide] >> 1) + (low[wide] & high[wide] & 1)
        low, high = np.r_[low, middle], np.r_[high, high[wide]]
        high[wide] = middle
        changing = level(low) != level(high)
        low, high = low[changing], high[changing]
    return np.sort(at(low))
