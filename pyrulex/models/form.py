"""Giving rows to a model in the very form that X had, for its answer may depend on that."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array, Special, as_category, cell_type, gaps, plain

_GAPS = "pyrulex_gaps"


def form_of(X: Any) -> Any:
    """Record the container type and dtypes of X, so that rows can be rebuilt in the same form.

    The result is an empty DataFrame or a dtype. It also notes how a column of objects spells a
    missing value, such as None or "".
    """
    if hasattr(X, "iloc") and hasattr(X, "columns"):
        form, spelt = X.iloc[:0].copy(), {}
        for label, cells in X.items():
            if cells.dtype.kind == "O" and not hasattr(cells.dtype, "categories"):
                empty = cells[cells.isna() | cells.isin([""])]
                if len(empty) and (empty.iloc[0] is None or isinstance(empty.iloc[0], str)):
                    spelt[label] = empty.iloc[0]
        form.attrs = {_GAPS: spelt}
        return form
    if isinstance(X, np.ndarray) and X.dtype.kind in "OU":
        empty = X.ravel()[gaps(X.ravel())]
        return np.dtype(object, metadata={_GAPS: empty[0] if len(empty) else np.nan})
    if hasattr(X, "keys") or (isinstance(X, Sequence) and len(X) and isinstance(X[0], Mapping)):
        import pandas

        return pandas.DataFrame()
    return X.dtype if isinstance(X, np.ndarray) else np.dtype(float)


def with_dtype(form: Any, name: str, dtype: Any) -> Any:
    """Return `form`, the description of X's dtypes, with the column `name` set to `dtype`.

    If X is an array, all columns get that dtype. If `dtype` is None, nothing changes.
    """
    if dtype is None:
        return form
    if not hasattr(form, "columns"):
        return np.dtype(dtype)
    return form.astype({label: dtype for label in form.columns if str(label) == name})


def column_dtypes(form: Any, names: Sequence[str]) -> list[Any]:
    """Return the dtype that X had for each feature in `names`, or None where unknown.

    `form` records the dtypes of X, as an empty DataFrame or as one dtype.
    """
    if not hasattr(form, "columns"):
        return [form] * len(names)
    by_name = {str(label): dtype for label, dtype in form.dtypes.items()}
    if by_name.keys().isdisjoint(names) and len(by_name) == len(names):
        return list(by_name.values())
    return list(map(by_name.get, names))


def float_type(dtype: Any) -> Any:
    """Return the float type in which a library computes on a column of this dtype."""
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) and dtype.kind == "f" else np.dtype(float)


def precision_of(form: Any) -> float:
    """Return the unit roundoff of the coarsest float type in X, or 0 if all are doubles.

    `form` records the dtypes of X, as an empty DataFrame or as one dtype.
    """
    sizes = {float_type(dtype).itemsize for dtype in getattr(form, "dtypes", [form])}
    return 2.0**-11 if 2 in sizes else 2.0**-24 if 4 in sizes else 0


def in_form(schema: Schema, codes: Array, form: Any, frame: bool) -> Any:
    """Decode encoded rows to raw rows with the dtypes of X, which `form` describes.

    The result is a new DataFrame if `frame` is true, and else an array.
    """
    table = schema.decode(codes, frame)
    if not frame:
        dtypes = set(getattr(form, "dtypes", [form]))
        dtype = dtypes.pop() if len(dtypes) == 1 else None
        if table.dtype.kind in "biuf" and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return table.astype(dtype if _fits(table, dtype) else float)
        table = table.copy()
        if table.dtype == object and (noted := getattr(dtype, "metadata", None)):
            for i in (i for i, feature in enumerate(schema.features) if _spelt_as_in_x(feature)):
                table[gaps(table[:, i]), i] = noted[_GAPS]
        return table
    labels = {str(label): label for label in getattr(form, "columns", ())}
    dtype_of = dict(getattr(form, "dtypes", {}))
    for feature in schema.features:
        if feature.name in labels:
            label = labels[feature.name]
            column = decoded = table[feature.name]
            if not (decoded.dtype == dtype_of[label] and dtype_of[label].kind in "iuf"):
                column = _column(feature, decoded, dtype_of[label])
            if _spelt_as_in_x(feature) and label in form.attrs.get(_GAPS, ()):
                cells = column.to_numpy(object, copy=True)
                cells[gaps(cells)] = form.attrs[_GAPS][label]
                column = type(column)(cells, dtype=object)
            if column is not decoded:
                table[feature.name] = column
    return table.rename(columns=labels)


def _spelt_as_in_x(feature: Feature) -> bool:
    """Whether the feature's missing values should be decoded to the spelling that X used.

    False if it allows none, or is a category that tells spellings such as None and "" apart.
    """
    return feature.missing and not (feature.kind == "category" and feature.gap_values)


def raw_row(schema: Schema, codes: Array, form: Any) -> dict[str, Any]:
    """Decode one encoded row, shaped (1, features), to a dict of raw values by feature name.

    Each value gets the type that it had in X, which `form` records. So a number of a float32 column
    is a float32, since the model may answer otherwise for a double.
    """
    row, dtypes = schema.row(codes[0].tolist()), column_dtypes(form, schema.names)
    for i, (f, dtype) in enumerate(zip(schema.features, dtypes, strict=True)):
        value, floats = row[f.name], float_type(dtype)
        is_number = f.kind in ("ordinal", "integer", "real") and not f.time
        is_signed = f.kind == "boolean" and f.signals != (0, 1) and not f.lenient
        is_typed = f.kind != "category" and cell_type(value) in f.tells_apart
        if is_number and floats.itemsize < 8:
            row[f.name] = floats.type(codes[0, i])
        elif (
            isinstance(value, Special)
            or value in f.listed_gaps
            or any((f.ranked, f.time, is_signed, is_typed))
        ):
            cell = in_form(Schema((f,)), codes[:, [i]], form, hasattr(form, "columns"))
            row[f.name] = plain(np.asarray(cell, object if hasattr(cell, "iloc") else None)[0, 0])
    return row


def _fits(numbers: Array, dtype: Any) -> bool:
    """Whether the numbers survive a cast to `dtype`, apart from the rounding of floats."""
    present = numbers if isinstance(dtype, np.dtype) else numbers[~gaps(numbers)]
    with np.errstate(invalid="ignore"):
        own = getattr(dtype, "numpy_dtype", dtype)
        return own.kind == "f" or bool((present.astype(own) == present).all())


def _column(feature: Feature, column: Any, dtype: Any) -> Any:
    """Cast a decoded pandas column to the `dtype` that it had in X, unless that loses values."""
    if hasattr(dtype, "categories"):
        position = {as_category(value): k for k, value in enumerate(dtype.categories)}
        codes = column.map(position)
        if (codes.isna() & column.notna()).any():
            return column
        return type(column)(
            dtype.construct_array_type().from_codes(codes.fillna(-1).astype(int), dtype=dtype)
        )
    if feature.time:
        if dtype.kind != "M":  # objects, which are dates or their text
            return column.dt.date if feature.time == "date" else column
        return (column.dt.tz_localize("UTC") if hasattr(dtype, "tz") else column).astype(dtype)
    if feature.kind == "category" and isinstance(dtype, np.dtype) and dtype.kind == "O":
        return column.astype(object)
    if feature.gap_values and any(cell is None for cell in column):  # no other dtype keeps None
        return column
    if column.dtype.kind not in "biuf":
        column = column.astype(dtype) if dtype.kind == "O" else column.infer_objects()
    if column.dtype.kind not in "biuf" or (dtype.kind == "O" and feature.kind != "boolean"):
        return column
    if dtype.kind == "O":  # objects that were read as truth values
        return (column > 0).astype(object).where(column.notna()) if feature.missing else column > 0
    return column.astype(dtype) if _fits(column.to_numpy(), dtype) else column
