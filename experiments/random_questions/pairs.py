"""Random claims of independence and monotonicity, and the checks of their verdicts and rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.case import Case, require
from experiments.random_questions.formulas import (
    TRUE,
    Formula,
    linear_premise,
    premise,
)
from experiments.random_questions.questions import (
    QUESTIONS,
    TIMEOUT,
    has_same_diagram,
    is_settled,
)

# Given the values of a column and the answers of two inputs: whether going from the first to the
# second breaks a claim on pairs by more than some slack.
Breaks = Callable[[Any, Any, Any, Any, float], np.ndarray]


@dataclass
class Paired:
    """All pairs of the grid that differ in the `tested` columns, as arrays (line, first, second).

    A line has the inputs that agree in the other columns. `partner` gives, for an exchange, what a
    row's values in the tested columns become.
    """

    case: Case
    tested: list[int]
    breaks: Breaks
    where: Formula
    partner: Callable[[np.ndarray], np.ndarray] | None = None

    @cached_property
    def places(self) -> np.ndarray:
        """The place in the grid of each input of each line."""
        places = np.arange(len(self.case.grid)).reshape(self.case.shape)
        lines = np.moveaxis(places, self.tested, range(-len(self.tested), 0))
        return lines.reshape(-1, np.prod([self.case.shape[j] for j in self.tested]))

    def sides(self, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return flat[self.places][:, :, None], flat[self.places][:, None, :]

    def existing(self, valid: np.ndarray) -> np.ndarray:
        """Which pairs are of two different inputs that are `valid` and meet `where`."""
        values = self.case.grid[self.places[0]][:, self.tested]
        is_pair = ~np.eye(len(values), dtype=bool)
        if self.partner:
            is_pair &= (self.partner(values)[:, None] == values).all(axis=2)
        return is_pair & np.logical_and(*self.sides(valid & self.where.holds(self.case.grid, None)))

    def broken(self, slack: float) -> np.ndarray:
        """Which pairs break the claim by more than `slack`, in one order or the other."""
        case = self.case
        found = self.breaks(
            *self.sides(case.grid[:, self.tested[0]]), *self.sides(case.answers), slack
        )
        found = found & self.existing(case.clear if slack else case.valid)
        found &= np.maximum(*self.sides(case.margins)) >= slack
        return np.asarray(found | found.transpose(0, 2, 1))

    def inputs(self, slack: float) -> np.ndarray:
        """Which inputs of the grid are one of a pair that breaks the claim."""
        found = np.zeros(len(self.case.grid), bool)
        found[self.places] = self.broken(slack).any(axis=2)
        return found


def _check_pairs(
    paired: Paired, random: Generator, verdict: Any, about: str, is_limited: bool
) -> bool:
    case, j, about = paired.case, paired.tested[0], f"{about} is {verdict.status}"
    surely = paired.inputs(case.rounding)
    if verdict.status == "refuted":
        (one, first), (other, second) = map(case.example, verdict.pair)
        differing = set(np.flatnonzero(case.changed(one, other)).tolist())
        is_pair: Any = differing and differing <= set(paired.tested)
        is_pair = is_pair and paired.where.holds(np.r_[one, other], None).all()
        if paired.partner:
            is_pair = (
                is_pair and (paired.partner(one[:, paired.tested]) == other[:, paired.tested]).all()
            )
        is_broken = paired.breaks(one[:, j], other[:, j], first, second, 0)[0]
        require(is_pair and is_broken, f"{about} by {verdict.pair}")
        case.require_origin(
            verdict.counterexample, surely[case.in_X].any() and _is_listed(paired), about
        )
    elif verdict.status != "undecided":
        case.require_none(surely, about)
    if is_limited and all(case.columns[k].is_clean for k in paired.tested):
        has_pair = _has_pair(paired)
        require(verdict.status != "vacuous" or not has_pair, f"{about}, but there is a pair")
        require(not (verdict and case.is_complete) or has_pair, f"{about}, but there is no pair")
    if random.random() < 0.3:
        _check_rows(paired, verdict, surely, about)
    return is_settled(case, verdict, surely)


def _has_pair(paired: Paired) -> bool:
    """Whether any pair could break the claim, whatever the model answers."""
    case, answers = paired.case, paired.case.possible_answers
    values = paired.sides(case.grid[:, paired.tested[0]])
    could = (
        paired.breaks(*values, np.array(a), np.array(b), 0)
        for a in answers
        for b in answers
        if a != b
    )
    return any((own & paired.existing(case.valid)).any() for own in could)


def _is_listed(paired: Paired) -> bool:
    """Whether the grid has every value of the tested columns."""
    return all(paired.case.columns[j].is_complete for j in paired.tested)


def _check_rows(paired: Paired, verdict: Any, surely: np.ndarray, about: str) -> None:
    """Compare a verdict's rows with enumeration, and its effects where no answer is in doubt."""
    case, rows = paired.case, verdict.rows
    in_X = np.zeros((2, len(case.grid)), bool)
    in_X[:, case.in_X] = np.ma.filled(rows, False), np.ma.filled(~rows, False)
    case.require_none(in_X[1] & surely, f"{about}, and its rows lack")
    if not _is_listed(paired) or case.clear.sum() != case.valid.sum():
        return
    extra = in_X[0] & case.valid & ~paired.inputs(-case.noise * case.is_regression)
    case.require_none(extra, f"{about}, and its rows have")
    relevant = paired.where.holds(case.grid, None) & case.valid
    is_right = verdict.counts[1:4] == tuple(
        own[case.in_X].sum() for own in (~case.valid, case.valid, relevant)
    )
    require(is_right, f"{about}, and its counts are {verdict.counts!r}")
    for segment in verdict.segments:
        own = np.ma.filled(rows, False)[segment.covers(case.X)]
        is_right = (segment.support, segment.broken) == (len(own), own.sum())
        require(is_right and len(own) >= 5, f"{about}, and has the wrong segment {segment}")
    broken = paired.broken(case.noise * case.is_regression)
    if case.is_regression and (broken != paired.broken(case.rounding)).any():
        return
    lines, first, second = np.nonzero(broken)
    starts, ends = paired.places[lines, first], paired.places[lines, second]
    is_row, j = np.isin(starts, case.in_X), paired.tested[0]
    effects, cells = verdict.effects, case.frame.iloc[:, j].tolist()
    has_value = "value" in effects and not paired.tested[1:] and case.columns[j].is_clean
    reached = {
        (k, *change)
        for k, end in zip(starts[is_row], ends[is_row], strict=True)
        for change in _changes(case, case.answers[k], case.answers[end])
        if "value" in effects or "y1" not in change[0]  # monotone is asked of y0 alone
    }
    expected = Counter((*change, *[cells[k]] * has_value) for k, *change in reached)
    found = effects.groupby(["answer", "becomes", *["value"] * has_value]).rows.sum().to_dict()
    require(found == expected, f"{about}, and its effects are {found}, not {expected}")


def _changes(case: Case, before: Any, after: Any) -> list[tuple[str, str]]:
    """How `effects` names the change from one answer to another."""
    if case.is_regression:
        return [("y0", "higher" if after > before else "lower")]
    if case.model.head != "independent":
        return [(case.spelt(before), case.spelt(after))]
    return [
        pair
        for pair in zip(case.spelt(before), case.spelt(after), strict=True)
        if len(set(pair)) > 1
    ]


def _draw_where(case: Case, random: Generator, asked: Any) -> tuple[Formula, dict[str, str]]:
    """Mostly no condition on the pairs; and the option that asks for it."""
    if random.random() < 0.6:
        return TRUE, {}
    where = pick(random, [premise, premise, *[linear_premise] * (asked is case.audit)])(
        random, case.columns
    )
    return where, {"where": where.text}


def _draw_change(case: Case, random: Generator) -> tuple[list[int], Any, Any]:
    """The tested columns, the first argument of `independent`, and the `partner` of an exchange."""
    tested = random.permutation(len(case.columns))[: pick(random, [1, 1, 2])].tolist()
    tested = tested if np.prod([case.shape[j] for j in tested]) <= 200 else tested[:1]
    columns = [case.columns[j] for j in tested]
    is_plain = "ranges" not in case.limits and all(c.is_clean and c.is_complete for c in columns)
    if random.random() < 0.6 or not is_plain:
        names = [column.name for column in columns]
        return tested, names if names[1:] else names[0], None
    places = [random.permutation(len(column.values))[:2] for column in columns]
    one, other = np.array([c.axis[own] for c, own in zip(columns, places, strict=True)]).T

    def partner(values: np.ndarray) -> np.ndarray:
        return np.where(values == one, other, np.where(values == other, one, values))

    swaps = {
        c.name: tuple(c.values[k] for k in own) for c, own in zip(columns, places, strict=True)
    }
    return tested, swaps, partner


def _check_independent(case: Case, random: Generator, asked: Any) -> bool:
    def breaks(_: Any, __: Any, first: Any, second: Any, slack: float) -> np.ndarray:
        return np.asarray(abs(first - second) > (slack if case.is_regression else 0))

    (tested, change, partner), (where, options) = (
        _draw_change(case, random),
        _draw_where(case, random, asked),
    )
    paired = Paired(case, tested, breaks, where, partner)
    verdict = asked.independent(change, timeout=TIMEOUT, **options)
    about = f"independent({change!r}, **{options})"
    # How much a spelling weighs depends on whether the model tells it from the others.
    is_countable = case.is_complete and all(column.known is None for column in case.columns)
    has_share = is_countable and case.can_prove and isinstance(change, str) and not options
    if has_share and not case.is_regression and random.random() < 0.3:
        low, high = verdict.share(timeout=0.5)
        least, most = (paired.inputs(s)[case.valid].mean() for s in (case.rounding, 0))
        is_right = low <= most + 1e-9 and high >= least - 1e-9
        require(is_right, f"{about} has a share of {most}, not within {low, high}")
    return _check_pairs(paired, random, verdict, about, bool(options or partner))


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
    where, options = _draw_where(case, random, asked)
    verdict = asked.monotone(case.names[j], label, sign > 0, TIMEOUT, **options)
    about = f"monotone({case.names[j]!r}, {label!r}, {sign > 0}, **{options})"
    return _check_pairs(Paired(case, [j], breaks, where), random, verdict, about, bool(options))


@QUESTIONS.add(7)
def independent(case: Case, random: Generator) -> bool:
    return _check_independent(case, random, case.audit)


@QUESTIONS.add(7)
def monotone(case: Case, random: Generator) -> bool:
    return _check_monotone(case, random, case.audit)


@QUESTIONS.add(3, has_same_diagram)
def diagram_pairs(case: Case, random: Generator) -> bool:
    return pick(random, [_check_independent, _check_monotone])(case, random, case.diagram)
