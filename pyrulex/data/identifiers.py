"""Values that may identify a row, such as addresses, and features that do not list them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema, as_table
from pyrulex.data.values import OTHER, Array, Special, is_gap

COMMON = 5  # a value that this many rows share points to none of them
_FEWEST_RARE = 10  # rare values in X, from which a column is taken to hold identifiers


def identifiers(schema: Schema, codes: Array) -> dict[str, set[Any]]:
    """Find the categorical features that may identify a row, such as names or IDs.

    They are the unordered ones with many rare values in the encoded rows `codes`. Return a dict
    from each one's name to the set of its rare values.
    """
    found = {}
    for feature, column in zip(schema.features, codes.T, strict=True):
        if feature.kind == "category" and not feature.ranked:
            counts = np.bincount(column.astype(np.intp), minlength=len(feature.values))
            rare = {
                value: count
                for value, count in zip(feature.values, counts.tolist(), strict=True)
                if count < COMMON
                and not isinstance(value, Special)
                and value not in feature.listed_gaps
            }
            if np.count_nonzero(list(rare.values())) >= _FEWEST_RARE:
                found[feature.name] = set(rare)
    return found


def without_values(schema: Schema, hidden: Mapping[str, Collection[Any]]) -> Schema:
    """Return the schema without the categories in `hidden`, a map from feature name to values.

    Those values are then read as OTHER, the placeholder for any unlisted category.
    """

    def shortened(feature: Feature) -> Feature:
        if not (own := hidden.get(feature.name)):
            return feature
        values = tuple(value for value in feature.taking(OTHER).values if value not in own)
        texts = set(map(str, values))
        twins = tuple(twin for twin in feature.twins if str(twin) in texts)
        fill = OTHER if feature.fill in own else feature.fill
        return replace(feature, values=values, fill=fill, twins=twins)

    return replace(schema, features=tuple(map(shortened, schema.features)))


def recoded(codes: Array, old: Schema, new: Schema) -> Array:
    """Convert encoded rows from the `old` schema to the `new`, which lists other categories.

    A category that is no longer listed becomes OTHER, the placeholder for unlisted ones.
    """
    for i, (before, after) in enumerate(zip(old.features, new.features, strict=True)):
        if before.kind == "category" and before.values != after.values:
            places = {value: k for k, value in enumerate(after.values)}
            table = np.array([places.get(v, places.get(OTHER)) for v in before.values], float)
            codes = codes.copy()
            codes[:, i] = table[codes[:, i].astype(np.intp)]
    return codes


def with_values_of(schema: Schema, X: Any) -> Schema:
    """Return a copy of the schema that also lists the categories of X that it left unlisted.

    A model that is run through this schema then gets the rows' own values, not a placeholder.
    """

    def lengthened(feature: Feature, column: Array) -> Feature:
        if OTHER not in feature.values:
            return feature
        unlisted = column[feature.encode(column) == feature.code(OTHER)].tolist()
        longer = feature.including(cell for cell in unlisted if not is_gap(cell))
        readings = [feature.fill, *dict(feature.gap_values).values()]
        if longer == feature or OTHER in readings or longer.code(OTHER) in longer.encode(column):
            return longer
        # No row needs OTHER now, and the model may reject its stand-in.
        return replace(longer, values=tuple(v for v in longer.values if v is not OTHER))

    columns = schema.columns(as_table(X))
    return replace(schema, features=tuple(map(lengthened, schema.features, columns)))
