"""A table of points with its features and labels: what is printed, added up and exported.

Python and every export add the same doubles in the same order, so they agree to the last bit. Then
they round each total to `Sheet.decimals`, which removes the error of the doubles: a total that is
0 on paper is 0 here.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from math import ceil, log10
from typing import Any

import numpy as np

from pyrulex.constraints import all_of, any_of, var, word
from pyrulex.constraints.formula import Interval
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.results.graph import Flat, Graph
from pyrulex.scorecard.card import Card, numeral

WIDTH = 100
_LARGEST = 1e100  # a number with a slope is invalid beyond this, so that no total overflows
_DIGITS = 12  # of a total that are kept, of the nearly 16 that a double has
_CLASS_POINTS = 1000  # that slopes may add and take away again, however small the card's numbers
_WORDS = re.compile(r'(?:"[^"]*"|\S)+')


def wrapped(text: str, width: int = WIDTH) -> list[str]:
    """The text in lines, which never break what is in quotes."""
    lines: list[str] = []
    for piece in _WORDS.findall(text):
        if lines and len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


@dataclass(frozen=True, eq=False)
class Sheet:
    """A `card` on the features of `schema`. A regression has no `labels`."""

    schema: Schema
    card: Card
    labels: tuple[Any, ...] = ()

    @cached_property
    def gate(self) -> Flat:
        """A graph of one leaf, which says no more than which rows are valid."""
        sloped = (self.schema[name] for name in dict.fromkeys(s.feature for s in self.card.slopes))
        guard = all_of(
            any_of([Interval(f.name, -_LARGEST, _LARGEST), *[var(f.name).is_missing()] * f.missing])
            for f in sloped
            if not (f.time or f.discrete)
        )
        zero = np.zeros(1, np.int32)
        return Flat(self.schema, Graph([], zero, zero, zero, 1), 0, [True], guard)

    @cached_property
    def decimals(self) -> int | None:
        """To how many decimals a total is rounded, a half upwards; None if it is always whole."""
        card = self.card
        fixed = [*card.base, *(p for term in card.terms if not term.slope for p in term.points)]
        written = max(-int(Decimal(numeral(number)).as_tuple().exponent) for number in fixed)
        if not card.slopes and not written:
            return None
        largest = [max(map(abs, term.points)) for term in card.terms]
        reach = [abs(term.slope.knot) if term.slope else 1 for term in card.terms]
        size = max(map(abs, card.base)) + float(np.dot(largest, reach))
        size = max(size, _CLASS_POINTS) if self.labels else size or max(largest) or 1
        return min(100, max(written, _DIGITS - ceil(log10(size))))

    def totals(self, codes: Array) -> Array:
        """(rows, scores)."""
        rows = Rows(self.schema, codes)
        totals = np.tile(np.array(self.card.base, float)[:, None], len(rows))
        for term in self.card.terms:
            times = term.times(rows)
            for k in np.flatnonzero(term.points):
                totals[k] += term.points[k] * times
        return self.rounded(totals.T)

    def rounded(self, points: Array) -> Array:
        if self.decimals is None:
            return points
        unit = float(10**self.decimals)
        return np.floor(points * unit + 0.5) / unit

    def choices(self, totals: Array) -> Array:
        """For each row of totals, the position of its label."""
        return (totals[:, 0] > 0).astype(int) if len(self.labels) == 2 else totals.argmax(axis=1)

    @property
    def score_names(self) -> tuple[str, ...]:
        return tuple(map(word, self.labels)) if len(self.card.base) > 1 else ("points",)

    @property
    def instructions(self) -> str:
        """How to get from the points to the answer."""
        card, labels = self.card, list(map(word, self.labels))
        text = "Add the points" + " of each class" * (len(labels) > 2)
        text += "." if self.decimals is None else f", and round to {self.decimals} decimals."
        if not labels:
            text += " The total is the answer."
        elif len(labels) == 1:
            text += f" The answer is always {labels[0]}."
        elif len(labels) == 2:
            text += f" Above 0 the answer is {labels[1]}, and else {labels[0]}."
        else:
            text += " The highest total wins, and of equal ones the first."
        if any(self.schema[slope.feature].missing for slope in card.slopes):
            text += " A gap has no units."
        return text

    @property
    def entries(self) -> list[tuple[tuple[float, ...], str]]:
        """(points, words) for the base and for each term."""
        terms = ((term.points, term.worded(self.schema)) for term in self.card.terms)
        return [(self.card.base, "to start with"), *terms]

    def __str__(self) -> str:
        table = [([numeral(p, True) for p in points], words) for points, words in self.entries]
        table = [(list(self.score_names), "")] * (len(self.card.base) > 1) + table
        widths = [max(map(len, column)) for column in zip(*(own for own, _ in table), strict=True)]
        lines = wrapped(self.instructions)
        for cells, words in table:
            start = "  ".join(map(str.rjust, cells, widths))
            first, *rest = wrapped(words, max(WIDTH // 2, WIDTH - len(start) - 5)) or [""]
            lines += [f"{start} {first}".rstrip(), *(" " * (len(start) + 5) + own for own in rest)]
        return "\n".join(lines)
