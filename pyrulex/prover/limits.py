"""Linear inequalities in exact arithmetic, and a test of whether they contradict each other.

The compiled search allows for rounding, so it cannot rule out a boundary, as in `a < b and b <= a`.
This test can.
"""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import product
from math import isfinite
from typing import NamedTuple

_MOST_LIMITS = 200  # that an elimination may make, before the test gives up


class Limit(NamedTuple):
    """That a sum, with these `weights` by name, is at most `bound`, or below it if `strict`."""

    weights: Mapping[str, Fraction]
    bound: Fraction
    strict: bool = False

    def plus(self, other: "Limit", scale: Fraction) -> "Limit":
        """Return this linear inequality plus `other` times `scale`, which must be positive."""
        weights = dict(self.weights)
        for name, weight in other.weights.items():
            weights[name] = weights.get(name, 0) + scale * weight
        kept = {name: weight for name, weight in weights.items() if weight}
        return Limit(kept, self.bound + scale * other.bound, self.strict or other.strict)


def between(names: Iterable[str], low: float, high: float) -> Iterator[Limit]:
    """Yield the linear inequalities for low <= the sum of the variables `names` <= high.

    An infinite end gives no inequality.
    """
    for sign, end in ((-1, low), (1, high)):
        if isfinite(end):
            yield Limit(dict.fromkeys(names, Fraction(sign)), sign * Fraction(end))


def is_contradictory(limits: Iterable[Limit]) -> bool:
    """Whether Fourier-Motzkin elimination shows that no real numbers meet all the limits.

    It answers False if the elimination would grow too large.
    """
    left = list(limits)
    while True:
        if any(not own.weights and own.bound <= 0 and (own.strict or own.bound) for own in left):
            return True
        sides: dict[str, tuple[list[Limit], list[Limit]]] = {}
        for limit in left:
            for name, weight in limit.weights.items():
                sides.setdefault(name, ([], []))[weight > 0].append(limit)
        if not sides:
            return False
        name = min(sides, key=lambda name: len(sides[name][0]) * len(sides[name][1]))
        lower, upper = sides[name]
        if len(lower) * len(upper) > _MOST_LIMITS:
            return False
        left = [limit for limit in left if limit.weights and name not in limit.weights]
        left += [a.plus(b, -a.weights[name] / b.weights[name]) for a, b in product(lower, upper)]
