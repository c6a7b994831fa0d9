"""A table of points, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of, word
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array


def numeral(number: float, signed: bool = False) -> str:
    """The shortest decimal of a number, with no exponent."""
    return np.format_float_positional(number + 0.0, trim="-", sign=signed and number != 0)


@dataclass(frozen=True)
class Slope:
    """How far a number is above a knot, or if not `above` below it; 0 on the other side and for a
    gap. The knot is a code."""

    feature: str
    knot: float
    above: bool = True

    def units(self, rows: Rows) -> Array:
        column = rows.column(self.feature)
        return np.fmax(column - self.knot if self.above else self.knot - column, 0)

    def worded(self, feature: Feature) -> str:
        unit = {None: "unit", "date": "day", "datetime": "second"}[feature.time]
        side = (("before", "after") if feature.time else ("below", "above"))[self.above]
        return f"for each {unit} of {word(self.feature)} {side} {word(feature.value(self.knot))}"


@dataclass(frozen=True)
class CardTerm:
    """Points for each score where all `conditions` hold; with a `slope`, for each unit of that."""

    conditions: tuple[Constraint, ...]
    points: tuple[float, ...]
    slope: Slope | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The features that it reads, with that of its slope first."""
        sloped = [self.slope.feature] if self.slope else []
        return tuple(dict.fromkeys([*sloped, *all_of(self.conditions).features]))

    def times(self, rows: Rows) -> Array:
        """How many times each row gets the points."""
        return np.where(
            all_of(self.conditions).holds(rows), self.slope.units(rows) if self.slope else 1.0, 0.0
        )

    def worded(self, schema: Schema) -> str:
        """What follows the points, such as "if age > 25"."""
        parts = [self.slope.worded(schema[self.slope.feature])] if self.slope else []
        parts += [f"if {all_of(self.conditions)}"] if self.conditions else []
        return " ".join(parts) or "always"


@dataclass(frozen=True)
class Card:
    """Each score is its `base` plus the points of all terms.

    A regression has one score, which is the answer. Two classes have one, and the second is the
    answer where it is above 0. More classes have one each, and the first highest wins. A score over
    `scale` is a logit.
    """

    base: tuple[float, ...]
    terms: tuple[CardTerm, ...]
    scale: float = 1.0

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.features))

    @property
    def slopes(self) -> tuple[Slope, ...]:
        return tuple(term.slope for term in self.terms if term.slope)


@dataclass(frozen=True, eq=False)
class FeatureCurve:
    """`points[k]` has, for each score, the points of `values[k]` from the terms of this feature.

    A `line` is straight between its values, and has a value several times where it jumps. `gap` has
    the points of a gap in a number or flag. `joint` counts the terms that are left out because they
    also read another feature.
    """

    feature: str
    values: tuple[Any, ...]
    points: Array
    line: bool
    gap: Array | None
    joint: int


Term = CardTerm
