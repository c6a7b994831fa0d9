"""Sampling and labelling the rows that a card is fitted to, favouring the decision boundary."""

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.scorecard.points import Targets
from pyrulex.methods.surrogate.problem import Problem

_POOL = 100_000  # rows that the model labels
_ROWS = 30_000  # of those, that are kept
_CELLS = 6_000_000  # rows times features, so that a wide table has fewer rows
_MOST_CELLS = 12_000_000  # up to which it still has 10,000
_SHARPNESS = 5  # the card is to give the model's answers, more than its probabilities


def labelled_rows(problem: Problem) -> tuple[Array, Array, Array]:
    """Draw the real and synthetic rows that a scorecard is fitted to, with the model's answers.

    Rows near the decision boundary are favoured. Returns the encoded rows, their importance
    weights, and the model's value or class probabilities in the shape (outputs, rows).
    """
    model, random = problem.model, problem.random
    columns = len(problem.schema)
    fewest = min(10_000, _MOST_CELLS // columns)
    pool = problem.in_time(max(fewest, int(problem.effort * min(_POOL, _CELLS // columns))))
    size = pool * _ROWS / _POOL / max(1, len(model.labels) / 3) ** 0.5
    given = problem.codes[random.permutation(len(problem.codes))[:pool]]
    count = pool - len(given)
    recombined = _recombined_rows(problem, int(count * 0.7))
    moved = problem.neighbourhood.sample(count - len(recombined))
    codes = np.concatenate([given, recombined, moved])
    weights = np.ones(len(codes))
    weights[len(given) :] = min(1, 5000 / len(given))  # many given rows speak for themselves
    if model.task == "value":
        answers, chances = model.decide(codes, exactly=False)[None], weights
    else:
        answers = _probabilities(problem, codes)
        top = np.sort(answers, axis=0)[-2:]
        margin = np.log(top[-1] + 1e-12) - np.log(top[0] + 1e-12)
        chances = weights * (0.05 + np.exp(-margin / max(np.quantile(margin, 0.3), 1e-9)))
    factor = size / chances.sum()
    for _ in range(8):
        factor *= size / np.minimum(factor * chances, 1).sum()
    chances = np.minimum(factor * chances, 1)
    kept = random.random(len(codes)) < chances
    return codes[kept], (weights / chances)[kept], answers[:, kept]


def _probabilities(problem: Problem, codes: Array) -> Array:
    """Get the model's class probabilities for the encoded rows `codes`, as (classes, rows).

    Where they contradict the model's prediction, the predicted class gets the probability 1.
    """
    decisions = problem.model.decide(codes, exactly=False)
    found, sure = problem.model.probabilities(codes), problem.model.indicators(decisions)
    return np.where((found.argmax(axis=1) == decisions)[:, None], found, sure).T


def _recombined_rows(problem: Problem, count: int) -> Array:
    """Make up to `count` valid rows, by mixing a real row's values with those of other rows.

    Most of the borrowed values come from its neighbours.
    """
    near, random = problem.neighbourhood, problem.random
    bases, features = near.codes.copy(), len(problem.schema)
    bases[:, near.gappy] = np.where(near.absent, np.nan, bases[:, near.gappy])
    own = random.integers(len(bases), size=(count, 1))
    others = near.neighbours[own, random.integers(near.neighbours.shape[1], size=(count, features))]
    from_any_row = random.random(others.shape) < 0.1
    others = np.where(from_any_row, random.integers(len(bases), size=others.shape), others)
    rows = bases[np.where(random.random(others.shape) < 0.4, others, own), range(features)]
    return rows[near.is_valid(rows)]


def targets_of(
    answers: Array, weights: Array, is_value: bool, sharpness: float = _SHARPNESS
) -> Targets:
    """Make the targets that a scorecard is fitted to, from the model's `answers` and row `weights`.

    `answers` has the shape (outputs, rows). If `is_value`, they are standardised regression values.
    Otherwise they are probabilities, which are raised to the power `sharpness` and normalised.
    """
    if not is_value:
        answers = (answers / answers.max(axis=0)) ** sharpness
        answers = (answers / answers.sum(axis=0))[-1 if len(answers) == 2 else 0 :]
    return Targets(
        answers.astype(np.float32), (weights / weights.sum()).astype(np.float32), is_value
    )
