"""Working out the features from the rows, and from what the model declares about them.

A model that sees its numbers only through bins can have exact rules, whose thresholds are the edges
of the bins. The exception is a Keras Discretization after a logarithm or root. Its edges depend on
rounding, so exact rules are refused, and a claim about that number may stay undecided.

A code that an imputer fills, such as `missing_values=-999`, is audited like any other number.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema, as_table, default_names
from pyrulex.data.values import MISSING, Array, Time, as_category, gaps, is_gap
from pyrulex.errors import InputError

MAX_ORDINAL = 32


def table_columns(X: Any, declared: Schema | None) -> tuple[dict[str, Array], bool]:
    """Return (the columns of X by feature name, whether those names are real and not x0, x1).

    `declared` has the features that the model itself names, if it does.
    """
    table = as_table(X)
    if declared is not None and (declared.named or not isinstance(table, dict)):
        columns = dict(zip(declared.names, declared.columns(table), strict=True))
    elif isinstance(table, dict):
        if declared is not None and len(table) != len(declared):
            raise InputError(f"the rows have {len(table)} columns; the model takes {len(declared)}")
        columns = table
    else:
        columns = dict(zip(default_names("x", table.shape[1]), table.T, strict=True))
    if not columns or not len(next(iter(columns.values()))):
        raise InputError("X has no rows")
    one_row = not hasattr(X, "keys") and np.ndim(X) == 1 and not isinstance(X[0], dict)
    if declared is None and one_row:
        raise InputError("X must be rows of features; for a single feature, pass X[:, None]")
    return columns, isinstance(table, dict) or bool(declared and declared.named)


def categories(name: str, column: Array, dtype: Any = None, known: Sequence[Any] = ()) -> Feature:
    """Make a categorical feature from the values in `column` and those `known` to an encoder.

    If `dtype` is a pandas category, the values take its order. Otherwise the known ones come first,
    and the rest are sorted.
    """
    cells = set(column.tolist())
    values = list(dict.fromkeys(map(as_category, known)))
    new = {as_category(cell) for cell in cells if not is_gap(cell)}
    if values:  # text may spell a known value, as a CSV file's does
        listed = Feature(name, "category", tuple(values))
        new = {cell for cell in new if not np.isfinite(listed.code(cell))}
    if hasattr(dtype, "categories"):
        place = {as_category(value): k for k, value in enumerate(dtype.categories)}
        values = sorted([*values, *new], key=lambda value: place.get(value, len(place)))
    else:
        # A number whose text is listed, such as 2 beside "2", is read as that text. If the model
        # tells the two apart, `with_spellings` separates them later.
        texts = sorted(cell for cell in new if isinstance(cell, str))
        values += [*texts, *sorted(n for n in new.difference(texts) if str(n) not in texts)]
    values += [MISSING] * any(map(is_gap, cells))
    return Feature(name, "category", tuple(values), ranked=bool(getattr(dtype, "ordered", False)))


def infer(name: str, column: Array, dtype: Any, discrete: bool, numeric: bool) -> Feature:
    """Infer a feature's kind and values from its column of X.

    With `discrete`, a column of a few whole numbers becomes an ordinal. Text becomes a category,
    unless most of it spells numbers and `numeric` says that the model takes a number here.
    """
    if hasattr(dtype, "categories"):
        return categories(name, column, dtype)
    absent = gaps(column)
    present = column[~absent] if absent.any() else column
    feature = _of_values(name, present, discrete, numeric)
    if feature is None:
        return categories(name, column)
    return replace(feature, missing=bool(absent.any()))


def _of_values(name: str, column: Array, discrete: bool, numeric: bool) -> Feature | None:
    """Infer a boolean, numeric or date feature from a column with no missing values.

    Return None if the column is categorical. With `discrete`, a few whole numbers become an
    ordinal. `numeric` says that the model takes a number here, so text may be read as numbers.
    """
    if column.dtype.kind == "b":
        return Feature.boolean(name)
    if not len(column):
        return Feature(name)
    if column.dtype.kind == "M" or isinstance(column[0], date):
        days = Feature(name, time="date").encode(column)
        seconds = Feature(name, time="datetime").encode(column)
        with np.errstate(invalid="ignore"):
            time: Time = "datetime" if (days % 1).any() else "date"
            return Feature(name, "real" if (seconds % 1).any() else "integer", time=time)
    if column.dtype.kind not in "iuf":
        with suppress(TypeError):  # encoding names the cell that cannot be hashed
            cells = set(column.tolist())
            is_text = not all(isinstance(cell, int | float | np.number) for cell in cells)
            if (numeric or not is_text) and all(str(c).lower() in ("true", "false") for c in cells):
                return Feature.boolean(name)
            if is_text and not (numeric and np.isfinite(Feature(name).encode(column)).mean() > 0.5):
                return None
        column = Feature(name).encode(column)
    numbers = column[np.isfinite(column)]
    if not len(numbers) or (numbers[:100] % 1).any() or (numbers % 1).any():
        return Feature(name)
    low, high = int(numbers.min()), int(numbers.max())
    signs = low == -1 and high in (-1, 1) and numbers.all()
    if (signs or 0 <= low <= high <= 1) and (discrete or low < high):
        return Feature.boolean(name, (min(low, 0), 1))
    if discrete and high - low < MAX_ORDINAL and max(-low, high) < 2**53:
        return Feature(name, "ordinal", tuple(range(low, high + 1)))
    return Feature(name, "integer")


def rare_counts(features: list[Feature], columns: dict[str, Array]) -> list[Feature]:
    """Return the features with rarely set 0/1 columns retyped as integers, in a table of counts.

    That is a table in which most features are integers that include 0, such as pixels. A new row
    may well have a larger value in such a column. `columns` has the raw values by name.

    A column is rarely set if under 5% of its values are 1.
    """
    counts = sum(f.kind == "integer" and (columns[f.name] == 0).any() for f in features)

    def is_count(feature: Feature) -> bool:
        column = columns[feature.name]
        is_flag = feature.kind == "boolean" and column.dtype.kind in "iuf"
        return is_flag and bool((column == 0).mean() > 0.95)

    if 2 * counts <= len(features):
        return features
    return [Feature(f.name, "integer", missing=f.missing) if is_count(f) else f for f in features]


def align_signs(features: list[Feature], columns: dict[str, Array]) -> list[Feature]:
    """Code every boolean feature as -1/+1, if all the false values in `columns` are written -1.

    This settles the coding of a column of ones, which shows no false value of its own.
    """
    flags = [f for f in features if f.kind == "boolean"]
    offs = {f.signals[0] for f in flags if (f.encode(columns[f.name]) == 0).any()}
    if offs != {-1}:
        return features
    return [replace(f, signals=(-1, 1)) if f.kind == "boolean" else f for f in features]
