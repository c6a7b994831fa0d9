"""Giving rows to a model in the very form that X had, for its answer may depend on that."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyrulex.data.schema import Array, Feature, Schema


def form_of(X: Any) -> Any:
    """X without its rows: an empty DataFrame, or the dtype of an array."""
    if hasattr(X, "iloc") and hasattr(X, "columns"):
        return X.iloc[:0].copy()
    if hasattr(X, "keys") or (isinstance(X, Sequence) and len(X) and isinstance(X[0], Mapping)):
        import pandas

        return pandas.DataFrame()
    return X.dtype if isinstance(X, np.ndarray) else np.dtype(float)


def precision_of(form: Any) -> float:
    """The relative rounding of the coarsest floats in X; 0 if it has none below double."""
    dtypes = (getattr(d, "numpy_dtype", d) for d in getattr(form, "dtypes", [form]))
    sizes = {d.itemsize for d in dtypes if isinstance(d, np.dtype) and d.kind == "f"}
    return 2.0**-11 if 2 in sizes else 2.0**-24 if 4 in sizes else 0


def in_form(schema: Schema, codes: Array, form: Any, frame: bool) -> Any:
    """New raw rows, which the model is free to change."""
    table = schema.decode(codes, frame)
    if not frame:
        dtypes = set(getattr(form, "dtypes", [form]))
        return (
            _cast(table, dtypes.pop())
            if len(dtypes) == 1 and table.dtype != object
            else table.copy()
        )
    labels = {str(label): label for label in getattr(form, "columns", ())}
    for feature in schema.features:
        if feature.name in labels:
            table[feature.name] = _column(
                feature, table[feature.name], form[labels[feature.name]].dtype
            )
    return table.rename(columns=labels)


def _cast(numbers: Array, dtype: Any) -> Array:
    kind = getattr(dtype, "kind", "O") if isinstance(dtype, np.dtype) else "O"
    if kind not in "biuf":
        return numbers.copy()
    return (
        numbers > 0.5
        if kind == "b"
        else (numbers if kind == "f" else numbers.round()).astype(dtype)
    )


def _column(feature: Feature, column: Any, dtype: Any) -> Any:
    if hasattr(dtype, "categories"):
        return column.astype(dtype) if column.isin(dtype.categories).all() else column
    if column.dtype.kind not in "biuf":
        return column.astype(dtype) if dtype.kind == "O" else column
    if dtype.kind == "O":  # text or objects that were read as numbers or truth values
        return column > 0 if feature.kind == "boolean" else column
    return (
        column > 0.5 if dtype.kind == "b" else column if dtype.kind == "f" else column.round()
    ).astype(dtype)
