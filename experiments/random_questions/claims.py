"""Random claims for `holds`, and the checks of their verdicts."""

from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.case import Case, require
from experiments.random_questions.formulas import (
    TRUE,
    Formula,
    answer_compared,
    compared,
    condition,
    linear_premise,
    premise,
)
from experiments.random_questions.models import CLASSES
from experiments.random_questions.questions import (
    QUESTIONS,
    TIMEOUT,
    has_same_diagram,
    is_classifier,
    is_settled,
    limit_near,
    nearly,
)


def _check_claim(case: Case, asked: Any, claim: Formula) -> bool:
    verdict = asked.holds(claim.text, timeout=TIMEOUT)
    about = f"holds({claim.text!r}) is {verdict.status}"
    require(bool(verdict) == (verdict.status == "proven"), f"{about}, but {bool(verdict)}")
    could_break = case.valid & np.any(
        [~claim.holds(case.grid, np.full(len(case.grid), a)) for a in case.possible_answers], axis=0
    )
    breaking = case.clear & ~claim.holds(case.grid, case.answers)
    if verdict.status == "proven":
        case.require_none(breaking, about)
        require(could_break.any() or not case.is_complete, f"{about}, but is vacuous")
    elif verdict.status == "vacuous":
        case.require_none(could_break, about)
    elif verdict.status == "refuted":
        example = verdict.counterexample
        require(nearly(case, ~claim, *case.example(example)), f"{about} by {example}")
        case.require_origin(example, breaking[case.in_X].any() and not case.is_regression, about)
    is_sure = case.clear[case.in_X] & (not case.is_regression)
    require((verdict.rows == breaking[case.in_X])[is_sure].all(), f"{about}, with the wrong rows")
    return is_settled(case, verdict, breaking)


def _random_claim(case: Case, random: Generator, draw: Any = premise) -> Formula:
    given = draw(random, case.columns)
    if case.is_regression:
        reached = case.answers[case.valid & given.holds(case.grid, None)]
        sign, end = pick(random, [("<=", reached.max(initial=-3)), (">", reached.min(initial=3))])
        return given.implies(answer_compared(sign, limit_near(case, random, end)))
    one, other = (case.answer_is(pick(random, case.possible_answers)) for _ in range(2))
    return given.implies(pick(random, [one, one | other, ~one | condition(random, case.columns)]))


def _borderline_claim(case: Case, random: Generator) -> Formula:
    """A claim that only just holds on the grid, or that one more condition would make hold."""
    k = case.some_row(random)
    others = case.valid & (case.answers != case.answers[k])
    wide = narrow = TRUE
    for _ in range(40):
        test = condition(random, case.columns)
        kept = test.holds(case.grid, None)
        test, kept = (test, kept) if kept[k] else (~test, ~kept)
        if (others & ~kept).any():
            wide, narrow, others = narrow, narrow & test, others & kept
        if not others.any():
            break
    return pick(random, [wide, narrow]).implies(case.answer_is(case.answers[k]))


@QUESTIONS.add(25)
def holds(case: Case, random: Generator) -> bool:
    return _check_claim(case, case.audit, _random_claim(case, random))


@QUESTIONS.add(30, is_classifier)
def holds_barely(case: Case, random: Generator) -> bool:
    return _check_claim(case, case.audit, _borderline_claim(case, random))


@QUESTIONS.add(12)
def holds_linear(case: Case, random: Generator) -> bool:
    return _check_claim(case, case.audit, _random_claim(case, random, linear_premise))


def _check_outputs(case: Case, random: Generator, asked: Any, names: list[str]) -> bool:
    """Check a claim that bounds one of the model's outputs, or a sum of two, near its extreme."""
    given = pick(random, [premise, linear_premise])(random, case.columns)
    chosen = random.permutation(len(names))[: random.integers(1, 3)]
    weights = random.choice([-2, -1, 1, 3], len(chosen))
    sums = case.outputs[:, chosen] @ weights
    reached = case.valid & given.holds(case.grid, None)
    noise = 5 * case.noise
    least = 10 * noise if case.is_complete else 0.02
    step = random.choice([-1, 1]) * least * (0.2 / least) ** random.random()
    limit = float(sums[reached if reached.any() else case.valid].max() + step)
    text = " + ".join(f"{w} * {names[k]}" for w, k in zip(weights, chosen, strict=True))
    claim = f"({given.text}) -> {text} <= {limit!r}"
    verdict = asked.holds(claim, timeout=TIMEOUT)
    about = f"holds({claim!r}) is {verdict.status}"
    if verdict.status == "refuted":
        row, _ = case.example(example := verdict.counterexample)
        total = case.model.outputs(case.as_returned(example))[0, chosen] @ weights
        require(given.holds(row, None)[0] and total > limit - noise, f"{about} by {example}")
    elif verdict.status != "undecided":
        case.require_none(reached & (sums > limit + noise), about)
        is_vacuous = case.is_complete and not reached.any()
        require(not (verdict and is_vacuous), f"{about}, but is vacuous")
    return is_settled(case, verdict, reached & (sums > limit + noise))


@QUESTIONS.add(8, is_classifier)
def holds_probability(case: Case, random: Generator) -> bool:
    labels = ["y0", "y1"] if case.model.head == "independent" else CLASSES
    names = [f"p({label})" for label in labels[: case.outputs.shape[1]]]
    return _check_outputs(case, random, case.audit, names)


@QUESTIONS.add(15, lambda case: case.model.head == "independent")
def holds_several_values(case: Case, random: Generator) -> bool:
    return _check_outputs(case, random, case.audit_of_values, ["y0", "y1"])


@QUESTIONS.add(2)
def holds_beyond_range(case: Case, random: Generator) -> bool:
    j = pick(random, [j for j, column in enumerate(case.columns) if column.is_number])
    beyond = compared(case.columns[j], j, ">", np.nanmax(case.columns[j].axis))
    answer = answer_compared("<=", 0) if case.is_regression else case.answer_is(0)
    claim = beyond.implies(answer).text
    status = case.audit.holds(claim, timeout=TIMEOUT).status
    require(status in ("vacuous", "undecided"), f"holds({claim!r}) is {status}, not vacuous")
    return bool(status == "vacuous")


@QUESTIONS.add(6, has_same_diagram)
def diagram_holds(case: Case, random: Generator) -> bool:
    claim = pick(random, [_random_claim, _borderline_claim])(case, random)
    return _check_claim(case, case.diagram, claim)
