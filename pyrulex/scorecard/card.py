"""A table of points: its terms, its arithmetic and its printed form.

Python and every export add the same doubles in the same order, so they agree to the last bit. Each
total is then rounded to `Card.decimals`, which removes floating-point error: a total that is 0 on
paper is 0 here.
"""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from math import ceil, log10
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of, any_of, var, word
from pyrulex.constraints.formula import Interval
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.results.graph import Flat, Graph

WIDTH = 100  # characters in a printed line
_LARGEST = 1e100  # a number with a slope is invalid beyond this, so that no total overflows
_DIGITS = 12  # significant digits kept in a total; a double has nearly 16
_CLASS_POINTS = 1000  # a classifier's partial sums are assumed to reach at least this size
_WORDS = re.compile(r'(?:"[^"]*"|\S)+')


def wrapped(text: str, width: int = WIDTH) -> list[str]:
    """Break text into lines of at most `width` characters, but never inside double quotes."""
    lines: list[str] = []
    for piece in _WORDS.findall(text):
        if lines and len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def numeral(number: float, signed: bool = False) -> str:
    """Write a number as its shortest decimal, without an exponent.

    With `signed`, a positive number gets a plus sign.
    """
    return np.format_float_positional(number + 0.0, trim="-", sign=signed and number != 0)


@dataclass(frozen=True)
class Slope:
    """A hinge function of one numeric feature: its distance above or below a knot.

    It is 0 on the other side of the knot, and for a missing value. For a date, `knot` counts days
    or seconds since 1970.
    """

    feature: str
    knot: float
    above: bool = True

    def units(self, rows: Rows) -> Array:
        """Evaluate this hinge function of one feature on the rows.

        It is max(0, x - knot) if `above`, and else max(0, knot - x). A missing value gives 0.
        """
        column = rows.column(self.feature)
        return np.fmax(column - self.knot if self.above else self.knot - column, 0)

    def worded(self, feature: Feature) -> str:
        """Describe the slope in words, such as "for each unit of age above 25"."""
        unit = {None: "unit", "date": "day", "datetime": "second"}[feature.time]
        side = (("before", "after") if feature.time else ("below", "above"))[self.above]
        return f"for each {unit} of {word(self.feature)} {side} {word(feature.value(self.knot))}"


@dataclass(frozen=True)
class CardTerm:
    """One line of a scorecard: the points that a row gets if it meets all `conditions`.

    `points` has one number for each score. With a `slope`, the row gets them once for each unit of
    that slope.
    """

    conditions: tuple[Constraint, ...]
    points: tuple[float, ...]
    slope: Slope | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features that the term reads, starting with that of its slope."""
        sloped = [self.slope.feature] if self.slope else []
        return tuple(dict.fromkeys([*sloped, *all_of(self.conditions).features]))

    def times(self, rows: Rows) -> Array:
        """Return how many times each row gets this term's points.

        That is 0 if the row fails a condition. Otherwise it is 1, or for a term with a slope, the
        row's distance past the slope's knot.
        """
        return np.where(
            all_of(self.conditions).holds(rows), self.slope.units(rows) if self.slope else 1.0, 0.0
        )

    def worded(self, schema: Schema) -> str:
        """Return the text that is printed after the term's points, such as "if age > 25"."""
        parts = [self.slope.worded(schema[self.slope.feature])] if self.slope else []
        parts += [f"if {all_of(self.conditions)}"] if self.conditions else []
        return " ".join(parts) or "always"


@dataclass(frozen=True)
class Card:
    """A table of points. Each score is its `base` plus the points of all `terms`.

    A regression has one score, which is the answer. Two classes have one score, and the second
    class is the answer where it is above 0. More classes have one score each, and the first highest
    wins. A score divided by `scale` is a logit.

    A fitting method gives only the numbers. `Scorecard` adds the `schema` and the `labels`, which
    printing and adding up need. A regression has no labels.
    """

    base: tuple[float, ...]
    terms: tuple[CardTerm, ...]
    scale: float = 1.0
    schema: Schema = field(default=Schema(()), repr=False, compare=False)
    labels: tuple[Any, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features that the terms read, in order of first use."""
        return tuple(dict.fromkeys(name for term in self.terms for name in term.features))

    @property
    def slopes(self) -> tuple[Slope, ...]:
        """The slopes (hinge functions of one feature) of the scorecard's terms that have one."""
        return tuple(term.slope for term in self.terms if term.slope)

    @cached_property
    def validity(self) -> Flat:
        """A decision graph with a single leaf, whose constraint says which rows can be scored.

        The constraint bounds the numbers that are multiplied by points, so that no total overflows.
        As a graph, it lets the exports and the report check a row with the same code as for a tree.
        """
        sloped = (self.schema[name] for name in dict.fromkeys(s.feature for s in self.slopes))
        guard = all_of(
            any_of([Interval(f.name, -_LARGEST, _LARGEST), *[var(f.name).is_missing()] * f.missing])
            for f in sloped
            if not (f.time or f.discrete)
        )
        zero = np.zeros(1, np.int32)
        return Flat(self.schema, Graph([], zero, zero, zero, 1), 0, [True], guard)

    @cached_property
    def decimals(self) -> int | None:
        """The number of decimals to which totals are rounded; None if they are always whole."""
        fixed = [*self.base, *(p for term in self.terms if not term.slope for p in term.points)]
        written = max(-int(Decimal(numeral(number)).as_tuple().exponent) for number in fixed)
        if not self.slopes and not written:
            return None
        largest = [max(map(abs, term.points)) for term in self.terms]
        reach = [abs(term.slope.knot) if term.slope else 1 for term in self.terms]
        size = max(map(abs, self.base)) + float(np.dot(largest, reach))
        size = max(size, _CLASS_POINTS) if self.labels else size or max(largest) or 1
        return min(100, max(written, _DIGITS - ceil(log10(size))))

    def totals(self, codes: Array) -> Array:
        """Add up the points of encoded rows. The result has the shape (rows, scores)."""
        rows = Rows(self.schema, codes)
        totals = np.tile(np.array(self.base, float)[:, None], len(rows))
        for term in self.terms:
            times = term.times(rows)
            for k in np.flatnonzero(term.points):
                totals[k] += term.points[k] * times
        return self.rounded(totals.T)

    def rounded(self, points: Array) -> Array:
        """Round points to the card's `decimals`, with halves going up."""
        if self.decimals is None:
            return points
        unit = float(10**self.decimals)
        return np.floor(points * unit + 0.5) / unit

    def choices(self, totals: Array) -> Array:
        """Return the index of each row's predicted class, from its total points.

        `totals` has the shape (rows, scores). With two classes there is one score, and a total
        above 0 means the second class. Otherwise the highest total wins.
        """
        return (totals[:, 0] > 0).astype(int) if len(self.labels) == 2 else totals.argmax(axis=1)

    @property
    def score_names(self) -> tuple[str, ...]:
        """The headings of the scorecard's columns of points.

        They are the class names if each class has its own total, and else just "points".
        """
        return tuple(map(word, self.labels)) if len(self.base) > 1 else ("points",)

    @property
    def instructions(self) -> str:
        """The sentences that tell a reader how to get from the points to the answer."""
        labels = list(map(word, self.labels))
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
        if any(self.schema[slope.feature].missing for slope in self.slopes):
            text += " A missing value counts as 0 units."
        return text

    @property
    def entries(self) -> list[tuple[tuple[float, ...], str]]:
        """The printed lines as (points, text): first the base points, and then each term."""
        terms = ((term.points, term.worded(self.schema)) for term in self.terms)
        return [(self.base, "to start with"), *terms]

    def __str__(self) -> str:
        table = [([numeral(p, True) for p in points], words) for points, words in self.entries]
        table = [(list(self.score_names), "")] * (len(self.base) > 1) + table
        widths = [max(map(len, column)) for column in zip(*(own for own, _ in table), strict=True)]
        lines = wrapped(self.instructions)
        for cells, words in table:
            start = "  ".join(map(str.rjust, cells, widths))
            first, *rest = wrapped(words, max(WIDTH // 2, WIDTH - len(start) - 5)) or [""]
            lines += [f"{start} {first}".rstrip(), *(" " * (len(start) + 5) + own for own in rest)]
        return "\n".join(lines)

    def table(self) -> list[tuple[Any, ...]]:
        """Return the rows of the card as a table: a header, the base points, and each term."""
        names = self.score_names
        features = ["", *(", ".join(map(word, term.features)) for term in self.terms)]
        entries = zip(features, self.entries, strict=True)
        return [
            (
                "features",
                "term",
                *(names if len(names) == 1 else (f"points for {n}" for n in names)),
            ),
            *((own, words, *points) for own, (points, words) in entries),
        ]
