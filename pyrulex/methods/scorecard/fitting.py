"""Finishing and measuring a scorecard, and choosing between a scorecard and a tree."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pyrulex.data.identifiers import recoded
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.methods.surrogate.assessment import measured_guarantee
from pyrulex.methods.surrogate.identifiers import card_schema
from pyrulex.methods.surrogate.omissions import find_omissions
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.methods.surrogate.unused_features import widen_unused_features
from pyrulex.methods.surrogate.validation import time_for_main_fit, validate
from pyrulex.results.result import Result
from pyrulex.scorecard.card import Card
from pyrulex.scorecard.scorecard import Scorecard

_COMPARED = 10_000  # rows of X, and as many new ones, on which results are compared


def suits_card(problem: Problem) -> bool:
    """Check that the model gives a single prediction for each row, as a scorecard does."""
    return problem.model.task != "independent" or len(problem.model.labels) == 1


def fit_card(problem: Problem, held: Array, solve: Callable[[Problem], Card]) -> Scorecard:
    """Fit a card with `solve`, and return it as a Scorecard with a measured guarantee.

    The fidelity is measured on the `held` rows, or by cross-validation if the problem has folds.
    """
    if not suits_card(problem):
        raise InputError(
            f"a scorecard gives one answer a row, but the model has {len(problem.model.labels)} "
            "labels that can be on together. Pass a function for one of them, or use "
            'method="distil", which gives a tree for each'
        )
    model = problem.model.with_one_answer()
    problem = replace(problem, model=model)

    def solved(own: Problem) -> Scorecard:
        card = solve(own)
        # A model that is a function may have revealed more labels than the card has scores for.
        labels = () if model.task == "value" else model.labels[: max(2, len(card.base))]
        return Scorecard(card, model.schema, labels, model.view)

    with time_for_main_fit(problem):
        found = solved(problem)
    validation = validate(problem, held, found._predict, lambda fold: solved(fold)._predict)
    used, every_row = found.card.features, np.concatenate([problem.codes, held])
    report = validation.report(model.labels if found.labels else ())
    guarantee = measured_guarantee(
        found, "scorecard", every_row, report, find_omissions(problem, used)
    )
    guarantee = replace(guarantee, conditions=found.condition_count)
    schema = card_schema(
        found.card, widen_unused_features(model, problem.codes[0], used), model, every_row
    )
    result = Scorecard(found.card, schema, found.labels, model.view, guarantee)
    result.observe(recoded(every_row, model.schema, schema))
    return result


def most_faithful(problem: Problem, results: Sequence[Result]) -> Result:
    """Choose the result with the least error on the problem's rows and on new ones near them.

    The held-out rows play no part in the choice, or the winner's fidelity would be
    overestimated.
    """
    model = problem.model
    rows = problem.codes[:: len(problem.codes) // problem.in_time(_COMPARED) + 1]
    errors = np.zeros(len(results))
    new = problem.neighbourhood.sample(problem.affordable(_COMPARED))
    for codes in filter(len, (rows, new)):
        wanted = model.answers(model.decide(codes, exactly=False))
        for k, result in enumerate(results):
            found = result._predict(recoded(codes, model.schema, result.schema))
            losses = (found - wanted) ** 2 if model.task == "value" else found != wanted
            errors[k] += losses.mean()
    return results[int(errors.argmin())]
