"""Each kind of question, with the check of its answer against the model's own.

A question takes a case and a random generator. It returns whether it was decided, or raises a
FalseAnswer.
"""

from collections.abc import Callable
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
from experiments.random_questions.registry import Registry
from pyrulex import UndecidedError

QUESTIONS = Registry()
TIMEOUT = 3  # seconds; nearly all questions take a few milliseconds
NEAREST = 1.0102  # an audit's nearest counterfactual is within 1% of the least distance

# Given the values of a column and the answers of two inputs: whether they break a claim on pairs
# by more than some slack.
Breaks = Callable[[Any, Any, Any, Any, float], np.ndarray]


def _is_classifier(case: Case) -> bool:
    return not case.is_regression


def _has_exact_rules(case: Case) -> bool:
    is_discrete = all(c.is_complete or c.name in case.model.edges for c in case.columns)
    return is_discrete and not case.is_regression and "ranges" not in case.limits


def _has_same_diagram(case: Case) -> bool:
    """Whether the exact rules have the audit's valid inputs. Bins go on beyond the range of X."""
    return _has_exact_rules(case) and not case.model.edges


def _is_settled(case: Case, verdict: Any, breaking: np.ndarray) -> bool:
    """For a black box, "undecided" is the right verdict on a claim that no input is `breaking`."""
    require(case.can_prove or not verdict, "a claim about a black box is proven")
    return bool(verdict.status != "undecided" or not (case.can_prove or breaking.any()))


# Claims


def _check_claim(case: Case, asked: Any, claim: Formula) -> bool:
    verdict = asked.holds(claim.text, timeout=TIMEOUT)
    about = f"holds({claim.text!r}) is {verdict.status}"
    require(bool(verdict) == (verdict.status == "proven"), f"{about}, but {bool(verdict)}")
    could_break = case.valid & np.any(
        [~claim.holds(case.grid, np.full(len(case.grid), a)) for a in case.possible_answers], axis=0
    )
    if verdict.status == "proven":
        case.require_none(case.clear & ~claim.holds(case.grid, case.answers), about)
        require(could_break.any() or not case.is_complete, f"{about}, but is vacuous")
    elif verdict.status == "vacuous":
        case.require_none(could_break, about)
    elif verdict.status == "refuted":
        example = verdict.counterexample
        require(_nearly(case, ~claim, *case.example(example)), f"{about} by {example}")
    return _is_settled(case, verdict, case.clear & ~claim.holds(case.grid, case.answers))


def _nearly(case: Case, formula: Formula, row: np.ndarray, answer: np.ndarray) -> bool:
    """Whether a formula holds of one row, but for the effect of its batch on a regression."""
    shifts = (-case.noise, 0, case.noise) if case.is_regression else (0,)
    return any(formula.holds(row, answer + shift)[0] for shift in shifts)


def _limit_near(case: Case, random: Generator, answer: float) -> float:
    """A number close to a regression's answer, and clear of all its answers on the grid."""
    least = 10 * case.noise if case.is_complete else 0.02
    while True:
        limit = answer + random.choice([-1, 1]) * least * (0.5 / least) ** random.random()
        if abs(case.answers - limit).min() > case.noise:
            return float(limit)


def _random_claim(case: Case, random: Generator, draw: Any = premise) -> Formula:
    given = draw(random, case.columns)
    if case.is_regression:
        reached = case.answers[case.valid & given.holds(case.grid, None)]
        sign, end = pick(random, [("<=", reached.max(initial=-3)), (">", reached.min(initial=3))])
        return given.implies(answer_compared(sign, _limit_near(case, random, end)))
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


@QUESTIONS.add(30, _is_classifier)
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
    return _is_settled(case, verdict, reached & (sums > limit + noise))


@QUESTIONS.add(8, _is_classifier)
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


@QUESTIONS.add(6, _has_same_diagram)
def diagram_holds(case: Case, random: Generator) -> bool:
    claim = pick(random, [_random_claim, _borderline_claim])(case, random)
    return _check_claim(case, case.diagram, claim)


# Pairs


def _paired(case: Case, j: int, breaks: Breaks, slack: float) -> np.ndarray:
    """Which inputs are one of a valid pair that differs in column j and breaks the claim."""

    def sides(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lines = np.moveaxis(flat.reshape(case.shape), j, -1)
        return lines[..., :, None], lines[..., None, :]

    broken = breaks(*sides(case.grid[:, j]), *sides(case.answers), slack)
    broken = broken & np.logical_and(*sides(case.clear if slack else case.valid))
    broken &= np.maximum(*sides(case.margins)) >= slack
    return np.moveaxis(broken.any(axis=-1) | broken.any(axis=-2), -1, j).ravel()


def _check_pairs(
    case: Case, random: Generator, verdict: Any, j: int, breaks: Breaks, about: str
) -> bool:
    about = f"{about} is {verdict.status}"
    surely = _paired(case, j, breaks, case.rounding)
    if verdict.status == "refuted":
        (one, first), (other, second) = map(case.example, verdict.pair)
        differing = np.flatnonzero(case.changed(one, other)).tolist()
        is_broken = breaks(one[:, j], other[:, j], first, second, 0)
        is_broken |= breaks(other[:, j], one[:, j], second, first, 0)
        require(differing == [j] and is_broken[0], f"{about} by {verdict.pair}")
    elif verdict.status != "undecided":
        case.require_none(surely, about)
    if random.random() < 0.3:
        rows, in_X = verdict.rows, np.zeros((2, len(case.grid)), bool)
        in_X[:, case.in_X] = np.ma.filled(rows, False), np.ma.filled(~rows, False)
        case.require_none(in_X[1] & surely, f"{about}, and its rows lack")
        if case.columns[j].is_complete and case.clear.sum() == case.valid.sum():
            extra = (
                in_X[0] & case.valid & ~_paired(case, j, breaks, -case.noise * case.is_regression)
            )
            case.require_none(extra, f"{about}, and its rows have")
    return _is_settled(case, verdict, surely)


def _check_independent(case: Case, random: Generator, asked: Any) -> bool:
    def breaks(_: Any, __: Any, first: Any, second: Any, slack: float) -> np.ndarray:
        return np.asarray(abs(first - second) > (slack if case.is_regression else 0))

    j = int(random.integers(len(case.columns)))
    verdict = asked.independent(case.names[j], timeout=TIMEOUT)
    about = f"independent({case.names[j]!r})"
    # How much a spelling weighs depends on whether the model tells it from the others.
    is_countable = case.is_complete and all(column.known is None for column in case.columns)
    if is_countable and case.can_prove and not case.is_regression and random.random() < 0.15:
        low, high = verdict.share(timeout=0.5)
        least, most = (_paired(case, j, breaks, s)[case.valid].mean() for s in (case.rounding, 0))
        is_right = low <= most + 1e-9 and high >= least - 1e-9
        require(is_right, f"{about} has a share of {most}, not within {low, high}")
    return _check_pairs(case, random, verdict, j, breaks, about)


def _check_monotone(case: Case, random: Generator, asked: Any) -> bool:
    j = pick(random, [j for j, column in enumerate(case.columns) if column.kind != "text"])
    sign, answer = pick(random, [1, -1]), pick(random, case.possible_answers)

    def breaks(one: Any, other: Any, first: Any, second: Any, slack: float) -> np.ndarray:
        if case.is_regression:
            is_lost = second < first - slack
        elif case.model.head == "independent":
            is_lost = first % 2 > second % 2
        else:
            is_lost = (first == answer) & (second != answer)
        return np.asarray((sign * (other - one) > 0) & is_lost)

    label = None if case.is_regression else case.spelt(answer)
    label = "y0" if case.model.head == "independent" else label
    verdict = asked.monotone(case.names[j], label, rising=sign > 0, timeout=TIMEOUT)
    about = f"monotone({case.names[j]!r}, {label!r}, rising={sign > 0})"
    return _check_pairs(case, random, verdict, j, breaks, about)


@QUESTIONS.add(4)
def independent(case: Case, random: Generator) -> bool:
    return _check_independent(case, random, case.audit)


@QUESTIONS.add(7)
def monotone(case: Case, random: Generator) -> bool:
    return _check_monotone(case, random, case.audit)


@QUESTIONS.add(3, _has_same_diagram)
def diagram_pairs(case: Case, random: Generator) -> bool:
    return pick(random, [_check_independent, _check_monotone])(case, random, case.diagram)


# Reasons and rules


def _check_reason(case: Case, random: Generator, asked: Any) -> bool:
    k = case.some_row(random)
    rule = asked.explain(case.frame.iloc[[k]], timeout=TIMEOUT)
    covered = np.zeros(len(case.grid), bool)
    covered[case.valid] = rule.covers(case.frame[case.valid])
    about = f"explain gives '{rule}'"
    require(covered[k], f"{about}, which does not cover its row {case.grid[k]}")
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
        rest = [f"({kept})" for kept in rule.conditions]
        dropped = rest.pop(random.integers(len(rest)))
        claim = f"{' and '.join(rest) or 'true'} -> {case.answer_is(case.answers[k]).text}"
        require(not asked.holds(claim, timeout=TIMEOUT), f"{about}, but {dropped} can be dropped")
    return True


@QUESTIONS.add(6)
def explain(case: Case, random: Generator) -> bool:
    return _check_reason(case, random, case.audit)


@QUESTIONS.add(2, _has_same_diagram)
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
    rules = case.audit.rules(max_rules=4, timeout=0.3, random_state=int(random.integers(100)))
    covered = rules.covers(case.frame)
    case.require_none(covered & ~case.valid, "proven rules cover invalid inputs")
    _check_predictions(case, rules, covered, "proven rules")
    return True


@QUESTIONS.add(1.5, _has_exact_rules)
def exact_rules(case: Case, random: Generator) -> bool:
    covered = case.diagram.covers(case.frame)
    case.require_none(covered != case.valid, "exact rules have other valid inputs")
    _check_predictions(case, case.diagram, covered, "exact rules")
    return True


@QUESTIONS.add(1, lambda case: _has_same_diagram(case) and case.model.head != "independent")
def diagram_count(case: Case, random: Generator) -> bool:
    if any(column.known for column in case.columns):  # some spellings may count as one
        return exact_rules(case, random)
    where, answer = premise(random, case.columns), pick(random, case.possible_answers)
    found = case.diagram.count(case.spelt(answer), where=where.text)
    counted = (case.valid & (where & case.answer_is(answer)).holds(case.grid, case.answers)).sum()
    ties = (case.valid & ~case.clear).sum()
    require(abs(found - counted) <= ties, f"count({where.text!r}) is {found}, not {counted}")
    return True


# Counterfactuals


def _distances(case: Case, rows: np.ndarray, row: np.ndarray, in_changes: bool) -> np.ndarray:
    steps = case.changed(rows, row).astype(float)
    if not in_changes:
        scaled = abs(rows - row) / np.nanstd(case.grid[case.in_X], axis=0)
        is_number = np.array([column.is_number for column in case.columns])
        steps = np.where(is_number & np.isfinite(scaled), scaled, steps)
    return np.asarray(steps.sum(axis=1))


def _draw_goal(
    case: Case, random: Generator, k: int, is_audit: bool
) -> tuple[Formula, dict[str, Any]]:
    """What the new input and its answer must meet, and the options that ask for that."""
    options: dict[str, Any] = {}
    if case.is_regression:
        limit = _limit_near(case, random, random.choice(case.answers))
        goal = answer_compared(">=" if limit > case.answers[k] else "<=", limit)
        options["to"] = goal.text
    elif case.model.head != "independent" and random.random() < 0.5:
        wanted = pick(random, [a for a in case.possible_answers if a != case.answers[k]])
        goal, options["to"] = case.answer_is(wanted), case.spelt(wanted)
    else:
        goal = ~case.answer_is(case.answers[k])
    if random.random() < 0.3:
        where = pick(random, [premise, *[linear_premise] * is_audit])(random, case.columns)
        goal, options["where"] = goal & where, where.text
    return goal, options


def _check_counterfactuals(case: Case, random: Generator, asked: Any, count: int) -> bool:
    k, in_changes = case.some_row(random), asked is not case.audit
    row, given = case.grid[k], case.frame.iloc[[k]]
    goal, options = _draw_goal(case, random, k, not in_changes)
    fixed = random.random(len(row)) < pick(random, [0, 0.4])
    options["fixed"] = [name for name, is_fixed in zip(case.names, fixed, strict=True) if is_fixed]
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
    distances = _distances(case, case.grid, row, in_changes)
    for place, one in enumerate(found):
        about = f"counterfactual {place + 1} of {row.tolist()} with {options} is {one!r}"
        if one is None:
            # A list that is short of `count` does not claim that there is no other.
            case.require_none(left & (place == 0), about)
            break
        new, answer = case.example(one)
        require(_nearly(case, goal, new, answer), f"{about}, whose answer is {answer[0]}")
        if case.is_regression:
            is_labelled = abs(one.label - answer[0]) <= case.rounding + 1e-4
        else:
            is_labelled = np.array_equal(one.label, case.predicted(answer[0]))
        require(is_labelled, f"{about}, with the label {one.label} for {answer[0]}")
        # A gap may come back as another kind of gap, if the model gives the same answer for it.
        is_listed = np.array([name in one.changes for name in case.names])
        new = np.where(case.gaps(new[0]) & case.gaps(row) & ~is_listed, row, new)
        moved = case.changed(new, row)[0]
        require((moved == is_listed).all(), f"{about}, but lists the changes {one.changes}")
        require(not moved[fixed].any(), f"{about}, which changes a fixed feature")
        distance = _distances(case, new, row, in_changes)[0]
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


@QUESTIONS.add(3, _has_same_diagram)
def diagram_counterfactuals(case: Case, random: Generator) -> bool:
    return _check_counterfactuals(case, random, case.diagram, pick(random, [1, 3]))


# Black boxes


@QUESTIONS.add(4)
def black_box(case: Case, random: Generator) -> bool:
    """Put one of the questions above to an audit that can only ask the model."""
    questions = [
        holds,
        holds_linear,
        independent,
        monotone,
        explain,
        counterfactual,
        counterfactuals,
    ]
    questions += [holds_barely, holds_probability] * _is_classifier(case)
    return bool(pick(random, questions)(case.black_box, random))
