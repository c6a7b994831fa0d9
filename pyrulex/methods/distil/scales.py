"""Cutting a feature into bins, so that a test is a set of bins."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.numbers import cut_points
from pyrulex.data.values import Array
from pyrulex.tree import AxisRule, GapRule, Rule, SetRule

BINS = 256
_FEWEST_BINS, _BINS_IN_ALL = 32, 100_000  # very many features share fewer bins


def bin_count(features: int) -> int:
    """The most bins for a number, in a table of so many features."""
    return max(_FEWEST_BINS, min(BINS, _BINS_IN_ALL // features))


@dataclass(frozen=True, eq=False)
class CategoryScale:
    """Value k of feature i is in the bin `places[k]`. If `nominal`, the bins have no order."""

    i: int
    places: Array
    nominal: bool

    @property
    def width(self) -> int:
        return len(self.places)

    def bins(self, column: Array) -> Array:
        return self.places[column.astype(np.intp)]

    def rule(self, passing: Array, high: Rule, low: Rule) -> Rule:
        """The node that sends the `passing` bins to `high`, and the others to `low`."""
        return SetRule(self.i, np.flatnonzero(passing[self.places]), high, low)


@dataclass(frozen=True, eq=False)
class NumberScale:
    """Bins of feature i that end at `edges`. Gaps have their own, before or after the others."""

    i: int
    edges: Array
    gaps_first: bool = False
    gaps_last: bool = False
    nominal = False

    @property
    def width(self) -> int:
        return len(self.edges) + 1 + self.gaps_first + self.gaps_last

    @property
    def gap_bin(self) -> int:
        return 0 if self.gaps_first else self.width - 1

    def bins(self, column: Array) -> Array:
        bins = np.searchsorted(self.edges, column) + self.gaps_first
        return np.where(np.isnan(column), self.gap_bin, bins)

    def rule(self, passing: Array, high: Rule, low: Rule) -> Rule:
        """The node for a cut, with the `passing` bins on one side, which go to `high`."""
        numbers = passing[int(self.gaps_first) :][: len(self.edges) + 1]
        first, other = (high, low) if numbers[0] else (low, high)
        apart = (self.gaps_first or self.gaps_last) and passing[self.gap_bin] != numbers[0]
        if (numbers == numbers[0]).all():
            return GapRule(self.i, other, first) if apart else first
        cut = self.edges[np.flatnonzero(numbers != numbers[0])[0] - 1]
        return AxisRule(self.i, cut, other, first, gaps=apart)


def scales(
    i: int, feature: Feature, column: Array, bins: int = BINS
) -> list[CategoryScale] | list[NumberScale]:
    """The ways to line up the bins of feature i.

    A gap or another category has no place in an order. So an ordered feature has a scale for each
    way of putting those at its two ends, and a cut also chooses the side that they go to.
    """
    if feature.kind == "category":
        size, listed = len(feature.values), len(feature.listed)
        if not feature.ranked:
            return [CategoryScale(i, np.arange(size), nominal=True)]
        ends = product((-1, listed), repeat=size - listed)
        orders = (np.argsort([*range(listed), *own], kind="stable") for own in ends)
        return [CategoryScale(i, np.argsort(order), nominal=False) for order in orders]
    if not feature.missing:
        return [NumberScale(i, _edges(feature, column, bins))]
    edges = _edges(feature, column[~np.isnan(column)], bins)
    return [NumberScale(i, edges, gaps_first=True), NumberScale(i, edges, gaps_last=True)]


def _edges(feature: Feature, column: Array, bins: int) -> Array:
    """Short thresholds between the column's values, or between its quantiles if it has many."""
    if not len(column):
        return column
    ordered = np.sort(column[:20_000])
    values = np.unique(np.r_[ordered, column.min(), column.max()])
    if len(values) > bins:
        ranks = np.linspace(0, len(ordered) - 1, bins - 2).astype(int)
        values = np.r_[values[[0, -1]], ordered[ranks]]
    return cut_points(values, feature.kind != "real", feature.time)
