"""Finding features that the rules leave out, although changing one alone changes the prediction."""

from collections.abc import Collection

import numpy as np

from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.results.guarantee import Omissions

_VALUES = 8  # tried for each feature
_FEWEST_ROWS, _MOST_ROWS = 40, 1000
_QUESTIONS, _CELLS = 40_000, 100_000_000  # the most rows put to the model, and numbers in them
_MARGIN = 0.1  # of a regression's standard deviation; a smaller change does not count


def find_omissions(problem: Problem, used: Collection[str]) -> Omissions | None:
    """Measure how often the model's prediction changes when one feature outside `used` changes.

    Each such feature takes other values of its column, wherever the row stays valid. The result
    is None if every feature is used, or if no row is valid.

    Up to eight values are tried in up to 1,000 rows, so other values may change more. In a
    regression, a change counts from a tenth of the answers' standard deviation. On a very wide
    table only some features are tried.
    """
    model, codes, constraint = problem.model, problem.codes, problem.constraint
    schema, random = model.schema, np.random.default_rng(0)
    absent = [i for i, name in enumerate(schema.names) if name not in used]
    if not absent:
        return None
    codes = codes[random.permutation(len(codes))[: 20 * _MOST_ROWS]]
    rows = codes[constraint.holds(Rows(schema, codes))]
    if not len(rows):
        return None
    values = {int(i): _values_to_try(codes[:, i]) for i in random.permutation(absent)}
    budget = problem.in_time(min(_QUESTIONS, _CELLS // int(schema.offsets[-1])))
    costs = np.cumsum([len(own) for own in values.values()])
    rows = rows[: np.clip(budget // costs[-1], _FEWEST_ROWS, _MOST_ROWS)]
    tried = list(values)[: max(1, int((costs * len(rows) <= budget).sum()))]
    answers = model.decide(rows, exactly=False)
    margin = float(_MARGIN * answers.std()) if model.task == "value" else None
    shares = []
    for i in sorted(tried):
        changed = np.tile(rows, (len(values[i]), 1))
        changed[:, i] = values[i].repeat(len(rows))
        origin = np.arange(len(changed)) % len(rows)
        keep = (changed[:, i] != rows[origin, i]) & constraint.holds(Rows(schema, changed))
        change = np.abs(model.decide(changed[keep], exactly=False) - answers[origin[keep]])
        if count := len(np.unique(origin[keep][change > (margin or 0)])):
            shares.append((schema.names[i], count / len(rows)))
    shares.sort(key=lambda pair: -pair[1])
    return Omissions(tuple(shares), len(rows), len(tried), len(absent), margin)


def _values_to_try(column: Array) -> Array:
    """Pick a few distinct values of a column, evenly by rank from its lowest to its highest."""
    values = np.unique(column)
    return values[np.linspace(0, len(values) - 1, min(_VALUES, len(values))).round().astype(int)]
