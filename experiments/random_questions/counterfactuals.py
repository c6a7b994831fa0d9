"""Random goals for counterfactuals, and the checks of what is found."""

from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.case import Case, require
from experiments.random_questions.formulas import (
    Formula,
    answer_compared,
    compared,
    linear_premise,
    premise,
)
from experiments.random_questions.questions import (
    QUESTIONS,
    TIMEOUT,
    has_same_diagram,
    limit_near,
    nearly,
)
from experiments.random_questions.tables import frame
from pyrulex import UndecidedError

NEAREST = 1.0102  # an audit's nearest counterfactual is within 1% of the least distance


def _distances(
    case: Case, rows: np.ndarray, row: np.ndarray, in_changes: bool, costs: np.ndarray
) -> np.ndarray:
    steps = case.changed(rows, row).astype(float)
    if not in_changes:
        scaled = abs(rows - row) / np.nanstd(case.grid[case.in_X], axis=0)
        is_number = np.array([column.is_number for column in case.columns])
        steps = np.where(is_number & np.isfinite(scaled), scaled, steps)
    return np.asarray(steps @ costs)


def _draw_goal(
    case: Case, random: Generator, k: int, is_audit: bool
) -> tuple[Formula, dict[str, Any]]:
    """What the new input and its answer must meet, and the options that ask for that."""
    options: dict[str, Any] = {}
    if case.is_regression:
        limit = limit_near(case, random, random.choice(case.answers))
        goal = answer_compared(">=" if limit > case.answers[k] else "<=", limit)
        options["to"] = goal.text
    elif case.model.head != "independent" and random.random() < 0.5:
        wanted = pick(random, [a for a in case.possible_answers if a != case.answers[k]])
        goal, options["to"] = case.answer_is(wanted), case.spelt(wanted)
    elif (
        case.model.head != "independent" and is_audit and case.is_complete and random.random() < 0.3
    ):
        wanted = pick(random, [a for a in case.possible_answers if a != case.answers[k]])
        # The threshold lies in a wide gap between probabilities, so that rounding cannot matter.
        own = np.unique(np.r_[0, case.outputs[:, wanted], 1])
        limit = float((own[1:] + own[:-1])[np.diff(own).argmax()] / 2)
        options["to"] = f'p("{case.spelt(wanted)}") >= {limit!r}'

        def reaches(rows: np.ndarray, _: Any) -> np.ndarray:
            return case.model.outputs(frame(case.columns, rows))[:, wanted] >= limit

        goal = Formula(options["to"], reaches)
    else:
        goal = ~case.answer_is(case.answers[k])
    if random.random() < 0.3:
        where = pick(random, [premise, *[linear_premise] * is_audit])(random, case.columns)
        goal, options["where"] = goal & where, where.text
    elif random.random() < 0.3 and (
        ordered := [j for j, c in enumerate(case.columns) if c.is_clean and c.is_number]
    ):
        column, sign = case.columns[j := pick(random, ordered)], pick(random, ["<=", ">="])
        goal &= compared(column, j, sign, case.grid[k, j])
        options["where"] = f"{column.name} {sign} row.{column.name}"
    return goal, options


def _check_counterfactuals(case: Case, random: Generator, asked: Any, count: int) -> bool:
    k, in_changes = case.some_row(random), asked is not case.audit
    row, given = case.grid[k], case.frame.iloc[[k]]
    goal, options = _draw_goal(case, random, k, not in_changes)
    fixed = random.random(len(row)) < pick(random, [0, 0.4])
    options["fixed"] = [name for name, is_fixed in zip(case.names, fixed, strict=True) if is_fixed]
    costs = random.choice([0.1, 1, 5], len(row)) if random.random() < 0.3 else np.ones(len(row))
    options["cost"] = dict(zip(case.names, costs.tolist(), strict=True))
    changed = case.changed(case.grid, row)
    left = case.clear & goal.holds(case.grid, case.answers) & ~changed[:, fixed].any(axis=1)
    try:
        if count == 1:
            found = [asked.counterfactual(given, **options, timeout=TIMEOUT)]
        else:
            found = [*asked.counterfactuals(given, count, **options, timeout=TIMEOUT), None][:count]
    except UndecidedError:
        if case.can_prove or left.any():
            raise
        return True
    is_proven = found[0] is None or any(one is not None and one.nearest for one in found)
    require(case.can_prove or not is_proven, f"a black box has the proven result {found}")
    distances = _distances(case, case.grid, row, in_changes, costs)
    for place, one in enumerate(found):
        about = f"counterfactual {place + 1} of {row.tolist()} with {options} is {one!r}"
        if one is None:
            # A list that is short of `count` does not claim that there is no other.
            case.require_none(left & (place == 0), about)
            break
        new, answer = case.example(one)
        require(nearly(case, goal, new, answer), f"{about}, whose answer is {answer[0]}")
        if case.is_regression:
            is_labelled = abs(one.label - answer[0]) <= case.rounding + 1e-4
        else:
            is_labelled = np.array_equal(one.label, case.predicted(answer[0]))
        require(is_labelled, f"{about}, with the label {one.label} for {answer[0]}")
        if one.probability is not None and case.model.head != "independent":
            own = case.model.outputs(case.as_returned(one))[0, answer[0]]
            require(abs(one.probability - own) < 1e-3, f"{about}, whose probability is {own}")
        # A gap may come back as another kind of gap, if the model gives the same answer for it.
        is_listed = np.array([name in one.changes for name in case.names])
        new = np.where(case.gaps(new[0]) & case.gaps(row) & ~is_listed, row, new)
        moved = case.changed(new, row)[0]
        require((moved == is_listed).all(), f"{about}, but lists the changes {one.changes}")
        require(not moved[fixed].any(), f"{about}, which changes a fixed feature")
        distance = _distances(case, new, row, in_changes, costs)[0]
        is_measured = np.isclose(one.distance, distance, rtol=1e-4)
        require(is_measured, f"{about}, at a distance of {distance}, not {one.distance}")
        if one.nearest:
            case.require_none(left & (distances * NEAREST < distance), f"{about}, not the nearest")
        left &= ~changed[:, moved].all(axis=1)
    return True


@QUESTIONS.add(10)
def counterfactual(case: Case, random: Generator) -> bool:
    return _check_counterfactuals(case, random, case.audit, 1)


@QUESTIONS.add(2)
def counterfactuals(case: Case, random: Generator) -> bool:
    return _check_counterfactuals(case, random, case.audit, 3)


@QUESTIONS.add(3, has_same_diagram)
def diagram_counterfactuals(case: Case, random: Generator) -> bool:
    return _check_counterfactuals(case, random, case.diagram, pick(random, [1, 3]))
