"""Estimating how many inputs meet the constraint "observed", without building its diagram."""

import numpy as np

from pyrulex.constraints.builders import observed
from pyrulex.constraints.formula import Constraint, all_of, conjuncts
from pyrulex.constraints.observed_pairs import SeenPairs, mentions_observed, with_seen_pairs
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array

_WALKS = 500
_PLENTY = 1e100  # at which a count stops, short of an overflow


def observed_count(constraint: Constraint, schema: Schema, codes: Array | None) -> float | None:
    """Estimate how many inputs meet a constraint that demands the keyword `observed`.

    That keyword allows only pairs of values that occur together in the encoded rows `codes`. The
    method is Knuth's unbiased estimate of a search tree's size, by random walks that give each
    feature a value in turn. Return None for any other constraint.
    """
    demands = mentions_observed(constraint, schema) and observed in conjuncts(constraint)
    if codes is None or not demands or not schema.finite:
        return None
    seen, random = SeenPairs(schema, codes, bins=True), np.random.default_rng(0)
    walks, weights = np.empty((_WALKS, len(schema))), np.ones(_WALKS)
    allowed = np.full((_WALKS, seen.words), np.iinfo(np.uint64).max, np.uint64)
    for i, (feature, partners) in enumerate(zip(seen.columns, seen.partners, strict=True)):
        if i:
            flags = np.unpackbits(allowed.view(np.uint8), axis=1)
            choices = flags[:, seen.starts[i] : seen.starts[i + 1]]
        else:
            choices = np.tile(partners.any(axis=1), (_WALKS, 1))
        weights = np.minimum(weights * choices.sum(axis=1), _PLENTY)
        cells = (choices * random.random(choices.shape)).argmax(axis=1)
        allowed &= partners[cells]
        walks[:, schema.index[feature.name]] = feature.cell_codes[cells]
    rest = all_of(part for part in conjuncts(constraint) if part != observed)
    valid = with_seen_pairs(rest, schema, codes).holds(Rows(schema, walks))
    return float((weights * valid).mean())
