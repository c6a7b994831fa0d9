"""Which raw values a model takes: what X shows, less what it rejects, plus what it accepts."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import GAP_KINDS, MISSING, OTHER, Array, gap_cell
from pyrulex.errors import InputError
from pyrulex.models.asking import Asker
from pyrulex.models.features import align_signs, categories, infer, rare_counts, table_columns
from pyrulex.models.form import column_dtypes
from pyrulex.models.front import Front
from pyrulex.models.network.columns import Column, by_feature, compare, tabulate
from pyrulex.models.network.encoding import Encoding
from pyrulex.models.spellings import with_spellings


def shown_schema(front: Front, X: Any, discrete: bool) -> Schema:
    """Infer the features from X, adding the categories that the model's encoders know.

    `front` holds the model and its preprocessing. With `discrete`, a column of a few whole numbers
    becomes a feature that lists them.
    """
    network, declared = front.source.network, front.declared
    switches = network is not None and network.is_threshold and front.passes_rows_on
    if X is None:
        if network is not None and switches:
            return network.boolean_schema
        if declared is None or not declared.discrete:
            raise InputError("pass X, some rows of the model's inputs")
        return with_spellings(front, declared, None)
    columns, named = table_columns(X, declared)
    if network is not None and switches and network.origin is None:
        flags = [Feature.boolean(name, network.input_values, lenient=True) for name in columns]
        if all(np.isfinite(f.encode(columns[f.name])).all() for f in flags):
            return Schema(tuple(flags), named)
    known = [f.values for f in declared.features] if declared else [()] * len(columns)
    numeric = network is not None and not (front.function or (front.steps and front.steps.obstacle))
    features = []
    dtypes = column_dtypes(front.form, list(columns))
    for (name, column), dtype, values in zip(columns.items(), dtypes, known, strict=True):
        if values or front.named == "one-hot":
            features.append(categories(name, column, dtype, values))
        else:
            features.append(infer(name, column, dtype, discrete, numeric))
    features = features if discrete else rare_counts(features, columns)
    return with_spellings(front, Schema(tuple(align_signs(features, columns)), named), columns)


def accepted_schema(
    front: Front, shown: Schema, X: Any, wide: bool, other: bool
) -> tuple[Schema, Array | None]:
    """Adjust the features to the values that the model accepts.

    Args:
        front: the model and its preprocessing.
        shown: the features as X shows them. Values that the model rejects are removed, so that the
            error for a row with one names that row.
        X: the rows, or None.
        wide: as `other`, and also read a missing value as the value that the model fills it with.
        other: let each category take any unlisted value, where the model does.

    Returns:
        The adjusted schema, and the rows of X encoded by it.
    """
    codes = None if X is None else shown.encode(X)
    found = front.read(shown, codes)
    made_from = by_feature(found[0] if found else ())
    if found is None and other and any(feature.kind == "category" for feature in shown.features):
        raise InputError("other_categories needs an encoder that pyrulex can read")
    features = list(shown.features)
    for i, columns in made_from.items():
        features[i] = _by_columns(features[i], columns, wide, other)
    # These include what the steps drop, for they may reject a value before that.
    unread = [i for i in range(len(features)) if i not in made_from]
    asker = Asker(front, shown, codes)
    for i in unread:
        if features[i].missing and not asker.answers([i], MISSING):
            values = tuple(value for value in features[i].values if value is not MISSING)
            features[i] = replace(features[i], values=values, missing=False)
    if wide or other:
        for i in asker.taking([i for i in unread if _is_free_text(features[i])], OTHER):
            features[i] = _gaps_as_other(features[i].taking(OTHER), GAP_KINDS)
    schema = replace(shown, features=tuple(features))
    return schema, codes if X is None or schema == shown else schema.encode(X)


def _by_columns(feature: Feature, columns: list[Column], wide: bool, other: bool) -> Feature:
    """Restrict a feature to the values that its preprocessing, given as `columns`, accepts.

    With `other` or `wide`, a category also takes unlisted values if they are accepted. With `wide`,
    a missing value may be read as the value that the preprocessing imputes.
    """
    cell = gap_cell(feature.kind_of_gap(MISSING))
    gap_cells = np.array([cell], object if feature.kind == "category" else float)
    if feature.kind == "category":
        wider = feature.taking(OTHER) if wide or other else feature
        cells = wider.decode(wider.codes)
        accepted, like_gap = compare(columns, cells, gap_cells)
        if not accepted.any():
            return feature
        values = tuple(value for value, ok in zip(wider.values, accepted, strict=True) if ok)
        feature = replace(feature, values=values, missing=False)
        alike = [value for value, same in zip(values, like_gap[accepted, 0], strict=True) if same]
        fills = [] if feature.listed_gaps else [OTHER] if OTHER in alike else alike
        if OTHER in values and feature.gap_values:
            kinds = np.array(list(map(gap_cell, GAP_KINDS)), object)
            like_other = compare(columns, kinds, cells[[wider.values.index(OTHER)]])[1][:, 0]
            feature = _gaps_as_other(feature, list(compress(GAP_KINDS, like_other)))
    else:
        gap = tabulate(columns, gap_cells)
        feature = replace(feature, missing=feature.missing and not np.isnan(gap).any())
        filled = {c.filled for c in columns if isinstance(c.filled, int | float)}
        fills = [v for v in filled if (tabulate(columns, np.array([v], float)) == gap).all()]
        fills = [v for v in fills if np.isfinite(feature.code(v)) or feature.kind == "boolean"]
        if wide and fills and not feature.missing and not np.isfinite(feature.code(fills[0])):
            feature = Feature(feature.name)  # a flag whose gaps become a mean is a number
    return replace(feature, fill=fills[0]) if wide and fills and not feature.missing else feature


def _gaps_as_other(feature: Feature, kinds: Collection[str]) -> Feature:
    """Return the categorical feature with some `kinds` of missing value read as OTHER.

    A kind is a spelling, such as None or "", and OTHER stands for any unlisted category. A kind
    that the feature reads as MISSING, or lists as a value, stays as it is.
    """
    taken = (MISSING, *feature.listed_gaps)
    readings = ((k, OTHER if k in kinds and v not in taken else v) for k, v in feature.gap_values)
    return replace(feature, gap_values=tuple(readings))


def _is_free_text(feature: Feature) -> bool:
    """Whether the feature is an unordered category whose values are all text."""
    is_text = feature.kind == "category" and all(isinstance(v, str) for v in feature.listed)
    return is_text and not feature.ranked


def with_bins(schema: Schema, encoding: Encoding, columns: list[Column], codes: Array) -> Schema:
    """Return the schema with each numeric feature cut at the preprocessing's own bin edges.

    It is unchanged unless the network sees all numbers only through bins with exact edges.
    `encoding` and `columns` describe the preprocessing. A number's range is unbounded, unless a
    step such as a logarithm rejects some values; then it is that of the encoded rows `codes`.
    """
    features = []
    for i, (feature, channel) in enumerate(zip(schema.features, encoding.channels, strict=True)):
        if feature.values:
            features.append(feature)
            continue
        if channel.curves:
            return schema
        low, high = -np.inf, np.inf
        own = [column for column in columns if column.raw == i]
        if channel.rejected or np.isnan(tabulate(own, np.array([-1e30, 0, 1e30]))).any():
            low, high = np.nanmin(codes[:, i]), np.nanmax(codes[:, i])
        if not channel.is_known(low, high):  # no cut can stand for the band around an edge
            return schema
        cuts = channel.edges[(low <= channel.edges) & (channel.edges < high)]
        features.append(replace(feature, kind="real", range=(low, high), cuts=tuple(cuts.tolist())))
    return replace(schema, features=tuple(features))
