"""The registry of the kinds of question, and what their checks share.

A question takes a case and a random generator. It returns whether it was decided, or raises a
FalseAnswer.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_questions.case import Case, require
from experiments.random_questions.formulas import (
    Formula,
)
from experiments.random_questions.registry import Registry

QUESTIONS = Registry()
TIMEOUT = 3  # seconds; nearly all questions take a few milliseconds


def is_classifier(case: Case) -> bool:
    return not case.is_regression


def has_exact_rules(case: Case) -> bool:
    is_discrete = all(c.is_complete or c.name in case.model.edges for c in case.columns)
    return is_discrete and not case.is_regression and "ranges" not in case.limits


def has_same_diagram(case: Case) -> bool:
    """Whether the exact rules have the audit's valid inputs. Bins go on beyond the range of X."""
    return has_exact_rules(case) and not case.model.edges


def is_settled(case: Case, verdict: Any, breaking: np.ndarray) -> bool:
    """For a black box, "undecided" is the right verdict on a claim that no input is `breaking`."""
    require(case.can_prove or not verdict, "a claim about a black box is proven")
    return bool(verdict.status != "undecided" or not (case.can_prove or breaking.any()))


def nearly(case: Case, formula: Formula, row: np.ndarray, answer: np.ndarray) -> bool:
    """Whether a formula holds of one row, but for the effect of its batch on a regression."""
    shifts = (-case.noise, 0, case.noise) if case.is_regression else (0,)
    return any(formula.holds(row, answer + shift)[0] for shift in shifts)


def limit_near(case: Case, random: Generator, answer: float) -> float:
    """A number close to a regression's answer, and clear of all its answers on the grid."""
    least = 10 * case.noise if case.is_complete else 0.02
    while True:
        limit = answer + random.choice([-1, 1]) * least * (0.5 / least) ** random.random()
        if abs(case.answers - limit).min() > case.noise:
            return float(limit)
