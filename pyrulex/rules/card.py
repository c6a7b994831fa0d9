"""A table of points, as plain data."""

from dataclasses import dataclass

from pyrulex.constraints import Constraint


@dataclass(frozen=True)
class Slope:
    """How far a number is above a knot, or if not `above` below it; 0 on the other side and for a
    gap. The knot is a code."""

    feature: str
    knot: float
    above: bool = True


@dataclass(frozen=True)
class Term:
    """Points for each score where all `conditions` hold; with a `slope`, for each unit of that."""

    conditions: tuple[Constraint, ...]
    points: tuple[float, ...]
    slope: Slope | None = None


@dataclass(frozen=True)
class Card:
    """Each score is its `base` plus the points of all terms.

    A regression has one score, which is the answer. Two classes have one, and the second is the
    answer where it is above 0. More classes have one each, and the first highest wins. A score over
    `scale` is a logit.
    """

    base: tuple[float, ...]
    terms: tuple[Term, ...]
    scale: float = 1.0
