"""Shortening the changes of a diagram's counterfactual, for which any value of a cell will do."""

from collections.abc import Callable

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import Among, Interval
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array


def least_change(
    schema: Schema, home: Array, found: Array, where: Constraint, accept: Callable[[Array], Array]
) -> Array:
    """Give each changed integer or ordered category the value nearest to the row's that works.

    Args:
        schema: the diagram's features, with their cuts.
        home: the given row, encoded.
        found: its counterfactual, encoded.
        where: a resolved formula that the counterfactual must meet.
        accept: takes encoded rows, and says for each whether it gets the wanted answer.

    Returns:
        The encoded counterfactual, which changes the same features as `found`.
    """
    changed = np.flatnonzero(abs(found - home) > 0).tolist()
    values = {i: _candidates(schema.features[i], home[i], where) for i in changed}
    while True:
        for i, own in values.items():
            nearer = own[abs(own - home[i]) < abs(found[i] - home[i])]
            rows = np.tile(found, (len(nearer), 1))
            rows[:, i] = nearer
            if len(rows) and len(rows := rows[accept(rows) & where.holds(Rows(schema, rows))]):
                found = rows[0]
                break
        else:
            return found


def _candidates(feature: Feature, home: float, where: Constraint) -> Array:
    """List the codes of a feature at which an answer or the formula `where` can start to hold.

    The nearest to the code `home` comes first. Only an integer or an ordered category has any.
    """
    ends = [home, *feature.cuts]

    def note(test: Constraint) -> Constraint:
        if isinstance(test, Among | Interval) and test.name == feature.name:
            own = test.values if isinstance(test, Among) else (test.low, test.high)
            ends.extend(map(feature.code, own))
        return test

    if feature.whole:
        where.substitute(note)
        codes = np.unique(np.floor(ends)[:, None] + [-1, 0, 1])
    elif home not in (codes := feature.codes[: len(feature.listed)]) or not feature.ordered:
        return codes[:0]
    codes = codes[abs(codes - home) > 0]
    return codes[np.argsort(abs(codes - home), kind="stable")]
