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
    """Return the most bins that one numeric feature gets, in a table of so many `features`."""
    return max(_FEWEST_BINS, min(BINS, _BINS_IN_ALL // features))


@dataclass(frozen=True, eq=False)
class CategoryScale:
    """The bins of category i: value k is in bin `places[k]`. If `nominal`, they have no order."""

    i: int
    places: Array
    nominal: bool

    @property
    def width(self) -> int:
        """The number of bins."""
        return len(self.places)

    def bins(self, column: Array) -> Array:
        """Return the bin of each category in `column`, which holds the categories' indices."""
        return self.places[column.astype(np.intp)]

    def rule(self, passing: Array, high: Rule, low: Rule) -> Rule:
        """Make the node that sends the bins marked in `passing` to `high`, and others to `low`."""
        return SetRule(self.i, np.flatnonzero(passing[self.places]), high, low)


@dataclass(frozen=True, eq=False)
class NumberScale:
    """The bins of numeric feature i, divided at `edges`. Gaps have a bin that is first or last."""

    i: int
    edges: Array
    gaps_first: bool = False
    gaps_last: bool = False
    nominal = False

    @property
    def width(self) -> int:
        """The number of bins, including the bin for missing values if there is one."""
        return len(self.edges) + 1 + self.gaps_first + self.gaps_last

    @property
    def gap_bin(self) -> int:
        """The index of the bin that holds missing values, if there is one."""
        return 0 if self.gaps_first else self.width - 1

    def bins(self, column: Array) -> Array:
        """Return the bin of each number in `column`, where NaN is a missing value."""
        bins = np.searchsorted(self.edges, column) + self.gaps_first
        return np.where(np.isnan(column), self.gap_bin, bins)

    def rule(self, passing: Array, high: Rule, low: Rule) -> Rule:
        """Make the node that sends the bins marked in `passing` to `high`, and others to `low`.

        The marked bins must all lie on one side of a cut.
        """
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
    """Cut feature i into bins, and return each ordering of them that a split may use.

    `column` has the feature's encoded values, and a number gets at most `bins` bins. Missing values
    and unknown categories have no natural rank, so an ordered feature gets one ordering (a scale)
    for each way of putting them first or last.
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
    """Choose the edges of at most `bins` bins: between the column's values, or its quantiles."""
    if not len(column):
        return column
    ordered = np.sort(column[:20_000])
    values = np.unique(np.r_[ordered, column.min(), column.max()])
    if len(values) > bins:
        ranks = np.linspace(0, len(ordered) - 1, bins - 2).astype(int)
        values = np.r_[values[[0, -1]], ordered[ranks]]
    return cut_points(values, feature.kind != "real", feature.time)
