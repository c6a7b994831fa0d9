"""Working out an audit's valid inputs from X, the user's ranges and the constraint."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.constraints import TRUE, Constraint, all_of
from pyrulex.constraints.builders import value_test
from pyrulex.constraints.domain import Domain
from pyrulex.constraints.groups import one_hot_groups
from pyrulex.constraints.observed_pairs import with_observed
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema, as_table
from pyrulex.data.values import MISSING, Array, is_gap, plain
from pyrulex.errors import InputError, listing


def schema_for_data(schema: Schema, X: Any, ranges: Mapping[str, Any], row: Any = None) -> Schema:
    """Return the schema with each feature's kind and categories adapted to what an audit needs.

    The values to allow are those in X, in the user's `ranges`, and in the optional raw `row`. A
    categorical feature keeps only those values. A Boolean or integer feature becomes integer or
    real where it could not otherwise hold them.
    """
    codes, features = schema.encode(X), []
    cells = [None] * len(schema) if row is None else schema.columns(as_table(row))
    for name in ranges:
        schema[name]
    for feature, column, cell in zip(schema.features, codes.T, cells, strict=True):
        given = ranges.get(feature.name)
        if feature.kind == "category":
            feature = _with_categories(
                feature, column, given, () if cell is None else cell.tolist()
            )
        elif given is not None:
            low, high = range_ends(feature, given)
            feature = _widened_number(feature, (low, high), high - low > 1)
        if cell is not None and feature.kind != "category" and is_gap(cell[0]):
            feature = feature.taking(MISSING)
        elif cell is not None and feature.kind != "category" and np.isinf(feature.encode(cell)[0]):
            feature = _widened_number(feature, Feature(feature.name).encode(cell), True)
        elif cell is not None and feature.kind == "integer" and feature.encode(cell)[0] % 1:
            feature = replace(feature, kind="real")
        features.append(feature)
    return replace(schema, features=tuple(features))


def has_values(schema: Schema, row: Any) -> bool:
    """Return whether every value of a raw `row` is of a kind that its feature allows.

    An unknown category, a fraction in an integer feature or a forbidden missing value gives False.
    Numeric ranges are not checked.
    """
    readable, codes = schema.encode_readable(row)
    return bool(readable[0]) and all(
        feature.gap_is_nan if np.isnan(code) else feature.kind != "integer" or code % 1 == 0
        for feature, code in zip(schema.features, codes[0], strict=True)
    )


def _with_categories(feature: Feature, column: Array, given: Any, extra: Any) -> Feature:
    """Return a categorical feature that lists only the values which an audit should allow.

    These are the values in `column` (the feature's encoded column of X), those in the user's list
    `given` (or None), and the raw values `extra`.
    """
    if given is not None and (isinstance(given, str) or not isinstance(given, Collection)):
        raise InputError(f"the range of the category {feature.name!r} must be a list of its values")
    cells = [*(() if given is None else given), *extra]
    wider = feature.including(cells)
    new = [value for value in wider.listed if value not in (*feature.listed, *wider.listed_gaps)]
    if new and feature.ranked:
        raise InputError(f"{new[0]!r} has no place in the order of {feature.name!r}")
    shown = feature.decode(np.unique(column)).tolist()
    kept = set(wider.encode(np.array([*shown, *cells], object)).tolist())
    return replace(wider, values=tuple(v for k, v in enumerate(wider.values) if k in kept))


def _widened_number(feature: Feature, numbers: Any, between: bool) -> Feature:
    """Widen a feature's kind, from flag to integer to real, until it can hold `numbers`.

    If `between` is true, it must also hold the whole numbers between them.
    """
    if not np.isfinite(numbers).all():
        return feature  # so that encoding names the bad value
    if feature.kind == "boolean" and (between or not set(numbers) <= set(feature.spellings)):
        feature = Feature(feature.name, "integer", missing=feature.missing)
    return (
        replace(feature, kind="real")
        if feature.kind == "integer" and any(n % 1 for n in numbers)
        else feature
    )


def range_ends(feature: Feature, given: Any) -> tuple[float, float]:
    """Validate the (lowest, highest) range that the user gave for a numeric or date feature.

    Returns the two ends as numbers, with dates encoded. A bad range raises an InputError.
    """
    reader = feature if feature.time else Feature(feature.name)
    ends = [reader.code(end) for end in given] if np.ndim(given) == 1 else []
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] > ends[1]:
        raise InputError(
            f"the range of {feature.name!r} must be its lowest and highest number, found {given!r}"
        )
    return ends[0], ends[1]


def with_ranges(
    schema: Schema, codes: Array, ranges: Mapping[str, Any], row: Array | None = None
) -> tuple[Schema, list[Constraint]]:
    """Set each feature's valid range for an audit; return (new schema, extra conditions).

    A range comes from the user's `ranges`, or else from the encoded rows `codes`, and is widened to
    include the encoded `row`, if given. A range for a Boolean or categorical feature becomes a
    condition, because dropping values from the schema would change how X is encoded.
    """
    features, conditions = [], []
    for i, feature in enumerate(schema.features):
        given, own = ranges.get(feature.name), [] if row is None else [row[i]]
        if feature.discrete and given is not None:
            values = [*map(plain, given), *map(feature.value, own)]
            allowed = feature.encode(np.array(values, object))
            if (feature.cells(allowed) < 0).any():
                raise InputError(
                    f"the model does not take all of {listing(given)} for {feature.name!r}"
                )
            if feature.ranked and isinstance(given, tuple) and len(given) == 2:
                allowed = np.r_[allowed, np.arange(*sorted(allowed[:2]))]
            conditions.append(value_test(feature, np.unique(feature.cells(allowed))))
        elif not feature.discrete:
            numbers = np.r_[codes[:, i] if given is None else range_ends(feature, given), own]
            present = numbers[~np.isnan(numbers)]
            ends = (present.min(), present.max()) if len(present) else (0, 0)
            kind = "real" if max(map(abs, ends)) > 2**52 else feature.kind
            feature = replace(feature, kind=kind, range=ends)
        features.append(feature)
    return replace(schema, features=tuple(features)), conditions


def valid_inputs(
    schema: Schema, codes: Array, constraints: list[Constraint], groups: bool
) -> Domain:
    """Build the Domain of inputs that lie within the schema's ranges and meet all `constraints`.

    `codes` are the encoded rows of X. The keyword `observed` allows only pairs of values that occur
    in them. If `groups` is true, the one-hot groups found in them are enforced too.
    """
    discrete = [feature.name for feature in schema.features if feature.discrete]
    constraint, text = with_observed(all_of(constraints), schema, discrete, codes)
    return Domain(schema, constraint, one_hot_groups(schema, codes) if groups else TRUE, text)
