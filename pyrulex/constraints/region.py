"""The inputs that a path of tests admits, which is how redundant and impossible tests are found."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, var
from pyrulex.data.schema import Feature, Rows, Schema


@dataclass(frozen=True)
class Region:
    """`known` maps a number's name to (above, at_most), a discrete feature's name to the set of
    its values' positions, and any other test to its outcome."""

    schema: Schema
    known: dict[Any, Any] = field(default_factory=dict)

    def split(self, test: Constraint) -> tuple[Region | None, Region | None]:
        """The parts where the test fails and where it holds. An empty part is None."""
        key: Any = test.args[0] if test.op in ("var", "=", "in", ">") else test
        sides: tuple[Any, ...]
        if isinstance(key, str) and (feature := self.schema[key]).discrete:
            values = self.known.get(key, frozenset(range(len(feature.values))))
            rows = Rows(Schema((feature,)), feature.codes[:, None])
            passing = frozenset(np.flatnonzero(test.holds(rows)).tolist())
            sides = (values - passing or None, values & passing or None)
        elif test.op == ">":
            (above, at_most), cut = self.known.get(key, (-inf, inf)), test.args[1]
            halves = (above, min(at_most, cut)), (max(above, cut), at_most)
            sides = tuple(half if half[0] < half[1] else None for half in halves)
        else:
            key = test
            sides = tuple(
                side if self.known.get(key, side) == side else None for side in (False, True)
            )
        if None in sides:
            return (None, self) if sides[0] is None else (self, None)
        low, high = (Region(self.schema, self.known | {key: side}) for side in sides)
        return low, high

    def hull(self, other: Region) -> Region:
        """A region that contains both."""
        known = {}
        for key in self.known.keys() & other.known.keys():
            ours, theirs = self.known[key], other.known[key]
            if isinstance(ours, tuple):
                known[key] = (min(ours[0], theirs[0]), max(ours[1], theirs[1]))
            elif isinstance(ours, frozenset):
                known[key] = ours | theirs
            elif ours == theirs:
                known[key] = ours
        return Region(self.schema, known)

    def conditions(self) -> tuple[Constraint, ...]:
        """At most two conditions a feature, in the order in which the path first tests them."""
        conditions: list[Constraint] = []
        for key, known in self.known.items():
            if isinstance(known, tuple):
                above, at_most = known
                if above > -inf:
                    conditions.append(Constraint(">", (key, above)))
                if at_most < inf:
                    conditions.append(Constraint("<=", (key, at_most)))
            elif isinstance(known, frozenset):
                conditions += _among(self.schema[key], sorted(known))
            else:
                conditions.append(key if known else ~key)
        return tuple(conditions)


def _among(feature: Feature, positions: list[int]) -> list[Constraint]:
    name, values = var(feature.name), [feature.values[i] for i in positions]
    if feature.kind == "boolean":
        return [name if values[0] else ~name]
    if len(values) == 1:
        return [name == values[0]]
    if feature.kind == "ordinal" and positions[-1] - positions[0] < len(positions):
        bounds = (
            (name >= values[0], positions[0] > 0),
            (name <= values[-1], values[-1] < feature.values[-1]),
        )
        return [bound for bound, needed in bounds if needed]
    others = [value for value in feature.values if value not in values]
    return [name != others[0] if len(others) == 1 else name.isin(values)]
