"""One raw column: its kind, its values, and their codes.

A flag's code is 0 or 1, a category's is its position among the feature's values, a number's is
itself, and a date's is its days or seconds since 1970. A gap is NaN, except in a category, where
it is a value like any other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, repeat
from math import inf, isfinite, nextafter
from typing import Any, Literal

import numpy as np

from pyrulex.data.numbers import short_member
from pyrulex.data.values import (
    GAP_KINDS,
    MISSING,
    NAN,
    OTHER,
    Array,
    Special,
    Time,
    as_category,
    as_number,
    cell_type,
    gap_cell,
    gap_kind,
    is_gap,
    label_array,
    time_code,
    time_codes,
    time_column,
    time_value,
    unseen_value,
)
from pyrulex.errors import InputError

Kind = Literal["boolean", "category", "ordinal", "integer", "real"]

TRUTH_WORDS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}


def caseless(items: Mapping[str, Any]) -> dict[str, Any]:
    """Re-key the items by their case-folded keys, leaving out keys that would then collide."""
    counts = Counter(key.casefold() for key in items)
    return {key.casefold(): item for key, item in items.items() if counts[key.casefold()] == 1}


@dataclass(frozen=True)
class Feature:
    """The description of one raw column: its kind, its possible values, and how cells are read.

    A diagram sees a feature as finitely many *cells*: one for each listed value, or one for each
    interval of a number. A *gap* is a missing value.

    Attributes:
        name: the column's name.
        kind: "boolean", "category" or "ordinal", which list their `values`; or "integer" or "real".
        values: the possible values. A category's may end in OTHER, which stands for every value
            that is not listed, and then in MISSING.
        signals: the numbers that the model takes for a boolean's false and true.
        lenient: whether a row may give false as either -1 or 0, whatever the `signals`.
        range: a number's least and greatest valid value, which may be infinite.
        cuts: they divide the range into the cells (cuts[k - 1], cuts[k]].
        missing: whether a gap is a valid value. It is then the last cell, outside any order.
        fill: the value that the model reads a gap as. Without this or `missing`, a gap is refused.
        ranked: whether a category's listed values are in order.
        time: the unit of a number that is a date or a time.
        tells_apart: the spellings that the model does not read as the listed value: "case" for
            another letter case, or one of the CELL_TYPES for another type, such as "2" for 2.
        gap_values: pairs (kind of gap, what it is read as), if the model tells the GAP_KINDS apart.
            A kind that is left out is read as MISSING. If the inputs have gaps that differ, a
            category lists them under the names of their kinds, in the place of MISSING. A boolean
            or a number has one gap only, and refuses a kind that is not read as MISSING.
        twins: the cells of X that have the text of a listed value, but that the model tells from
            it, such as 2 beside "2". They are read as OTHER, for which the first of them stands in.
    """

    name: str
    kind: Kind = "real"
    values: tuple[Any, ...] = ()
    signals: tuple[float, float] = (0, 1)
    lenient: bool = False
    range: tuple[float, float] | None = None
    cuts: tuple[float, ...] = ()
    missing: bool = False
    fill: Any = None
    ranked: bool = False
    time: Time | None = None
    tells_apart: tuple[str, ...] = ()
    gap_values: tuple[tuple[str, Any], ...] = ()
    twins: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.kind == "category":
            vars(self)["missing"] = MISSING in self.values
        if self.range is None and not self.cuts:
            return
        if self.range is None or self.kind not in ("integer", "real"):
            raise InputError(f"{self.name!r}: only a number has a range, and only a range has cuts")
        low, high, *cuts = numbers = [as_number(n) for n in (*self.range, *self.cuts)]
        if not (low <= high and low < inf and high > -inf):
            raise InputError(f"the range {self.range} of {self.name!r} holds no number")
        if self.kind == "integer" and any(n % 1 for n in numbers if isfinite(n)):
            raise InputError(f"the range and the cuts of {self.name!r} must be whole numbers")
        if not all(a < b for a, b in pairwise([nextafter(low, -inf), *cuts, high])):
            raise InputError(f"the cuts of {self.name!r} must rise, within its range {self.range}")
        low, high, *cuts = (
            int(n) if self.kind == "integer" and isfinite(n) else n for n in numbers
        )
        vars(self).update(range=(low, high), cuts=tuple(cuts))

    @classmethod
    def boolean(
        cls, name: str, signals: tuple[float, float] = (0, 1), lenient: bool = False
    ) -> Feature:
        """Make a boolean feature, whose false and true reach the model as the two `signals`.

        If `lenient`, a row may give false as either -1 or 0.
        """
        return cls(name, "boolean", (False, True), signals, lenient)

    def taking(self, special: Special) -> Feature:
        """Return a copy of this feature that also accepts the placeholder value `special`.

        That is MISSING (a missing value), or OTHER (any category that is not listed).
        """
        if self.kind != "category":
            return replace(self, missing=True, fill=None)
        if special is MISSING and self.listed_gaps:
            return self
        specials = (s for s in Special if s is special or s in self.values)
        fill = None if special is MISSING else self.fill
        return replace(self, values=(*self.listed, *specials), fill=fill)

    def including(self, cells: Iterable[Any]) -> Feature:
        """Return a copy of this categorical feature that also accepts the raw values `cells`.

        Rules name a value by its text, so a new value that prints like a listed one (2 beside "2")
        is not listed itself. It falls under OTHER, the placeholder for unlisted categories.
        """
        new: dict[Any, None] = {}
        texts, twins = set(map(str, self.listed)), dict.fromkeys(self.twins)
        for cell in cells:
            if is_gap(cell):
                value = self.gap_value(gap_kind(cell))
            elif np.isfinite(self._cell_code(cell)):
                continue
            elif self.gap_values and str(cell) in GAP_KINDS:
                raise InputError(f"column {self.name!r} holds the text {cell!r}, which names a gap")
            elif str(cell) in texts:
                value, twins[as_category(cell)] = OTHER, None
            else:
                value = as_category(cell)
            new[value] = None
        values = dict.fromkeys([*self.listed, *new, *self.values])
        gap_values = self.gap_values
        if MISSING in values and any(v in values for _, v in gap_values if isinstance(v, str)):
            name = self.kind_of_gap(MISSING)
            values = dict.fromkeys(name if value is MISSING else value for value in values)
            readings = ((kind, self.gap_value(kind)) for kind in GAP_KINDS)
            gap_values = tuple((kind, name if v is MISSING else v) for kind, v in readings)
        listed = (value for value in values if not isinstance(value, Special))
        specials = (special for special in Special if special in values)
        return replace(self, values=(*listed, *specials), gap_values=gap_values, twins=tuple(twins))

    def gap_value(self, kind: str) -> Any:
        """Return the value that this feature reads one spelling of a missing value as.

        `kind` names the spelling: NaN, None, pandas.NA or empty text. The result is MISSING, OTHER
        (an unlisted category) or, if the model tells spellings apart, the name of a spelling.
        """
        return dict(self.gap_values).get(kind, MISSING)

    def kind_of_gap(self, value: Any) -> str:
        """Name the spelling (NaN, None, pandas.NA or "") in which a missing value is decoded.

        `value` is the placeholder MISSING, or a category that stands for one such spelling.
        """
        if value is not MISSING:
            return str(value)
        return next((kind for kind, read in self.gap_values if read is MISSING), NAN)

    @cached_property
    def listed_gaps(self) -> tuple[str, ...]:
        """The categories that each stand for one spelling of a missing value, such as None.

        The condition `is missing` is true for any of them.
        """
        names = {value for _, value in self.gap_values}
        return tuple(value for value in self.listed if value in names) if names else ()

    @cached_property
    def listed(self) -> tuple[Any, ...]:
        """The values that the feature lists, without the placeholders for unlisted and missing."""
        return tuple(value for value in self.values if not isinstance(value, Special))

    @property
    def is_listed_flag(self) -> bool:
        """Whether this is a category of True and False, as a one-hot encoder makes of a flag."""
        return self.kind == "category" and {type(value) for value in self.listed[:3]} == {bool}

    @property
    def spellings(self) -> tuple[int, ...]:
        """The numbers that are accepted as raw values of this boolean feature, such as (0, 1).

        The last means true, and the others false.
        """
        return (-1, 0, 1) if self.lenient else (int(self.signals[0]), 1)

    @property
    def width(self) -> int:
        """The number of network inputs for this feature: one for each category, or else 1."""
        return len(self.values) if self.kind == "category" else 1

    @property
    def discrete(self) -> bool:
        """Whether the feature lists its values, as a boolean, a category or an ordinal does."""
        return bool(self.values)

    @cached_property
    def codes(self) -> Array:
        """The number that encodes each listed value: an ordinal's value, or else its index."""
        return np.array(self.values if self.kind == "ordinal" else range(len(self.values)), float)

    @property
    def ordered(self) -> bool:
        """Whether the feature's values have an order, so that < and > apply."""
        return self.ranked or self.kind in ("ordinal", "integer", "real")

    @property
    def whole(self) -> bool:
        """Whether the feature is an integer with a range."""
        return self.kind == "integer" and self.range is not None

    @property
    def cell_count(self) -> int:
        """The number of cases that the feature is divided into: its listed values or intervals.

        A missing value, if allowed, counts as one more. A number with no range has 0.
        """
        return len(self.cell_codes)

    @property
    def gap_is_nan(self) -> bool:
        """Whether the feature may be missing and encodes that as NaN, which a category does not."""
        return self.missing and self.kind != "category"

    def cells(self, codes: Array) -> Array:
        """Return the index of the listed value or interval that each encoded value falls in.

        An invalid value gets -1.
        """
        if self.range is None and self.kind != "ordinal":  # then a code is its own cell
            is_known = (codes >= 0) & (codes < len(self.values)) & (np.floor(codes) == codes)
            cells = np.where(is_known, codes, -1).astype(np.intp)
        elif self.range is None:
            cells = np.where(np.isin(codes, self.codes), np.searchsorted(self.codes, codes), -1)
        else:
            cells = np.where(self.admits(codes), np.searchsorted(self.cuts, codes), -1)
        return np.where(np.isnan(codes), self.cell_count - 1, cells) if self.gap_is_nan else cells

    @cached_property
    def cell_codes(self) -> Array:
        """One representative encoded value for each listed value or interval of the feature.

        An interval's is a number with few digits. If a missing value is encoded as NaN, it comes
        last.
        """
        codes: Any = self.codes
        if self.range is not None:
            codes = [short_member(*ends, self.whole) for ends in self._cell_ends]
        return np.array([*codes, *[np.nan] * (self.gap_is_nan and len(codes) > 0)], float)

    @cached_property
    def cell_values(self) -> tuple[Any, ...]:
        """One representative raw value for each listed value or interval of the feature."""
        return tuple(map(self.value, self.cell_codes.tolist()))

    @cached_property
    def cell_weights(self) -> tuple[int, ...]:
        """How many inputs each listed value or interval of the feature stands for, in counts.

        An interval counts its integers if the feature has finitely many values. Anything else is 1.
        """
        if self.range is not None and self.counts_values:
            return (*(int(up_to - above) for above, up_to in self._cell_ends), *[1] * self.missing)
        return (1,) * self.cell_count

    @property
    def counts_values(self) -> bool:
        """Whether the feature has finitely many values, so that inputs are counted by value."""
        return self.discrete or (self.whole and all(map(isfinite, self.range or ())))

    @property
    def _cell_ends(self) -> Iterable[tuple[float, float]]:
        """The (excluded lower end, included upper end) of each interval of a numeric feature."""
        assert self.range is not None
        low, high = self.range
        return pairwise([low - 1 if self.whole else nextafter(low, -inf), *self.cuts, high])

    def admits(self, codes: Array) -> Array:
        """Return a mask of the encoded values that are valid for this feature.

        A valid one is in range and whole where required, or is missing where that is allowed.
        """
        low, high = self.range or (-inf, inf)
        inside = np.isfinite(codes) & (codes >= low) & (codes <= high)
        inside = inside & (np.floor(codes) == codes) if self.whole else inside
        return inside | np.isnan(codes) if self.missing else inside

    @cached_property
    def _positions(self) -> dict[Any, int]:
        """A map from each listed value, and each accepted text of it, to its index in `values`."""
        by_text = {str(value): i for i, value in enumerate(self.values)}
        folded = caseless(by_text) if self.any_case else {}
        return folded | by_text | {value: i for i, value in enumerate(self.values)}

    @cached_property
    def any_case(self) -> bool:
        """Whether text matches a listed value whatever its letter case, as "RED" matches "red".

        It does not if the feature accepts unlisted categories, or the model distinguishes case.
        """
        return OTHER not in self.values and "case" not in self.tells_apart

    def code(self, value: Any) -> float:
        """Encode a value from a formula, or its text, as a number; NaN if the feature lacks it.

        The values in rows of data are encoded by `encode` instead.
        """
        if self.time:
            return time_code(value, self.time)
        number = as_number(value)
        if not self.discrete:
            return number
        if self.kind == "boolean":
            if number in self.spellings or isinstance(value, bool | np.bool_):
                return float(number > 0)
            return TRUTH_WORDS.get(str(value).lower(), np.nan)
        if not isinstance(value, str | Special) and is_gap(value):  # "None" may be a category
            return np.nan
        if abs(number) >= 2**53 and str(value).lstrip("+-").isdecimal():  # a float would round it
            number = int(value)
        with suppress(TypeError):  # unhashable
            for key in (value, str(value), number, *[str(value).casefold()] * self.any_case):
                if key in self._positions:
                    return float(self.codes[self._positions[key]])
        return np.nan

    def value(self, code: float) -> Any:
        """Convert an encoded value back to the raw value. NaN becomes the placeholder MISSING."""
        if code != code:
            return MISSING
        if self.kind in ("boolean", "category"):
            return self.values[int(code)]
        if self.time:
            return time_value(code, self.time)
        return float(code) if self.kind == "real" or code % 1 else int(code)

    def encode(self, column: Array) -> Array:
        """Encode a column of raw values as numbers (codes).

        A value that the feature does not accept becomes infinity. A missing value becomes its own
        code if it has one, and else NaN, which the caller must check is allowed.
        """
        if column.dtype.kind == "M" and self.time:
            codes = time_codes(column, self.time)
        elif column.dtype.kind not in "biuf" or self.kind == "category" or self.time:
            return self._encode_cells(
                (column.astype("M8[us]") if column.dtype.kind == "M" else column).tolist()
            )
        elif self.tells_apart and cell_type(column.dtype.type(0)) in self.tells_apart:
            codes = np.where(column != column, np.nan, np.inf)
        elif not self.discrete or (self.kind == "boolean" and column.dtype.kind == "b"):
            codes = column
        else:
            known = np.isin(column, self.spellings if self.kind == "boolean" else self.codes)
            bad = np.where(column != column, np.nan, np.inf)
            codes = np.where(known, column > 0 if self.kind == "boolean" else column, bad)
        if self.gap_value(NAN) is not MISSING:
            codes = np.where(codes != codes, np.inf, codes)
        return codes if self.fill is None else np.where(codes != codes, self._gap_code, codes)

    @cached_property
    def _gap_code(self) -> float:
        """The number that encodes a missing value of this feature.

        If the model imputes missing values, it is the code of the imputed value, `fill`.
        """
        return self.code(MISSING if self.fill is None else self.fill)

    def _cell_code(self, cell: Any) -> float:
        """Encode one raw value as a number, or as NaN if the feature does not accept it.

        A value in another type than the listed one, such as "2" for 2, is not accepted if the model
        treats those types differently.
        """
        code = self.code(cell)
        if code != code or isinstance(cell, Special) or not (self.tells_apart or self.gap_values):
            return code
        if self.kind != "category":
            return np.nan if cell_type(cell) in self.tells_apart else code
        value, own = self.value(code), cell_type(cell)
        is_name = isinstance(value, Special) or value in self.listed_gaps
        return np.nan if is_name or (own in self.tells_apart and own != cell_type(value)) else code

    def _encode_cells(self, cells: list[Any]) -> Array:
        """Encode a list of raw values as numbers, looking up each distinct value only once.

        A value that the feature does not accept becomes infinity.
        """
        unknown = self.code(OTHER) if OTHER in self.values else np.inf

        def read(cell: Any) -> float:
            if (code := self._cell_code(cell)) == code:
                return code
            if not is_gap(cell):
                return unknown
            value = self.gap_value(gap_kind(cell))
            if value is MISSING:
                return self._gap_code
            return self.code(value) if value in self.values else np.inf

        try:
            # A set takes 1, 1.0 and True as one value, so their types must be part of the key.
            if {"bool", "int", "float"} & set(self.tells_apart):
                typed = list(zip(map(type, cells), cells, strict=True))
                by_type = {key: read(key[1]) for key in set(typed)}
                return np.array([by_type[key] for key in typed], float)
            codes = {cell: read(cell) for cell in set(cells)}
        except TypeError as error:
            raise InputError(f"column {self.name!r} must hold single values") from error
        return np.fromiter(map(codes.get, cells, repeat(self._gap_code)), float, len(cells))

    def numbers(self, codes: Array) -> Array:
        """Convert the encoded values of a boolean or numeric feature to network inputs.

        A boolean's 0 and 1 become its `signals`, such as -1 and 1. Numbers stay as they are.
        """
        if self.kind != "boolean" or self.signals == (0, 1):
            return codes
        return np.where(codes != codes, np.nan, np.where(codes > 0, *self.signals[::-1]))

    def decode(self, codes: Array) -> Array:
        """Convert encoded values back to a column of raw values, to give to the model.

        The placeholder for unlisted categories, OTHER, becomes some value that is not listed.
        """
        if self.kind == "category":
            stand_ins = {v: gap_cell(self.kind_of_gap(v)) for v in (MISSING, *self.listed_gaps)}
            unseen = unseen_value([v for v in self.listed if v not in stand_ins])
            stand_ins[OTHER] = self.twins[0] if self.twins else unseen
            values = [stand_ins.get(value, value) for value in self.values]
            return label_array(values)[codes.astype(np.intp)]
        if self.time:
            return time_column(codes, self.time)
        numbers = self.numbers(codes)
        fits = self.kind != "real" and not (numbers % 1).any() and (abs(numbers) < 2.0**63).all()
        return numbers.astype(np.int64) if fits else numbers
