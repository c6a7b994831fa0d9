"""Features by name, and raw rows as numbers.

Everything inside pyrulex computes on *codes*: a float matrix with a column for each feature.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature, caseless
from pyrulex.data.values import MISSING, Array, as_number, gap_kind, is_gap, plain
from pyrulex.errors import InputError, listing


@dataclass(frozen=True)
class Schema:
    """The features of a model, in order. It converts between raw rows and numeric codes.

    Unless the features are `named`, a table's columns are matched to them by position.
    """

    features: tuple[Feature, ...]
    named: bool = True

    def __post_init__(self) -> None:
        if len(self.index) < len(self.features):
            twice = next(name for i, name in enumerate(self.names) if self.index[name] != i)
            raise InputError(f"the name {twice!r} is given twice")

    @classmethod
    def numeric(cls, width: int) -> Schema:
        """Make a schema of `width` unnamed real features, called x0, x1, and so on."""
        return cls.of_numbers(default_names("x", width), named=False)

    @classmethod
    def of_numbers(
        cls, names: Iterable[str], named: bool = True, categories: Mapping[int, Any] | None = None
    ) -> Schema:
        """Make a schema of real features, except at the positions that have `categories`."""
        features = (
            Feature(name, "category", categories[i])
            if categories and i in categories
            else Feature(name)
            for i, name in enumerate(names)
        )
        return cls(tuple(features), named)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each feature, in order."""
        return tuple(feature.name for feature in self.features)

    @cached_property
    def index(self) -> dict[str, int]:
        """The position of each feature, by its name."""
        return {name: i for i, name in enumerate(self.names)}

    @property
    def discrete(self) -> bool:
        """Whether every feature lists its values."""
        return all(feature.discrete for feature in self.features)

    @property
    def finite(self) -> bool:
        """Whether each feature is divided into finitely many values or intervals, for a BDD."""
        return all(feature.cell_count for feature in self.features)

    @property
    def size(self) -> int:
        """The number of possible inputs. An interval of real numbers counts as one value."""
        return prod(sum(feature.cell_weights) for feature in self.features)

    @cached_property
    def ranged(self) -> tuple[Feature, ...]:
        """The numeric features that have a range."""
        return tuple(feature for feature in self.features if feature.range is not None)

    def in_range(self, codes: Array) -> Array:
        """Return a mask of the encoded rows whose numbers all lie within their features' ranges."""
        inside = np.ones(len(codes), bool)
        for feature in self.ranged:
            inside &= feature.admits(codes[:, self.index[feature.name]])
        return inside

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, name: str) -> Feature:
        if name not in self.index:
            refuse_row_reference(name)
            raise InputError(f"unknown input {name!r}; the choices are {listing(self.names)}")
        return self.features[self.index[name]]

    def encode(self, X: Any) -> Array:
        """Encode raw rows as a matrix of numbers.

        Args:
            X: a DataFrame, an array, a list of rows or dicts, or one row.

        Returns:
            A float matrix with a column for each feature.

        Raises:
            InputError: for the first cell that is not a value of its feature.
        """
        codes, columns = self._read(X)
        with np.errstate(all="ignore"):
            suspect = not np.isfinite(codes.sum())
        if suspect:
            for row, i in np.argwhere(self._bad(codes))[:1]:
                raise InputError(_complaint(row, self.features[i], plain(columns[i][row])))
        return codes

    def encode_readable(self, X: Any) -> tuple[Array, Array]:
        """Encode those rows of X that hold only values that their features accept.

        Return (a mask of those rows, their encoded matrix).
        """
        codes = self._read(X)[0]
        readable = ~np.asarray(self._bad(codes).any(axis=1))
        return readable, codes[readable]

    def _bad(self, codes: Array) -> Array:
        """Return a mask of the entries of encoded rows that are unreadable, or wrongly missing.

        An unreadable value is encoded as infinity. NaN is wrong unless the feature allows it.
        """
        return np.isinf(codes) | (np.isnan(codes) & [not f.gap_is_nan for f in self.features])

    @property
    def example(self) -> Array:
        """A placeholder encoded row, shaped (1, features).

        Each feature has its first value, a number of its first interval, or else 0.
        """
        return np.array([[f.cell_codes[0] if f.cell_count else 0 for f in self.features]], float)

    def _read(self, X: Any) -> tuple[Array, list[Array]]:
        """Encode the rows X without raising for bad values; return the matrix and the raw columns.

        A value that its feature does not accept is infinite or NaN in the matrix.
        """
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
        """Encode exactly one raw row as a matrix of numbers, shaped (1, features)."""
        codes = self.encode(row)
        if len(codes) != 1:
            raise InputError(f"expected one row, found {len(codes)}")
        return codes

    @cached_property
    def offsets(self) -> Array:
        """The index of each feature's first network input, followed by the number of inputs.

        A category takes one input for each value, and any other feature takes one.
        """
        return np.cumsum([0, *(feature.width for feature in self.features)])

    def expand(self, codes: Array) -> Array:
        """Convert encoded rows to a network's input matrix.

        A category becomes one-hot columns, and a boolean the numbers that the model takes for it.
        """
        if not any(feature.kind in ("category", "boolean") for feature in self.features):
            return codes
        off, step = self._signals
        numbers = codes * step
        numbers += off
        if all(feature.kind != "category" for feature in self.features):
            return numbers
        numbers = np.repeat(numbers.T, np.diff(self.offsets), axis=0).T
        for feature, start, column in zip(self.features, self.offsets, codes.T, strict=False):
            if feature.kind == "category":
                numbers[:, start : start + feature.width] = (feature.codes[:, None] == column).T
        return numbers

    @cached_property
    def _signals(self) -> tuple[Array, Array]:
        """The arrays (offset, scale) by which each feature's encoded value becomes an input.

        The network's input is offset + scale * value, which turns a boolean's 0/1 into, say, -1/+1.
        """
        off, on = np.array([f.numbers(np.array([0.0, 1.0])) for f in self.features]).T
        return off.copy(), on - off

    @cached_property
    def origins(self) -> list[tuple[int, int | None]]:
        """List, for each input column of the network, the feature that it comes from.

        For a one-hot column of a category, the position of its value is given too.
        """
        return [
            (i, value if feature.kind == "category" else None)
            for i, feature in enumerate(self.features)
            for value in range(feature.width)
        ]

    def decode(self, codes: Array, frame: bool = False) -> Any:
        """Convert encoded rows back to raw rows: a DataFrame if `frame`, and else an array."""
        if not frame and all(f.kind != "category" and not f.time for f in self.features):
            return self.expand(codes)
        columns = {f.name: f.decode(c) for f, c in zip(self.features, codes.T, strict=True)}
        if frame:
            import pandas

            for name in (f.name for f in self.features if f.gap_values):
                if columns[name].dtype == object:  # else pandas would turn None into NaN
                    columns[name] = pandas.Series(columns[name], dtype=object)
            return pandas.DataFrame(columns)
        mixed = any(f.time for f in self.features) and not all(f.time for f in self.features)
        return np.column_stack([c.astype(object) if mixed else c for c in columns.values()])

    def row(self, codes: Iterable[float]) -> dict[str, Any]:
        """Convert one encoded row to a dict of raw values by feature name."""
        return {f.name: f.value(code) for f, code in zip(self.features, codes, strict=True)}

    @cached_property
    def _all_numbers(self) -> bool:
        """Whether every feature is a plain number, so that a numeric array needs no encoding."""
        return not any(
            f.discrete
            or f.time
            or f.fill is not None
            or f.gap_values
            or set(f.tells_apart) - {"text"}
            for f in self.features
        )

    def columns(self, table: Array | dict[str, Array]) -> list[Array]:
        """Pick each feature's raw column from a table: by name, or by position if unnamed."""
        if isinstance(table, np.ndarray):
            self._check_width(table.shape[1])
            return list(table.T)
        folded = caseless(table).keys() & caseless(self.index).keys()
        by_case = {name.casefold(): table[name] for name in table if name.casefold() in folded}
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
        """Refuse a boolean column with both -1 and 0, since only one of them can mean false."""
        for feature, column in zip(self.features, columns, strict=True):
            if feature.lenient and column.dtype.kind not in "bu":
                if column.dtype.kind not in "if":
                    column = np.array([as_number(cell) for cell in set(column.tolist())])
                if (column == -1).any() and (column == 0).any():
                    raise InputError(f"the boolean column {feature.name!r} holds both -1 and 0")


def refuse_row_reference(text: Any) -> None:
    """Raise an InputError if an unknown name or value has the form `row.NAME`."""
    if isinstance(text, str) and text.removeprefix("-").startswith("row."):
        raise InputError(
            f"{text!r} refers to a given row, so it can stand only in a counterfactual's where= "
            "and to="
        )


def _complaint(row: int, feature: Feature, cell: Any) -> str:
    """Return the error message for the raw value `cell` in `row`, which `feature` rejects."""
    place = f"row {row}, column {feature.name!r}"
    if is_gap(cell) and feature.gap_value(gap_kind(cell)) is not MISSING:
        return (
            f"{place}: the value is missing, and the model tells {cell!r} from other kinds of gap. "
            "These inputs do not include that kind"
        )
    if is_gap(cell):
        return f"{place}: the value is missing"
    if feature.tells_apart and np.isfinite(code := feature.code(cell)):
        return (
            f"{place}: the model may read {cell!r} otherwise than {feature.value(code)!r}. "
            "Give the value in the type that it has in X"
        )
    if feature.discrete:
        values = feature.listed + (feature.spellings if feature.kind == "boolean" else ())
        return f"{place}: {cell!r} is not one of {listing(values)}"
    wanted = "a date such as 2024-01-31" if feature.time else "a finite number"
    return f"{place}: {cell!r} is not {wanted}"


def default_names(prefix: str, count: int) -> tuple[str, ...]:
    """Return `count` numbered names, such as x0, x1, x2 for the prefix "x"."""
    return tuple(f"{prefix}{i}" for i in range(count))


def as_table(X: Any) -> Array | dict[str, Array]:
    """Convert rows in any accepted form to a matrix, or to a dict of columns by name."""
    if hasattr(X, "columns"):
        table = dict(zip(map(str, X.columns), _columns(X), strict=True))
        if len(table) < len(X.columns):
            raise InputError(f"the table has a column name twice: {listing(X.columns)}")
        return table
    if hasattr(X, "keys"):  # a dict or Series: one row, or columns
        return {str(name): np.atleast_1d(_array(X[name])) for name in X.keys()}  # noqa: SIM118
    if isinstance(X, Sequence) and len(X) and isinstance(X[0], Mapping):
        return {str(name): _array([row.get(name) for row in X]) for name in X[0]}
    matrix = _array(X.toarray() if hasattr(X, "toarray") else X)
    if matrix.ndim == 0:
        raise InputError(f"expected rows of data, such as X.iloc[0] or a dict; found {X!r}")
    if matrix.ndim == 1:
        return matrix[None]
    return matrix.reshape(len(matrix), prod(matrix.shape[1:]))


def _columns(X: Any) -> Iterable[Array]:
    """Convert each column of a DataFrame to an array; all at once if they have one numeric type."""
    dtypes = set(X.dtypes) if hasattr(X, "iloc") else set()
    if len(dtypes) == 1 and all(isinstance(own, np.dtype) and own.kind in "biuf" for own in dtypes):
        return list(X.to_numpy().T)
    return (_cells(X[name]) for name in X.columns)


def _cells(column: Any) -> Array:
    """Convert a DataFrame's column to an array, keeping a categorical's values as they are.

    If the column has a missing value, pandas itself would turn the interval (0, 5] into (0.0, 5.0].
    """
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    if categories is None or categories.dtype.kind != "O":
        return np.asarray(column)
    return np.append(np.asarray(categories, object), np.nan)[column.cat.codes]


def _array(cells: Any) -> Array:
    """Convert cells to an array, without turning the numbers among text into text."""
    try:
        array = np.asarray(cells)
    except ValueError as error:
        raise InputError("the rows differ in length") from error
    # NumPy would turn the numbers in mixed rows into text.
    return np.asarray(cells, dtype=object) if array.dtype.kind in "US" else array


@dataclass(eq=False)
class Rows:
    """The rows of a code matrix at the positions `chosen`, or all, read one column at a time."""

    schema: Schema
    codes: Array
    chosen: Array | None = None

    def __len__(self) -> int:
        return len(self.codes if self.chosen is None else self.chosen)

    def column(self, name: str) -> Array:
        """Return the encoded values of the named feature, for the selected rows."""
        column = self.codes[:, self.schema.index[name]]
        return column if self.chosen is None else column[self.chosen]

    def matrix(self) -> Array:
        """Return the selected rows as a matrix of encoded values, shaped (rows, features)."""
        return self.codes if self.chosen is None else self.codes[self.chosen]
