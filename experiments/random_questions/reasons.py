"""Reasons and rules, and the checks that they are true."""

from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.case import Case, require
from experiments.random_questions.formulas import (
    premise,
)
from experiments.random_questions.questions import (
    QUESTIONS,
    TIMEOUT,
    has_exact_rules,
    has_same_diagram,
)
from pyrulex.constraints import all_of


def _check_reason(case: Case, random: Generator, asked: Any) -> bool:
    k = case.some_row(random)
    rule = asked.explain(case.frame.iloc[[k]], timeout=TIMEOUT)
    covered = np.zeros(len(case.grid), bool)
    covered[case.valid] = rule.covers(case.frame[case.valid])
    about = f"explain gives '{rule}'"
    require(covered[k], f"{about}, which does not cover its row {case.grid[k]}")
    main = rule.main.covers(case.X)
    is_right = rule.main.covers(case.frame.iloc[[k]])[0] and rule.main.support == main.sum()
    require(is_right and len(rule.main.conditions) <= 4, f"{about}, with wrong main conditions")
    if case.is_regression:
        low, high = map(float, rule.label.split(" <= y0 <= "))
        is_wrong = (case.answers < low - case.noise) | (case.answers > high + case.noise)
    else:
        require(rule.label == case.spelt(case.answers[k]), f"{about} for {case.grid[k]}")
        is_wrong = case.answers != case.answers[k]
    if not case.can_prove:
        require(not rule.proven and not rule.minimal, f"{about}, proven for a black box")
        return True
    require(getattr(rule, "proven", True), f"{about}, which is not proven")
    case.require_none(covered & case.clear & is_wrong, about)
    if rule.conditions and not case.is_regression and getattr(rule, "minimal", True):
        rest = list(rule.conditions)
        dropped = rest.pop(random.integers(len(rest)))
        claim = ~all_of(rest) | case.answer_is(case.answers[k]).text
        require(not asked.holds(claim, timeout=TIMEOUT), f"{about}, but {dropped} can be dropped")
    return True


@QUESTIONS.add(6)
def explain(case: Case, random: Generator) -> bool:
    return _check_reason(case, random, case.audit)


@QUESTIONS.add(2, has_same_diagram)
def diagram_explain(case: Case, random: Generator) -> bool:
    return _check_reason(case, random, case.diagram)


def _check_predictions(case: Case, rules: Any, covered: np.ndarray, about: str) -> None:
    is_wrong = np.zeros(len(case.grid), bool)
    if covered.any():
        differs = rules.predict(case.frame[covered]) != case.predicted(case.answers[covered])
        is_wrong[covered] = differs.reshape(covered.sum(), -1).any(axis=1)
    case.require_none(is_wrong & case.clear, f"{about} are wrong")


@QUESTIONS.add(0.3, lambda case: case.model.head not in ("value", "independent"))
def proven_rules(case: Case, random: Generator) -> bool:
    limits: dict[str, Any] = {"label": case.spelt(0), "without": case.names[:1], "max_length": 2}
    limits = limits if random.random() < 0.5 else {}
    rules = case.audit.rules(4, 0.3, random_state=int(random.integers(100)), **limits)
    for rule in rules.summary.rules if limits else ():
        is_within = rule.label == limits["label"] and len(rule.conditions) <= 2
        require(
            is_within and case.names[0] not in all_of(rule.conditions).features,
            f"{rule} breaks {limits}",
        )
    covered = rules.covers(case.frame)
    case.require_none(covered & ~case.valid, "proven rules cover invalid inputs")
    _check_predictions(case, rules, covered, "proven rules")
    return True


@QUESTIONS.add(1.5, has_exact_rules)
def exact_rules(case: Case, random: Generator) -> bool:
    covered = case.diagram.covers(case.frame)
    case.require_none(covered != case.valid, "exact rules have other valid inputs")
    _check_predictions(case, case.diagram, covered, "exact rules")
    return True


@QUESTIONS.add(1, lambda case: has_same_diagram(case) and case.model.head != "independent")
def diagram_count(case: Case, random: Generator) -> bool:
    if any(column.known for column in case.columns):  # some spellings may count as one
        return exact_rules(case, random)
    where, answer = premise(random, case.columns), pick(random, case.possible_answers)
    found = case.diagram.count(case.spelt(answer), where=where.text)
    counted = (case.valid & (where & case.answer_is(answer)).holds(case.grid, case.answers)).sum()
    ties = (case.valid & ~case.clear).sum()
    require(abs(found - counted) <= ties, f"count({where.text!r}) is {found}, not {counted}")
    return True
