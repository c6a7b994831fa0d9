"""The inputs that a path of tests admits, which is how redundant and impossible tests are found."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints.builders import value_test
from pyrulex.constraints.formula import (
    Among,
    And,
    Constant,
    Constraint,
    Interval,
    Linear,
    Not,
    OnFeature,
    Or,
)
from pyrulex.data.schema import Rows, Schema

Sides = tuple["Region | None", "Region | None"]


class Span(NamedTuple):
    """The numbers from `low` to `high`. An end is (value, side): side 0 is the value itself, and
    1 and -1 are just above and below it. So ends compare as tuples."""

    low: tuple[float, int] = (-inf, 0)
    high: tuple[float, int] = (inf, 0)

    @classmethod
    def of(cls, test: Interval) -> Span:
        return cls(
            (-inf, 0) if test.low is None else (test.low, int(test.low_open)),
            (inf, 0) if test.high is None else (test.high, -test.high_open),
        )

    def split(self, test: Span) -> tuple[list[Span], Span | None]:
        """The pieces outside `test`, and the piece inside it."""
        below = Span(self.low, min(self.high, (test.low[0], test.low[1] - 1)))
        above = Span(max(self.low, (test.high[0], test.high[1] + 1)), self.high)
        inside = Span(max(self.low, test.low), min(self.high, test.high))
        outside = [piece for piece in (below, above) if piece.low <= piece.high]
        return outside, inside if inside.low <= inside.high else None

    def condition(self, name: str) -> Constraint:
        if self.low == self.high:
            return Among(name, (self.low[0],))
        low, high = (None if abs(value) == inf else value for value, _ in self)
        return Interval(name, low, high, self.low[1] > 0, self.high[1] < 0)


@dataclass(frozen=True)
class Region:
    """What is known of the inputs that have passed or failed some tests.

    `known` maps a number's name to its Span, a discrete feature's name to the set of its values'
    positions, and any other test to its outcome.
    """

    schema: Schema
    known: dict[Any, Any] = field(default_factory=dict)

    def split(self, test: Constraint) -> Sides:
        """The parts where a resolved test fails and where it holds. An empty part is None."""
        match test:
            case OnFeature(name) if self.schema[name].values:
                return self._split_values(test)
            case Interval(name):
                return self._split_span(test, Span.of(test))
            case Among(name, (value,), False):
                return self._split_span(test, Span((value, 0), (value, 0)))
            case Not() | Among(negated=True) | Linear(op="<" | "<="):
                return self.split(~test)[::-1]
            case Constant(value):
                return (None, self) if value else (self, None)
            case And(parts):
                return self._split_all(test, parts)
            case Or(parts):
                return self._split_all(~test, tuple(~part for part in parts))[::-1]
        return self._noting(test, False), self._noting(test, True)

    def hull(self, other: Region) -> Region:
        """A region that contains both."""
        known: dict[Any, Any] = {}
        for key in self.known.keys() & other.known.keys():
            ours, theirs = self.known[key], other.known[key]
            if isinstance(ours, Span):
                known[key] = Span(min(ours.low, theirs.low), max(ours.high, theirs.high))
            elif isinstance(ours, frozenset):
                known[key] = ours | theirs
            elif ours == theirs:
                known[key] = ours
        return Region(self.schema, known)

    def conditions(self) -> tuple[Constraint, ...]:
        """One condition for each feature or other test, in the order of their first use."""
        conditions = []
        for key, known in self.known.items():
            if isinstance(known, Span):
                conditions.append(known.condition(key))
            elif isinstance(known, frozenset):
                conditions.append(value_test(self.schema[key], known))
            else:
                conditions.append(key if known else ~key)
        return tuple(conditions)

    def _with(self, key: Any, known: Any) -> Region:
        return Region(self.schema, self.known | {key: known})

    def _noting(self, test: Constraint, outcome: bool) -> Region | None:
        if test not in self.known:
            return self._with(test, outcome)
        return self if self.known[test] == outcome else None

    def _split_values(self, test: OnFeature) -> Sides:
        feature = self.schema[test.name]
        values = self.known.get(test.name, frozenset(range(len(feature.values))))
        rows = Rows(Schema((feature,)), feature.codes[:, None])
        passing = values.intersection(np.flatnonzero(test.holds(rows)).tolist())
        if len(passing) in (0, len(values)):
            return (None, self) if passing else (self, None)
        return self._with(test.name, values - passing), self._with(test.name, passing)

    def _split_span(self, test: OnFeature, span: Span) -> Sides:
        outside, inside = self.known.get(test.name, Span()).split(span)
        if inside is None or self.known.get(test) is False:
            return self, None
        if not outside:
            return None, self
        failing = self._with(*((test.name, outside[0]) if len(outside) == 1 else (test, False)))
        return failing, self._with(test.name, inside)

    def _split_all(self, test: Constraint, parts: tuple[Constraint, ...]) -> Sides:
        """A conjunction narrows the region where it holds, and is only noted where it fails."""
        passing: Region | None = self
        for part in parts:
            passing = passing and passing.split(part)[1]
        if passing is None or self.known.get(test) is False:
            return self, None
        return None if passing is self else self._with(test, False), passing
