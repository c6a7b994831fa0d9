"""Claims and constraints, each as text for pyrulex and as a function for the checks."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.tables import Column, is_gap

COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@dataclass(frozen=True)
class Formula:
    """`holds(rows, answers)` says for which rows it is true."""

    text: str
    holds: Callable[[np.ndarray, Any], np.ndarray]

    def __invert__(self) -> "Formula":
        return Formula(f"not ({self.text})", lambda *given: ~self.holds(*given))

    def _joined(self, word: str, other: "Formula", join: np.ufunc) -> "Formula":
        text = f"({self.text}) {word} ({other.text})"
        return Formula(text, lambda *given: join(self.holds(*given), other.holds(*given)))

    def __and__(self, other: "Formula") -> "Formula":
        return self._joined("and", other, np.logical_and)

    def __or__(self, other: "Formula") -> "Formula":
        return self._joined("or", other, np.logical_or)

    def implies(self, other: "Formula") -> "Formula":
        return self._joined("->", other, np.less_equal)


TRUE = Formula("true", lambda rows, _: np.ones(len(rows), bool))


def compared(column: Column, j: int, sign: str, held: float) -> Formula:
    """A comparison of column j, which is a number or an ordered category."""
    value = column.values[int(held)] if column.is_category else float(held)
    text = f"{column.name} {sign} {int(value) if column.kind == 'whole' else value}"
    return Formula(text, lambda rows, _: COMPARISONS[sign](rows[:, j], held))


def condition(random: Generator, columns: Sequence[Column]) -> Formula:
    """A test of one column against one or two of its values."""
    j = int(random.integers(len(columns)))
    column = columns[j]
    places = random.integers(len(column.values), size=2)
    if is_gap(column.values[places[0]]):
        return Formula(f"{column.name} is missing", lambda rows, _: column.gaps(rows[:, j]))
    if column.kind == "flag":
        return Formula(column.name, lambda rows, _: rows[:, j] == 1)
    if column.kind == "text":
        listed = [k for k in set(places.tolist()) if not is_gap(column.values[k])]
        texts = list(map(str, column.values))  # a formula cannot name 2 or "2" beside the other
        listed = [k for k in listed if texts.count(texts[k]) == 1] or [0]
        text = f"{column.name} in {json.dumps([column.values[k] for k in listed])}"
        return Formula(text, lambda rows, _: np.isin(rows[:, j], listed))
    return compared(column, j, pick(random, list(COMPARISONS)), column.axis[places[0]])


def premise(random: Generator, columns: Sequence[Column]) -> Formula:
    a, b, c = (condition(random, columns) for _ in range(3))
    return pick(random, [a, a & b, a & ~b & c, (a | b) & c, ~(a | b), (a & b) | ~c])


def linear_condition(random: Generator, columns: Sequence[Column]) -> Formula:
    """A comparison of a sum or a ratio of numbers. If they are whole, some input is on its edge."""
    numbers = [j for j, column in enumerate(columns) if column.is_number]
    i, j = random.choice(numbers, 2, replace=len(numbers) < 2).tolist()
    first, second, sign = columns[i], columns[j], pick(random, list(COMPARISONS))
    x, y = (float(random.choice(c.axis[np.isfinite(c.axis)])) for c in (first, second))
    u, v = (int(weight) for weight in random.choice([-7, -3, -1, 1, 2, 5], 2))
    if i != j and np.nanmin(second.axis) > 0 and random.random() < 0.4:
        share = float(f"{x / y:.1e}")
        u, v = Fraction(repr(share)).denominator, -Fraction(repr(share)).numerator
        text, limit = f"{first.name} / {second.name} {sign} {share!r}", 0.0
    else:
        limit = u * x + v * y
        if "real" in (first.kind, second.kind):
            limit = float(f"{limit + 0.013:.5e}")
        text = (
            f"{u / 10} * {first.name} {sign} {Decimal(repr(limit)) / 10} - {v / 10} * {second.name}"
        )

    def holds(rows: np.ndarray, _: Any) -> np.ndarray:
        wide = rows.astype(np.longdouble)
        return np.asarray(COMPARISONS[sign](u * wide[:, i] + v * wide[:, j], limit))

    return Formula(text, holds)


def linear_premise(random: Generator, columns: Sequence[Column]) -> Formula:
    a, b = (linear_condition(random, columns) for _ in range(2))
    c = condition(random, columns)
    return pick(random, [a, ~a, a & b, a & c, (a | c) & ~b])


def answer_compared(sign: str, limit: float) -> Formula:
    """A comparison of a regression's answer."""
    text = f"y0 {sign} {float(limit)!r}"
    return Formula(text, lambda _, answers: COMPARISONS[sign](answers, limit))
