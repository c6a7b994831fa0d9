"""Features by name, and raw rows as numbers.

Everything inside pyrulex computes on *codes*: a float matrix with a column for each feature.
A boolean is 0 or 1, a category is its position among the feature's values, and a number is itself.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, product
from math import floor, inf, isfinite, log10, nextafter, prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyrulex.errors import InputError, listing

Array = NDArray[Any]
Kind = Literal["boolean", "category", "ordinal", "integer", "real"]

_TRUTH = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.generic) else value


def _caseless(items: Mapping[str, Any]) -> dict[str, Any]:
    """The items under their case-folded keys, where that leaves no doubt."""
    counts = Counter(key.casefold() for key in items)
    return {key.casefold(): item for key, item in items.items() if counts[key.casefold()] == 1}


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return np.nan


def _short_number(above: float, up_to: float, whole: bool) -> float:
    """A number with few digits in (above, up_to], near the end that faces zero."""
    end = 0 if above < 0 <= up_to else up_to if up_to < 0 else above
    magnitude = floor(log10(abs(end))) if end else 0
    for digits, up in product(range(18), (0, 1)):
        step = Fraction(10) ** (magnitude - digits)
        number = _number((Fraction(end) // step + up) * step)
        if above < number <= up_to and not (whole and number % 1):
            return number
    return up_to


@dataclass(frozen=True)
class Feature:
    """One raw column. Booleans, categories and ordinals list their `values`; numbers do not.

    `signals` are the numbers that the model takes for a boolean's false and true. A row must use
    those, unless the feature is `lenient`: then both -1 and 0 stand for false, and 1 for true.

    A diagram sees a feature as finitely many *cells*. Each listed value is one. A number needs a
    `range`, whose ends belong to it and may be infinite; its `cuts` divide that into the cells
    (cuts[k - 1], cuts[k]]. A value outside the range is invalid, as is an integer's fraction.
    """

    name: str
    kind: Kind = "real"
    values: tuple[Any, ...] = ()
    signals: tuple[float, float] = (0, 1)
    lenient: bool = False
    range: tuple[float, float] | None = None
    cuts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.range is None and not self.cuts:
            return
        if self.range is None or self.kind not in ("integer", "real"):
            raise InputError(f"{self.name!r}: only a number has a range, and only a range has cuts")
        low, high, *cuts = numbers = [_number(n) for n in (*self.range, *self.cuts)]
        if not (low <= high and low < inf and high > -inf):
            raise InputError(f"the range {self.range} of {self.name!r} holds no number")
        if self.kind == "integer" and any(n % 1 for n in numbers if isfinite(n)):
            raise InputError(f"the range and the cuts of {self.name!r} must be whole numbers")
        if not all(a < b for a, b in pairwise([nextafter(low, -inf), *cuts, high])):
            raise InputError(f"the cuts of {self.name!r} must rise, within its range {self.range}")
        low, high, *cuts = (self.value(n) if isfinite(n) else n for n in numbers)
        vars(self).update(range=(low, high), cuts=tuple(cuts))

    @classmethod
    def boolean(
        cls, name: str, signals: tuple[float, float] = (0, 1), lenient: bool = False
    ) -> Feature:
        return cls(name, "boolean", (False, True), signals, lenient)

    @property
    def spellings(self) -> tuple[int, ...]:
        """The numbers that a row may hold for a boolean. The last is true."""
        return (-1, 0, 1) if self.lenient else (int(self.signals[0]), 1)

    @property
    def width(self) -> int:
        """How many columns it takes in `Schema.expand`."""
        return len(self.values) if self.kind == "category" else 1

    @property
    def discrete(self) -> bool:
        return bool(self.values)

    @cached_property
    def codes(self) -> Array:
        """The code of each value."""
        return np.array(self.values if self.kind == "ordinal" else range(len(self.values)), float)

    @property
    def ordered(self) -> bool:
        return self.kind in ("ordinal", "integer", "real")

    @property
    def whole(self) -> bool:
        """Whether it is a number whose range holds whole numbers only."""
        return self.kind == "integer" and self.range is not None

    @property
    def cell_count(self) -> int:
        """How many cells it has; none if it is a number without a range."""
        return len(self.values) if self.range is None else len(self.cuts) + 1

    def cells(self, codes: Array) -> Array:
        """The cell of each code, or -1 if it has none."""
        if self.range is None:
            return np.where(np.isin(codes, self.codes), np.searchsorted(self.codes, codes), -1)
        return np.where(self.admits(codes), np.searchsorted(self.cuts, codes), -1)

    @cached_property
    def cell_codes(self) -> Array:
        """For each cell, the code of a short value in it."""
        if self.range is None:
            return self.codes
        return np.array([_short_number(*ends, self.whole) for ends in self._cell_ends], float)

    @cached_property
    def cell_weights(self) -> tuple[int, ...]:
        """How many inputs each cell counts for: 1, unless it `counts_values`."""
        if self.range is not None and self.counts_values:
            return tuple(int(up_to - above) for above, up_to in self._cell_ends)
        return (1,) * self.cell_count

    @property
    def counts_values(self) -> bool:
        """Whether it has finitely many values, so that counts are of those and not of its cells."""
        return self.discrete or (self.whole and all(map(isfinite, self.range or ())))

    @property
    def _cell_ends(self) -> Iterable[tuple[float, float]]:
        assert self.range is not None
        low, high = self.range
        return pairwise([low - 1 if self.whole else nextafter(low, -inf), *self.cuts, high])

    def admits(self, codes: Array) -> Array:
        """Which codes are possible: finite, within the range, and whole where they must be."""
        low, high = self.range or (-inf, inf)
        inside = np.isfinite(codes) & (codes >= low) & (codes <= high)
        return inside & (np.floor(codes) == codes) if self.whole else inside

    @cached_property
    def _positions(self) -> dict[Any, int]:
        by_text = {str(value): i for i, value in enumerate(self.values)}
        return _caseless(by_text) | by_text | {value: i for i, value in enumerate(self.values)}

    def code(self, value: Any) -> float:
        """The code of a raw value, or of its text; NaN if the feature does not have it."""
        number = _number(value)
        if not self.discrete:
            return number
        if value is None or (isinstance(value, float) and value != value):
            return np.nan
        if self.kind == "boolean":
            if number in self.spellings or isinstance(value, bool | np.bool_):
                return float(number > 0)
            return _TRUTH.get(str(value).lower(), np.nan)
        with suppress(TypeError):  # unhashable
            for key in (value, str(value), number, str(value).casefold()):
                if key in self._positions:
                    return float(self.codes[self._positions[key]])
        return np.nan

    def value(self, code: float) -> Any:
        """The raw value of one code."""
        if self.kind in ("boolean", "category"):
            return self.values[int(code)]
        return float(code) if self.kind == "real" or code % 1 else int(code)

    def encode(self, column: Array) -> Array:
        if column.dtype.kind in "biuf" and self.kind != "category":
            if not self.discrete:
                return column
            if self.kind == "boolean" and column.dtype.kind == "b":
                return column
            known = np.isin(column, self.spellings if self.kind == "boolean" else self.codes)
            return np.where(known, column > 0 if self.kind == "boolean" else column, np.nan)
        cells = column.tolist()
        try:
            codes = {cell: self.code(cell) for cell in set(cells)}
        except TypeError as error:
            raise InputError(f"column {self.name!r} must hold single values") from error
        return np.array([codes.get(cell, np.nan) for cell in cells], float)

    def decode(self, codes: Array) -> Array:
        """The column as a model takes it."""
        if self.kind == "category":
            return label_array(self.values)[codes.astype(np.intp)]
        if self.kind == "boolean":
            return np.array(self.signals)[codes.astype(np.intp)]
        return codes if self.kind == "real" or (codes % 1).any() else codes.astype(np.int64)


def label_array(values: Sequence[Any]) -> Array:
    """Values as an array, without turning numbers into text or the reverse."""
    uniform = len({type(value) for value in values}) == 1 and not isinstance(values[0], str)
    return np.array(values, dtype=None if uniform else object)


@dataclass(frozen=True)
class Schema:
    """The features of a model. Unless they are `named`, a table's columns go by position."""

    features: tuple[Feature, ...]
    named: bool = True

    def __post_init__(self) -> None:
        if len(self.index) < len(self.features):
            twice = next(name for i, name in enumerate(self.names) if self.index[name] != i)
            raise InputError(f"the name {twice!r} is given twice")

    @classmethod
    def numeric(cls, width: int) -> Schema:
        return cls(tuple(map(Feature, default_names("x", width))), named=False)

    @classmethod
    def of_numbers(cls, names: Iterable[str]) -> Schema:
        return cls(tuple(map(Feature, names)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    @property
    def discrete(self) -> bool:
        return all(feature.discrete for feature in self.features)

    @property
    def size(self) -> int:
        """The number of possible inputs, as the weights of the features' cells count them."""
        return prod(sum(feature.cell_weights) for feature in self.features)

    @cached_property
    def ranged(self) -> tuple[Feature, ...]:
        """The numbers that have a range."""
        return tuple(feature for feature in self.features if feature.range is not None)

    def in_range(self, codes: Array) -> Array:
        """Which rows have each number within its range."""
        inside = np.ones(len(codes), bool)
        for feature in self.ranged:
            inside &= feature.admits(codes[:, self.index[feature.name]])
        return inside

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, name: str) -> Feature:
        if name not in self.index:
            raise InputError(f"unknown input {name!r}; the choices are {listing(self.names)}")
        return self.features[self.index[name]]

    def encode(self, X: Any) -> Array:
        """Raw rows as codes. `X` is a DataFrame, an array, a list of rows or dicts, or one row."""
        codes, columns = self._read(X)
        with np.errstate(all="ignore"):
            suspect = not np.isfinite(codes.sum())
        if suspect:
            for row, i in np.argwhere(~np.isfinite(codes))[:1]:
                raise InputError(_complaint(row, self.features[i], plain(columns[i][row])))
        return codes

    def encode_readable(self, X: Any) -> tuple[Array, Array]:
        """Which rows `encode` takes, and the codes of those."""
        codes = self._read(X)[0]
        readable = np.asarray(np.isfinite(codes).all(axis=1))
        return readable, codes[readable]

    def _read(self, X: Any) -> tuple[Array, list[Array]]:
        """The codes, of which that of a bad value is not finite, and the raw columns."""
        table = as_table(X)
        if isinstance(table, np.ndarray) and table.dtype.kind in "iuf" and self._all_numbers:
            self._check_width(table.shape[1])
            codes, columns = table.astype(float, copy=False), list(table.T)
        else:
            columns = self.columns(table)
            codes = np.empty((len(columns[0]), len(self)), order="F")
            for i, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
                codes[:, i] = feature.encode(column)
            self._check_signs(columns)
        return codes, columns

    def encode_one(self, row: Any) -> Array:
        codes = self.encode(row)
        if len(codes) != 1:
            raise InputError(f"expected one row, found {len(codes)}")
        return codes

    @cached_property
    def offsets(self) -> Array:
        """Where each feature's columns start in `expand`, and where the last one ends."""
        return np.cumsum([0, *(feature.width for feature in self.features)])

    def expand(self, codes: Array) -> Array:
        """Codes as numbers for a network: a category becomes its one-hot columns."""
        if not any(feature.kind in ("category", "boolean") for feature in self.features):
            return codes
        numbers = np.empty((len(codes), self.offsets[-1]), order="F")
        for feature, start, column in zip(self.features, self.offsets, codes.T, strict=False):
            if feature.kind == "category":
                numbers[:, start : start + feature.width] = (feature.codes[:, None] == column).T
            else:
                numbers[:, start] = feature.decode(column)
        return numbers

    @cached_property
    def origins(self) -> list[tuple[int, int | None]]:
        """For each column of `expand`: its feature, and for a category the value's position."""
        return [
            (i, value if feature.kind == "category" else None)
            for i, feature in enumerate(self.features)
            for value in range(feature.width)
        ]

    def decode(self, codes: Array, frame: bool = False) -> Any:
        """Codes as raw rows, in a DataFrame or an array."""
        if not frame and all(feature.kind != "category" for feature in self.features):
            return self.expand(codes)
        columns = {f.name: f.decode(c) for f, c in zip(self.features, codes.T, strict=True)}
        if frame:
            import pandas

            return pandas.DataFrame(columns)
        return np.column_stack(list(columns.values()))

    def row(self, codes: Iterable[float]) -> dict[str, Any]:
        """One row of codes as raw values by name."""
        return {f.name: f.value(code) for f, code in zip(self.features, codes, strict=True)}

    @cached_property
    def _all_numbers(self) -> bool:
        return not any(feature.discrete for feature in self.features)

    def columns(self, table: Array | dict[str, Array]) -> list[Array]:
        """The raw column of each feature."""
        if isinstance(table, np.ndarray):
            self._check_width(table.shape[1])
            return list(table.T)
        caseless = _caseless(table).keys() & _caseless(self.index).keys()
        by_case = {name.casefold(): table[name] for name in table if name.casefold() in caseless}
        found: list[Any] = [table.get(name, by_case.get(name.casefold())) for name in self.names]
        missing = [name for name, column in zip(self.names, found, strict=True) if column is None]
        if not missing:
            return found
        if self.named:
            raise InputError(f"the rows lack the column {listing(missing)}; found {listing(table)}")
        self._check_width(len(table))
        return list(table.values())

    def _check_width(self, width: int) -> None:
        if width != len(self):
            raise InputError(f"the rows have {width} columns, but there are {len(self)} features")

    def _check_signs(self, columns: list[Array]) -> None:
        """Either -1 or 0 may stand for false. With both, one of them means something else."""
        for feature, column in zip(self.features, columns, strict=True):
            if feature.lenient and column.dtype.kind not in "bu":
                if column.dtype.kind not in "if":
                    column = np.array([_number(cell) for cell in set(column.tolist())])
                if (column == -1).any() and (column == 0).any():
                    raise InputError(f"the boolean column {feature.name!r} holds both -1 and 0")


def _complaint(row: int, feature: Feature, cell: Any) -> str:
    place = f"row {row}, column {feature.name!r}"
    if cell is None or str(cell) in ("", "nan", "<NA>", "NaT"):
        return f"{place}: the value is missing"
    if feature.discrete:
        values = feature.values + (feature.spellings if feature.kind == "boolean" else ())
        return f"{place}: {cell!r} is not one of {listing(values)}"
    return f"{place}: {cell!r} is not a finite number"


def default_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{i}" for i in range(count))


def as_table(X: Any) -> Array | dict[str, Array]:
    """Rows in any accepted form, as a matrix or as columns by name."""
    if hasattr(X, "columns"):
        table = {str(name): np.asarray(X[name]) for name in X.columns}
        if len(table) < len(X.columns):
            raise InputError(f"the table has a column name twice: {listing(X.columns)}")
        return table
    if hasattr(X, "keys"):  # a dict or Series: one row, or columns
        return {str(name): np.atleast_1d(_array(X[name])) for name in X.keys()}  # noqa: SIM118
    if isinstance(X, Sequence) and len(X) and isinstance(X[0], Mapping):
        return {str(name): _array([row.get(name) for row in X]) for name in X[0]}
    matrix = _array(X.toarray() if hasattr(X, "toarray") else X)
    if matrix.ndim == 0:
        raise InputError(f"expected rows of data, found {X!r}")
    if matrix.ndim == 1:
        return matrix[None]
    return matrix.reshape(len(matrix), prod(matrix.shape[1:]))


def _array(cells: Any) -> Array:
    try:
        array = np.asarray(cells)
    except ValueError as error:
        raise InputError("the rows differ in length") from error
    # NumPy would turn the numbers in mixed rows into text.
    return np.asarray(cells, dtype=object) if array.dtype.kind in "US" else array


class Rows:
    """Some rows of a code matrix, read one column at a time."""

    def __init__(self, schema: Schema, codes: Array, chosen: Array | None = None) -> None:
        self.schema = schema
        self.codes = codes
        self.chosen = chosen

    def __len__(self) -> int:
        return len(self.codes if self.chosen is None else self.chosen)

    def column(self, name: str) -> Array:
        column = self.codes[:, self.schema.index[name]]
        return column if self.chosen is None else column[self.chosen]

    def matrix(self) -> Array:
        return self.codes if self.chosen is None else self.codes[self.chosen]
