"""The encodings that `encoder=` can name, and a function in the place of an encoder."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, OTHER, Array, Special
from pyrulex.errors import InputError, listing
from pyrulex.models.network.columns import Column
from pyrulex.models.readers.sklearn_steps import dense

NAMED = ("one-hot", "dummies")


def indicator_columns(
    encoder: str,
    schema: Schema,
    codes: Array | None,
    names: Sequence[str] | None,
    width: int | None,
) -> list[Column]:
    """Build the input columns that `encoder="one-hot"` or `encoder="dummies"` stands for.

    Args:
        encoder: one of those two names. As in `pandas.get_dummies`, dummies come after the numbers,
            and are all 0 for a missing value.
        schema: the raw features.
        codes: the rows of X, which serve only to explain an error.
        names: the names of the model's inputs, if it has any. They decide the order.
        width: the number of the model's inputs, if it is known.

    Returns:
        One Column for each input of the model.
    """
    places = list(enumerate(schema.features))
    numbers = {f.name: Column(i) for i, f in places if f.kind != "category"}
    values = [(i, f, value) for i, f in places if f.kind == "category" for value in f.values]
    indicator = _indicators(schema)
    for mark in "_=":
        spelt = {f"{f.name}{mark}{'nan' if v is MISSING else v}": (i, v) for i, f, v in values}
        if names and set(names) <= spelt.keys() | numbers.keys():
            return [numbers.get(name) or indicator(*spelt[name]) for name in names]
    columns = [indicator(i, v) for i, _, v in values if not isinstance(v, Special)]
    if encoder == "one-hot":
        if own := [f.name for f in schema.features if list(f.listed) != sorted(f.listed)]:
            raise InputError(
                f'column {own[0]!r} has its own order of categories, and encoder="one-hot" sorts '
                'them. Pass the fitted encoder, encoder="dummies", or plain values'
            )
        if width == len(values):  # a gap has a column, as in scikit-learn's OneHotEncoder
            return [indicator(i, value) for i, _, value in values]
        if width is None and len(columns) < len(values):
            raise InputError('the rows have gaps, and "one-hot" does not say how those are encoded')
    columns = [*numbers.values(), *columns]
    if width not in (None, len(columns)):
        raise InputError(
            f"the {encoder} code of the rows has {len(columns)} columns, but the network takes "
            f"{width}. {_suspects(schema, codes, encoder) if len(columns) > width else ''}"
            "Leave the target out, give rows that have every category, or pass the fitted encoder"
        )
    return columns


def _indicators(schema: Schema) -> Callable[[int, Any], Column]:
    """Return a function that gives the 0/1 input column for (feature index, category).

    The column is 1 where that feature of the schema has that category.
    """

    @cache
    def of_feature(i: int) -> dict[Any, Column]:
        from scipy.sparse import eye_array

        listed = schema.features[i].listed
        gap = np.r_[np.zeros(len(listed)), 1, 0]
        columns = Column(i).coded(listed, eye_array(len(listed), len(gap)), np.nan, gap)
        return dict(zip([*listed, MISSING, OTHER], columns, strict=True))

    return lambda i, value: of_feature(i)[value]


def _suspects(schema: Schema, codes: Array | None, encoder: str) -> str:
    """Return a hint for the error that a one-hot encoding has too many columns, or "".

    It names the rarest category in the encoded rows `codes`, which may be a typo, and any
    categorical features that perhaps should have stayed numbers.
    """
    rare, numeric = [], []
    for feature, column in zip(schema.features, [] if codes is None else codes.T, strict=False):
        if feature.kind == "category":
            counts = np.bincount(column.astype(int), minlength=len(feature.values))
            is_text = ~np.isfinite(Feature(feature.name).encode(np.array(feature.values, object)))
            if 2 * counts[is_text].sum() < len(column):  # mostly numbers
                numeric += [feature.name] * (not is_text.any())
                counts = np.where(is_text, 0, len(column))
            rare.append(
                (counts.min(), feature.name, feature.values[counts.argmin()], column, counts)
            )
    if not rare:
        return ""
    _, name, value, column, counts = min(rare, key=lambda entry: entry[0])
    row = np.flatnonzero(column == counts.argmin())[:1].sum()
    advice = f'If {listing(numeric, 3)} should stay numbers, pass encoder="dummies". '
    return f"Check row {row}, column {name!r}, which holds the rare {value!r}. " + (
        advice if numeric and encoder == "one-hot" else ""
    )


def steady(
    function: Callable[[Any], Any], schema: Schema, rows: Callable[[Array], Any], sample: Array
) -> Callable[[Array], Any]:
    """Wrap a user's encoding `function` to take encoded rows and always give the same columns.

    `rows` turns encoded rows into raw ones. Each batch also gets rows that hold every category,
    since `get_dummies` makes columns only for the values that it sees. Raise an InputError if, on
    the encoded rows `sample`, the result for one row depends on the other rows.
    """
    anchors = np.tile(sample[:1], (max(len(f.listed) or 1 for f in schema.features), 1))
    for i, feature in enumerate(schema.features):
        if feature.kind == "category":
            anchors[:, i] = np.resize(np.arange(len(feature.listed)), len(anchors))

    def encode(codes: Array) -> Any:
        return function(rows(np.concatenate([codes, anchors])))[: len(codes)]

    alone, together = dense(encode(sample[:1])), dense(encode(sample[:200]))[:1]
    if alone.shape != together.shape or not np.allclose(alone, together, equal_nan=True):
        raise InputError(
            "the encoder's code for a row depends on the other rows. Fit it first, or have it use "
            "fixed means and categories"
        )
    return encode
