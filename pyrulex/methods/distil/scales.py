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
        """The number of histogram bins of this categorical feature: one for each of its values."""
        return len(self.places)

    def bins(self, column: Array) -> Array:
        """Return the bin of each category in `column`, which holds the categories' indices."""
        return self.places[column.astype(np.intp)]

    def rule(self, passing: Array, high: Rule, low: Rule) -> Rule:
        """Build the tree node for a split on this categorical feature, as a test of set membership.

        `passing` has a flag for each histogram bin (category). Flagged categories go to the child
        `high`, and the others to `low`.
        """
        return SetRule(self.i, np.flatnonzero(passing[self.places]), high, low)


@dataclass(frozen=True, eq=False)
class NumberScale:
    """The histogram bins of numeric feature i, divided at `edges`.

    If the feature can be missing, missing values have their own bin, which is first or last.
    """

    i: int
    edges: Array
    gaps_first: bool = False
    gaps_last: bool = False
    nominal = False

    @property
    def width(self) -> int:
        """The number of histogram bins of this numeric feature, with any for missing values."""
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
        """Build the tree node for a split on this numeric feature, as a threshold test.

        `passing` has a flag for each histogram bin. Flagged bins go to the child `high`, and the
        others to `low`. The flagged bins must all lie on one side of a threshold.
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
    """Discretise feature i for histogram-based split search, and return a list of binnings.

    `column` has the feature's encoded values, and a numeric feature gets at most `bins` bins.
    Missing values and unknown categories have no natural rank, so an ordered feature gets one
    binning for each way of putting them first or last.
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
    """Choose the thresholds that cut a numeric feature into at most `bins` histogram bins.

    They lie between the distinct values in `column` or, if there are too many, between its
    quantiles.
    """
    if not len(column):
        return column
    ordered = np.sort(column[:20_000])
    values = np.unique(np.r_[ordered, column.min(), column.max()])
    if len(values) > bins:
        ranks = np.linspace(0, len(ordered) - 1, bins - 2).astype(int)
        values = np.r_[values[[0, -1]], ordered[ranks]]
    return cut_points(values, feature.kind != "real", feature.time)
