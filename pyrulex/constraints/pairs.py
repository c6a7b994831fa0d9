"""The constraint that is learnt from rows: each pair of values occurs together in one of them."""

import numpy as np

from pyrulex.constraints.builders import implies, observed, value_test
from pyrulex.constraints.formula import Constraint, all_of, var
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError

DESCRIPTION = "each pair of values occurs together in some row of the data"


def with_observed(
    constraint: Constraint, schema: Schema, order: list[str], codes: Array | None
) -> tuple[Constraint, str]:
    """The constraint with `observed` spelt out and resolved, and a short description of it."""

    def replace(test: Constraint) -> Constraint:
        if test != observed or "observed" in schema.index:
            return test
        if codes is None:
            raise InputError('the constraint "observed" needs the rows X')
        return _pairs(schema, order, codes)

    description = str(constraint)
    if "observed" in constraint.features and "observed" not in schema.index:
        description = (
            DESCRIPTION if constraint == observed else f"{constraint} (observed: {DESCRIPTION})"
        )
    return constraint.substitute(replace).resolve(schema), description


def _pairs(schema: Schema, order: list[str], codes: Array) -> Constraint:
    """Each value restricts the features below it, which keeps the conjunction's BDDs small."""
    features = [schema[name] for name in order]
    values = [(codes[:, schema.index[f.name]] - f.codes[0]).astype(np.intp) for f in features]
    parts = []
    for i, feature in enumerate(features):
        seen = np.bincount(values[i], minlength=len(feature.values)) > 0
        parts += _among(feature, seen)
        tables = []
        for other, column in zip(features[i + 1 :], values[i + 1 :], strict=True):
            together = np.zeros((len(feature.values), len(other.values)), bool)
            together[values[i], column] = True
            tables.append((other, together))
        for value in np.flatnonzero(seen):
            allowed = [test for other, table in tables for test in _among(other, table[value])]
            if allowed:
                parts.append(implies(var(feature.name) == feature.values[value], all_of(allowed)))
    return all_of(parts)


def _among(feature: Feature, allowed: Array) -> list[Constraint]:
    return [] if allowed.all() else [value_test(feature, np.flatnonzero(allowed))]
