"""The constraint that is learnt from rows: each pair of values occurs together in one of them."""

from itertools import combinations_with_replacement

import numpy as np

from pyrulex.constraints.builders import implies, observed, value_test
from pyrulex.constraints.formula import Constraint, all_of, conjuncts, var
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


def new_invalid_share(constraint: Constraint, schema: Schema, codes: Array | None) -> float | None:
    """The share of rows that would not be `observed` if each in turn were left out of the data.

    That estimates the share of new rows. It is None unless the constraint demands `observed`.
    """
    if codes is None or "observed" in schema.index or observed not in conjuncts(constraint):
        return None
    cells = [f.cells(column) for f, column in zip(schema.features, codes.T, strict=True)]
    alone = np.zeros(len(codes), bool)
    for i, j in combinations_with_replacement(range(len(schema)), 2):
        pairs = cells[i] * schema.features[j].cell_count + cells[j]
        alone |= np.bincount(pairs)[pairs] == 1
    return float(alone.mean())


def _pairs(schema: Schema, order: list[str], codes: Array) -> Constraint:
    """Each value restricts the features below it, which keeps the conjunction's BDDs small."""
    features = [schema[name] for name in order]
    values = [f.cells(codes[:, schema.index[f.name]]) for f in features]
    parts = []
    for i, feature in enumerate(features):
        seen = np.bincount(values[i], minlength=feature.cell_count) > 0
        parts += _among(feature, seen)
        tables = []
        for other, column in zip(features[i + 1 :], values[i + 1 :], strict=True):
            together = np.zeros((feature.cell_count, other.cell_count), bool)
            together[values[i], column] = True
            tables.append((other, together))
        for cell in np.flatnonzero(seen).tolist():
            allowed = [test for other, table in tables for test in _among(other, table[cell])]
            if allowed:
                parts.append(implies(_in_cell(feature, cell), all_of(allowed)))
    return all_of(parts)


def _in_cell(feature: Feature, cell: int) -> Constraint:
    if feature.discrete:
        return var(feature.name) == feature.cell_values[cell]
    return value_test(feature, [cell])


def _among(feature: Feature, allowed: Array) -> list[Constraint]:
    return [] if allowed.all() else [value_test(feature, np.flatnonzero(allowed))]
