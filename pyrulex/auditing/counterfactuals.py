"""The nearest valid inputs with another answer."""

from functools import partial
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget, TimeUp
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.constraints.row_values import with_row_values
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, UndecidedError
from pyrulex.prover.nearest import TOLERANCE, NearestSearch
from pyrulex.prover.prover import Prover
from pyrulex.prover.sampled_nearest import SampledNearest
from pyrulex.results.counterfactual import Counterfactual, CounterfactualGoal

_NONE_IN_TIME = (
    "the counterfactual is undecided: none was found in the time, nor is it proven that there is "
    "none. Try a longer timeout"
)


def counterfactuals(
    prover: Prover, codes: Array, goal: CounterfactualGoal, budget: Budget
) -> list[Counterfactual]:
    """Find the valid inputs nearest to the encoded row `codes` that get a wanted answer.

    `goal` gives that answer, the features to keep fixed, their costs, and the most results to
    return. The nearest comes first, and each later one keeps some feature that each earlier one
    changed. The list is empty only if it is proven that there is none.
    """
    schema = prover.domain.schema
    kept = {schema.index[name] for name in goal.fixed}
    where = with_row_values(goal.where, schema, codes).resolve(schema)
    formula = _target(prover, codes, goal.to) & where
    try:
        kind = NearestSearch if prover.can_prove else SampledNearest
        search = kind(prover, formula, codes, budget, goal.factors(schema))
    except TimeUp:
        raise UndecidedError(_NONE_IN_TIME) from None
    except LimitError as error:
        raise UndecidedError(f"the counterfactual is undecided: {error}") from None
    found: list[Counterfactual] = []
    choices = [frozenset(kept)]  # the sets of features to keep, of which any one will do
    while len(found) < goal.most and choices:
        best, proven = search.run(choices)
        if best is None:
            if found or proven:
                break
            if not prover.can_prove:
                raise UndecidedError(
                    "the counterfactual is undecided: none was found, and a black box allows no "
                    "proof that there is none"
                )
            raise UndecidedError(_NONE_IN_TIME)
        changed, new = search.changed(best), prover.row(best)
        decisions = prover.decide(best[None], False)
        changes = {schema.names[i]: new[schema.names[i]] for i in changed}
        found.append(
            Counterfactual(
                prover.row(codes),
                changes,
                prover.label(decisions),
                proven,
                float(search.distances(best[None])[0]),
                find_probability=partial(prover.probability, best, decisions[0]),
                tolerance=TOLERANCE - 1,
            )
        )
        wider = {
            own if own.intersection(changed) else own | {i} for own in choices for i in changed
        }
        choices = sorted(
            (own for own in wider if not any(other < own for other in wider)), key=sorted
        )
    return found if prover.can_prove else sorted(found, key=lambda each: each.distance)


def _target(prover: Prover, codes: Array, to: Any) -> Constraint:
    """Build the formula that a counterfactual must meet, from the user's wanted answer `to`.

    By default it asks for any other answer than the model gives on the encoded row `codes`.
    """
    if prover.model.task == "value" and not isinstance(to, str | Constraint):
        name = prover.answers[0].name
        raise InputError(f'a regression needs the answers to reach, such as to="{name} >= 300"')
    if to is None:
        return ~prover.is_decision(prover.decide(codes[None], False)[0])
    if isinstance(to, Constraint) or prover.model.task == "value":
        return _claim(prover, codes, to)
    if prover.model.task == "independent" and np.asarray(to).dtype == bool:  # as `.label` is
        if np.size(to) != len(prover.answers):
            raise InputError(
                f"to={to!r} must say of {len(prover.answers)} outputs whether each is on"
            )
        return prover.is_decision(np.ravel(to))
    try:
        return prover.is_label(to)
    except InputError:
        if not isinstance(to, str) or not (" " in to or "p(" in to):
            raise
    return _claim(prover, codes, to)


def _claim(prover: Prover, codes: Array, claim: Constraint | str) -> Constraint:
    """Resolve a claim in which `row.NAME` stands for a value of the encoded row `codes`."""
    return prover.formula(with_row_values(as_constraint(claim), prover.domain.schema, codes))
