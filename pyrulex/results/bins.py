"""Divides each feature into a few bins, of which the conditions of measured rules are made."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of, any_of, var
from pyrulex.constraints.builders import cut_test, value_test
from pyrulex.data.feature import Feature
from pyrulex.data.numbers import cut_points, short_between
from pyrulex.data.values import OTHER, Array

_SAMPLE = 4000  # values of a column, from which its quantiles are taken


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of one feature, numbered from 0 to `spare`.

    The spare bin, which may be empty, is the last. For an ordered feature it holds the values that
    have no place in the order, such as gaps. For any other, it holds those that no rule may name.

    Attributes:
        cuts: For a number, bin k holds the values in (cuts[k - 1], cuts[k]].
        of_value: For a feature that lists its values, the bin of each.
    """

    feature: Feature
    spare: int
    cuts: Array
    of_value: Array

    @classmethod
    def of(
        cls, feature: Feature, column: Array, focus: Array, most: int, hidden: Collection[Any]
    ) -> Bins:
        """Divide a feature into at most about `most` bins.

        Args:
            feature: The feature.
            column: Its encoded values in the rows.
            focus: Its values in those rows that the bins should set apart best. It may be empty.
            most: The number of bins to aim at.
            hidden: The categories that must not be named.
        """
        if not feature.discrete:
            cuts = _cuts(feature, column, focus, most)
            return cls(feature, len(cuts) + 1, cuts, np.empty(0, np.intp))
        size = feature.cell_count
        counts, in_focus = (
            np.bincount(feature.cells(own) + 1, minlength=size + 1)[1:] for own in (column, focus)
        )
        if feature.ordered:
            listed = len(feature.listed)
            spare = min(listed, 2 * most)
            of_value = np.minimum(np.arange(size) * spare // max(listed, 1), spare)
            of_value[listed:] = spare
        else:
            may_name = np.array([v is not OTHER and v not in hidden for v in feature.cell_values])
            commonest = np.lexsort((-counts, -in_focus))
            named = commonest[may_name[commonest]][: 2 * most]
            spare, of_value = len(named), np.full(size, len(named))
            of_value[named] = np.arange(spare)
        return cls(feature, spare, np.empty(0), of_value)

    @property
    def has_spare(self) -> bool:
        """Whether any value of the feature falls in the spare bin."""
        return self.spare in self.of_value if self.feature.discrete else self.feature.missing

    def find(self, column: Array) -> Array:
        """Return the bin of each encoded value in `column`."""
        if self.feature.discrete:
            return np.append(self.of_value, self.spare)[self.feature.cells(column)]
        return np.where(np.isnan(column), self.spare, np.searchsorted(self.cuts, column))

    def condition(self, chosen: Collection[int]) -> Constraint:
        """Build the condition that the feature lies in one of the `chosen` bins.

        For a number, those besides the spare bin must be consecutive.
        """
        feature = self.feature
        if feature.discrete:
            return value_test(feature, np.flatnonzero(np.isin(self.of_value, list(chosen))))
        gap, numbers = var(feature.name).is_missing(), sorted(set(chosen) - {self.spare})
        if len(numbers) in (0, self.spare):
            return ~gap if numbers else gap
        ends = (numbers[0] - 1, True), (numbers[-1], False)
        interval = all_of(
            cut_test(feature, float(self.cuts[k]) + 0.0, above)
            for k, above in ends
            if 0 <= k < len(self.cuts)
        )
        return any_of([interval, *[gap] * (self.spare in chosen)])


def _cuts(feature: Feature, column: Array, focus: Array, most: int) -> Array:
    """Choose about `most` thresholds with few digits for a number, in rising order.

    They follow the quantiles of the rows, of the distinct values, which matter where most rows have
    the same one, and of the values in `focus`. Two more lie just outside those in `focus`.
    """
    column, focus = column[~np.isnan(column)], focus[~np.isnan(focus)]
    sample = np.sort(column[:: len(column) // _SAMPLE + 1])
    values = np.unique(np.r_[sample, focus[:most]])
    if len(values) > most:
        lists = [sample, values, *[np.sort(focus[:_SAMPLE])] * (len(focus) > most)]
        even = np.linspace(0, 1, 8 * most)
        mixture = np.sort(np.concatenate([_quantiles(own, even) for own in lists]))
        # These shares lie closer together in the tails.
        values = _quantiles(mixture, (1 - np.cos(np.linspace(0, np.pi, most))) / 2)
    whole = feature.kind == "integer"
    cuts = list(cut_points(values, False, feature.time))
    if cuts and values[0] == 0:  # as with an amount, where none at all is a case of its own
        cuts[0] = 0
    if len(focus):
        near = len(focus) // 100 + 2  # so many other rows may be let in, for a shorter number
        low, high = focus.min(), focus.max()
        if len(below := column[column < low]):
            cuts.append(short_between(_nearest(below, -near), low, feature.time))
        if len(above := column[column > high]):
            cuts.append(short_between(high, _nearest(above, near - 1), feature.time))
    return np.unique(np.floor(cuts) if whole else cuts)


def _quantiles(rising: Array, shares: Array) -> Array:
    """Return the values that lie at these `shares` of the way through a sorted array."""
    return rising[(shares * (len(rising) - 1)).round().astype(int)]


def _nearest(values: Array, rank: int) -> float:
    """Return the value at index `rank` of the sorted `values`, or the last one towards it."""
    rank = int(np.clip(rank, -len(values), len(values) - 1))
    return float(np.partition(values, rank)[rank])
