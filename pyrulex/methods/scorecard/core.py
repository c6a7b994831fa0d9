"""The scorecard method's entry point: label rows, choose terms, and round their points."""

import numpy as np

from pyrulex._util.deadline import seconds_until_due
from pyrulex._util.progress import reporter
from pyrulex.data.identifiers import identifiers
from pyrulex.data.values import Array
from pyrulex.methods.scorecard.atoms import Atoms
from pyrulex.methods.scorecard.points import Targets
from pyrulex.methods.scorecard.rounding import round_points
from pyrulex.methods.scorecard.sample import labelled_rows, targets_of
from pyrulex.methods.scorecard.screening import screen_features
from pyrulex.methods.scorecard.search import TermSearch
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.scorecard.card import Card, CardTerm

_ROUNDS = 80  # of exchanges, for one score
_FEWEST_TERMS = 5  # that are tried however short the time is


def solve(problem: Problem, max_conditions: int = 40) -> Card:
    """Fit a scorecard to the problem's model, and return its table of points as a `Card`.

    The scorecard's terms have at most `max_conditions` conditions in all.
    """
    codes, weights, answers = labelled_rows(problem)
    is_value, shift, unit = problem.model.task == "value", 0.0, 1.0
    if is_value:
        shift, unit = float(answers.mean()), float(answers.std()) or 1.0
    elif len(answers) < 2:
        return Card((0.0,), ())
    schema, codes = screen_features(problem.schema, codes, answers)
    atoms = Atoms(schema, codes, identifiers(problem.schema, problem.codes))
    targets = targets_of((answers - shift) / unit, weights, is_value)
    search = TermSearch(atoms, targets, max_conditions, problem.random)
    with reporter(problem.progress, "choosing terms") as report:
        for changes in search.run(_ROUNDS // len(targets.wanted)):
            if report:
                report("terms tried", changes)
            if changes >= _FEWEST_TERMS and not seconds_until_due():
                break
    slopes = [next((k for k in term if atoms.sign[k]), None) for term in search.terms]
    spreads = np.array([1 if k is None else atoms.spread[atoms.feature[k]] for k in slopes])
    is_slope = np.array([k is not None for k in slopes])
    printed, unit = round_points(search.points.refit(10), spreads, is_slope, unit, shift)
    terms = [
        CardTerm(
            tuple(atoms.condition(k) for k in term if k != slope),
            tuple(points),
            None if slope is None else atoms.slope(slope),
        )
        for term, slope, points in zip(search.terms, slopes, printed.T.tolist(), strict=True)
        if term and any(points)
    ]
    scale = 1.0
    if not is_value:
        scores = (printed * spreads / unit) @ search.points.columns
        scale = unit / _calibration(scores, targets_of(answers, weights, False, sharpness=1))
    return Card(tuple(printed[:, 0].tolist()), tuple(terms), float(f"{scale:.3g}"))


def _calibration(scores: Array, targets: Targets) -> float:
    """Find the factor that best turns a scorecard's `scores` into logits.

    It minimises the log loss against `targets`, which hold the model's probabilities.
    """
    factors = np.geomspace(0.01, 4, 80)
    losses = [targets.predict_with_loss(factor * scores)[1] @ targets.weights for factor in factors]
    return float(factors[np.argmin(losses)])
