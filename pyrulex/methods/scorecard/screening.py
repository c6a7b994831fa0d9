"""Choosing the features of a very wide table that a card may use."""

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.data.values import Array

MOST_FEATURES = 500
_BINS = 6  # of a number


def screen_features(schema: Schema, codes: Array, answers: Array) -> tuple[Schema, Array]:
    """Keep only the MOST_FEATURES features that best predict the model's `answers`.

    Each feature is scored alone, by the variance that it explains. Returns the kept features'
    schema and their columns of the encoded rows `codes`. A narrower table is returned whole.
    """
    if len(schema) <= MOST_FEATURES:
        return schema, codes
    centred, merits = answers - answers.mean(axis=1, keepdims=True), []
    chance = centred.var(axis=1).sum()  # what each further bin explains by luck
    for feature, column in zip(schema.features, codes.T, strict=True):
        if feature.discrete:
            bins = feature.cells(column)
        else:  # gaps sort last
            ordered = np.sort(column[:1000])
            bins = np.searchsorted(ordered[:: -(-len(ordered) // _BINS)][1:], column)
        counts = np.bincount(bins)
        sums = np.array([np.bincount(bins, own) for own in centred])
        explained = (sums**2 / np.maximum(counts, 1)).sum()
        merits.append(explained - chance * (np.count_nonzero(counts) - 1))
    kept = np.sort(np.argsort(-np.array(merits), kind="stable")[:MOST_FEATURES])
    return Schema(tuple(schema.features[i] for i in kept)), codes[:, kept]
