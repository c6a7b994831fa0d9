"""The set of inputs that follow a path of tests, which reveals redundant and impossible tests."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyrulex.constraints.builders import code_bound, cut_test, value_test
from pyrulex.constraints.formula import (
    TRUE,
    Among,
    And,
    Constant,
    Constraint,
    Interval,
    Linear,
    Not,
    OnFeature,
    Or,
    all_of,
    condition_size,
    var,
)
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import MISSING

Sides = tuple["Region | None", "Region | None"]
End = tuple[float, int]
_LEAST, _MOST = (-inf, 0), (inf, 0)


class Span(NamedTuple):
    """An interval of a numeric feature, which also includes the missing value if `gap`.

    Each of the ends `low` and `high` is (number, side): side 0 is the number itself, and 1 and -1
    are just above and below it. So ends compare as tuples. A span of only the missing value has the
    ends of all numbers, swapped.
    """

    low: End = _LEAST
    high: End = _MOST
    gap: bool = False

    @classmethod
    def of(cls, test: Constraint, feature: Feature) -> Span | None:
        """Convert a test of a numeric feature to the interval in which it holds.

        The result also records whether a missing value passes. Return None if the test is of
        another kind, or holds on several intervals.
        """
        if isinstance(test, Interval):
            low, high = test.low, test.high
            if feature.time:
                low, high = (None if end is None else feature.code(end) for end in (low, high))
            return cls(
                _LEAST if low is None else (low, +test.low_open),
                _MOST if high is None else (high, -test.high_open),
            )
        if isinstance(test, Among) and not test.negated:
            numbers = [v for v in test.values if v is not MISSING]
            points = [(feature.code(v) if feature.time else v, 0) for v in numbers]
            spans = [cls(point, point) for point in points]
            gap = MISSING in test.values
        elif isinstance(test, Or):
            parts = [span for part in test.parts if (span := cls.of(part, feature))]
            if len(parts) < len(test.parts):
                return None
            spans, gap = [s for s in parts if s.low <= s.high], any(s.gap for s in parts)
        else:
            return None
        if len(spans) > 1:
            return None
        return spans[0]._replace(gap=gap) if spans else cls(_MOST, _LEAST, gap)

    def condition(self, feature: Feature) -> Constraint:
        """Build the condition that the feature's value lies in this interval."""
        absent = var(feature.name).is_missing()
        if self.low > self.high:
            return absent
        if (self.low, self.high) == (_LEAST, _MOST):
            return ~absent if feature.missing and not self.gap else TRUE
        low, high = (
            None if abs(code) == inf else feature.value(code) if feature.time else code
            for code, _ in (self.low, self.high)
        )
        present: Constraint = (
            Among(feature.name, (low,))
            if self.low == self.high
            else Interval(feature.name, low, high, self.low[1] > 0, self.high[1] < 0)
        )
        if feature.cuts and isinstance(present, Interval) and not feature.time:
            present = all_of(
                cut_test(feature, end, op == ">")
                if op in (">", "<=")
                else code_bound(feature, op, end)
                for op, end in present.comparisons
            )
        return Or((present, absent)) if self.gap else present


_WHOLE = Span(), Span(gap=True)


@dataclass(slots=True)
class Region:
    """An immutable record of what is known about the inputs that passed or failed some tests.

    `known` maps a number's name to its Span, a discrete feature's name to the set of its cells, and
    any other test to its outcome.
    """

    schema: Schema
    known: dict[Any, Any] = field(default_factory=dict)

    def split(self, test: Constraint) -> Sides:
        """Split this set of inputs into (the part where `test` fails, the part where it holds).

        A part that is known to be empty is None.
        """
        if isinstance(test, OnFeature | Or) and len(names := test.features) == 1:
            feature = self.schema[names[0]]
            if feature.values:
                return self._split_values(test, feature)
            if span := Span.of(test, feature):
                return self._split_span(test, feature, span)
        match test:
            case Not() | Among(negated=True):
                return self.split(~test)[::-1]
            case Linear(op="<" | "<=") if not test.gaps(self.schema):
                return self.split(test.opposite())[::-1]
            case Constant(value):
                return (None, self) if value else (self, None)
            case And(parts):
                return self._split_all(test, parts)
            case Or(parts):
                return self._split_all(~test, tuple(~part for part in parts))[::-1]
        return self._noting(test, False), self._noting(test, True)

    def hull(self, other: Region) -> Region:
        """Return a region (a set of inputs) that contains both this region and `other`."""
        known: dict[Any, Any] = {}
        for key in self.known.keys() & other.known.keys():
            ours, theirs = self.known[key], other.known[key]
            if ours == theirs:
                known[key] = ours
            elif isinstance(ours, Span):
                low, high = min(ours.low, theirs.low), max(ours.high, theirs.high)
                known[key] = Span(low, high, ours.gap or theirs.gap)
            elif isinstance(ours, frozenset):
                known[key] = ours | theirs
        return Region(self.schema, known)

    def conditions(self) -> tuple[Constraint, ...]:
        """Return the conditions whose conjunction describes this set of inputs.

        There is one for each tested feature and for each other test, in the order of first use.
        """
        conditions = []
        for key, known in self.known.items():
            if isinstance(known, Span):
                conditions.append(known.condition(self.schema[key]))
            elif isinstance(known, frozenset):
                conditions.append(value_test(self.schema[key], known))
            elif isinstance(key, Linear) and not known:
                conditions.append(key.opposite(filter(self._may_lack, key.gaps(self.schema))))
            else:
                conditions.append(key if known else ~key)
        return tuple(condition for condition in conditions if condition is not TRUE)

    @property
    def size(self) -> int:
        """Measure the total length of the conditions that describe this region.

        Each interval, term of a sum, and value of a set counts as 1.
        """
        return sum(map(condition_size, self.conditions()))

    def _may_lack(self, name: str) -> bool:
        """Tell whether the named feature may be missing within this region."""
        known = self.known.get(name, _WHOLE[True])
        return known.gap if isinstance(known, Span) else self.schema[name].cell_count - 1 in known

    def _with(self, key: Any, known: Any) -> Region:
        return Region(self.schema, {**self.known, key: known})

    def _noting(self, test: Constraint, outcome: bool) -> Region | None:
        """Return this region narrowed to where `test` has the truth value `outcome`.

        The test is only recorded, not analysed. Return None if the opposite outcome is recorded
        already.
        """
        if test not in self.known:
            return self._with(test, outcome)
        return self if self.known[test] == outcome else None

    def _split_values(self, test: Constraint, feature: Feature) -> Sides:
        """Split this set of inputs by a test of one discrete feature, into (fails, holds).

        An empty part is None.
        """
        name = feature.name
        values = self.known.get(name) or frozenset(range(feature.cell_count))
        rows = Rows(Schema((feature,)), feature.cell_codes[:, None])
        passing = values.intersection(np.flatnonzero(test.holds(rows)).tolist())
        if len(passing) in (0, len(values)):
            return (None, self) if passing else (self, None)
        return self._with(name, values - passing), self._with(name, passing)

    def _split_span(self, test: Constraint, feature: Feature, span: Span) -> Sides:
        """Split this set of inputs by a test of a numeric feature, into (fails, holds).

        `span` is the interval in which the test holds. An empty part is None.
        """
        low, high, gap = self.known.get(feature.name) or _WHOLE[feature.missing]
        start, end, takes_gap = span
        below, above = low < start, high > end
        first, last = start if below else low, end if above else high
        gap_passes, gap_fails = gap and takes_gap, gap and not takes_gap
        if first > last:  # no number passes
            if not gap_passes:
                return self, None
            if low > high:
                return None, self
            first, last, rest = _MOST, _LEAST, Span(low, high)
        elif below and above:  # what fails is in two pieces, so the test is only noted
            if self.known.get(test) is False:
                return self, None
            return self._with(test, False), self._with(feature.name, Span(first, last, gap_passes))
        elif below:
            rest = Span(low, (start[0], start[1] - 1), gap_fails)
        elif above:
            rest = Span((end[0], end[1] + 1), high, gap_fails)
        elif gap_fails:
            rest = Span(_MOST, _LEAST, True)
        else:
            return None, self
        passing = Span(first, last, gap_passes)
        return self._with(feature.name, rest), self._with(feature.name, passing)

    def _split_all(self, test: Constraint, parts: tuple[Constraint, ...]) -> Sides:
        """Split this set of inputs by `test`, the conjunction of `parts`, into (fails, holds).

        The failing part only records that the test failed. A part that is known to be empty is
        None.
        """
        passing: Region | None = self
        for part in parts:
            passing = passing and passing.split(part)[1]
        if passing is None or self.known.get(test) is False:
            return self, None
        return None if passing is self else self._with(test, False), passing
