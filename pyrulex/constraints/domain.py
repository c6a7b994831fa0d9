"""The valid inputs: the one description of which inputs a result or an audit speaks about."""

from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from pyrulex.constraints.formula import TRUE, Constraint
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array

Range = tuple[str, Any, Any]  # a feature's name, and its lowest and highest value


@dataclass(frozen=True, eq=False)
class Domain:
    """The valid inputs: those that lie within the features' ranges and meet the constraints.

    Attributes:
        schema: the features, with the values or the range of each.
        constraint: a resolved formula that valid inputs meet.
        groups: the formula of the one-hot groups, if it is kept apart from `constraint`.
        validity: a short text for `constraint`, whose formula can be very long.
    """

    schema: Schema = field(repr=False)
    constraint: Constraint = TRUE
    groups: Constraint = TRUE
    validity: str | None = None

    @property
    def formula(self) -> Constraint:
        """The constraint and the one-hot groups as one formula."""
        return self.constraint & self.groups

    @property
    def description(self) -> str | None:
        """A short text for `formula`, or None if the formula allows every input."""
        parts = [self.validity or str(self.constraint)] if self.constraint != TRUE else []
        return "; ".join(parts + [str(self.groups)] * (self.groups != TRUE)) or None

    def holds(self, codes: Array) -> Array:
        """Return a mask of the numerically encoded rows `codes` that are valid inputs."""
        rows = Rows(self.schema, codes)
        return self.schema.in_range(codes) & self.constraint.holds(rows) & self.groups.holds(rows)

    @property
    def ranges(self) -> tuple[Range, ...]:
        """The (name, lowest, highest) of each feature that takes whole numbers only."""
        return tuple(_range(f) for f in self._numbers if f.kind != "real")

    @property
    def real_ranges(self) -> tuple[Range, ...]:
        """The (name, lowest, highest) of each feature that takes any real number."""
        return tuple(_range(f) for f in self._numbers if f.kind == "real")

    @property
    def finite(self) -> bool:
        """Whether there are finitely many inputs, so that they can be counted one by one.

        If not, counts treat each interval between the thresholds of a real feature as one value.
        """
        return all(feature.counts_values for feature in self._numbers)

    @property
    def gaps(self) -> tuple[str, ...]:
        """The names of the features that may be missing."""
        return tuple(feature.name for feature in self.schema.features if feature.missing)

    @property
    def _numbers(self) -> list[Feature]:
        return [f for f in self.schema.features if f.ordered and f.cell_count and not f.ranked]


def _range(feature: Feature) -> Range:
    codes = feature.range or feature.values
    low, high = (
        feature.value(end) if feature.time and isfinite(end) else end
        for end in (codes[0], codes[-1])
    )
    return feature.name, low, high
