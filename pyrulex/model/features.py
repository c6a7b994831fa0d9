"""Working out the features from the rows, where the model does not declare them."""

from typing import Any

import numpy as np

from pyrulex.data.schema import Array, Feature, Schema, as_table, default_names
from pyrulex.errors import InputError, listing

MAX_ORDINAL = 32


def table_columns(X: Any, declared: Schema | None) -> tuple[dict[str, Array], bool]:
    """X's columns under the names that they will have, and whether those are real names."""
    table = as_table(X)
    named = isinstance(table, dict)
    if declared is not None and (declared.named or not named):
        return dict(zip(declared.names, declared.columns(table), strict=True)), declared.named
    if isinstance(table, dict):
        if declared is not None and len(table) != len(declared):
            raise InputError(f"the rows have {len(table)} columns; the model takes {len(declared)}")
        return table, True
    return dict(zip(default_names("x", table.shape[1]), table.T, strict=True)), False


def categories(name: str, column: Array) -> Feature:
    """A category with the column's values, sorted."""
    values = {cell for cell in column.tolist() if str(cell) not in ("", "nan", "<NA>")} - {None}
    try:
        return Feature(name, "category", tuple(sorted(values)))
    except TypeError:
        raise InputError(f"column {name!r} mixes text and numbers: {listing(values)}") from None


def infer(name: str, column: Array, discrete: bool, numeric: bool) -> Feature:
    """With `discrete`, whole numbers of a small range are a boolean or an ordinal.

    Text is a category, unless the model takes numbers here and most of the text is numbers.
    """
    if column.dtype.kind == "b":
        return Feature.boolean(name)
    if column.dtype.kind not in "iuf":
        cells = set(column.tolist())
        is_text = any(isinstance(cell, str) for cell in cells)
        if (numeric or not is_text) and all(str(c).lower() in ("true", "false") for c in cells):
            return Feature.boolean(name)
        as_numbers = Feature(name).encode(column)
        if is_text and not (numeric and np.isfinite(as_numbers).mean() > 0.5):
            return categories(name, column)
        column = as_numbers
    numbers = column[np.isfinite(column)]
    if not len(numbers) or (numbers[:100] % 1).any() or (numbers % 1).any():
        return Feature(name)
    if not discrete or float(abs(numbers).max()) >= 2**53:  # beyond that, neighbours are one float
        return Feature(name, "integer")
    values = [int(value) for value in np.unique(numbers)]
    if set(values) <= {0, 1} or values in ([-1], [-1, 1]):
        return Feature.boolean(name, (min(values[0], 0), 1))
    if values[-1] - values[0] < MAX_ORDINAL:
        return Feature(name, "ordinal", tuple(range(values[0], values[-1] + 1)))
    return Feature(name, "integer")


def align_signs(features: list[Feature], columns: dict[str, Array]) -> list[Feature]:
    """A column of ones only is false at -1 if the other booleans are."""
    offs = {f.signals[0] for f in features if f.kind == "boolean" and (columns[f.name] != 1).any()}
    if offs != {-1}:
        return features
    return [Feature.boolean(f.name, (-1, 1)) if f.kind == "boolean" else f for f in features]
