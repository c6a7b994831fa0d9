"""The candidate conditions and slopes, called atoms, whose products are a scorecard's terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from pyrulex.constraints import Constraint, var
from pyrulex.constraints.builders import code_bound, value_test
from pyrulex.constraints.formula import condition_size
from pyrulex.data.feature import Feature
from pyrulex.data.numbers import cut_points, significant
from pyrulex.data.schema import Schema
from pyrulex.data.values import OTHER, Array
from pyrulex.scorecard.card import Slope

_CUTS = 32  # of a number, in a narrow table
_CUTS_IN_ALL = 1600
_RARE = 0.002  # the share of rows below which a value gets no term


class Atoms:
    """All the candidate atoms of a table, with fast sums over its rows for all of them at once.

    Each feature is cut into bins, which are numbered consecutively across the features. Atom k
    is 1 in the bins from `low[k]` to before `end[k]`, and else 0; if `negated`, it is the
    reverse. An atom with a `sign` is a slope (a hinge function): in those bins it is `sign * (x
    - knot)`, where x is the standardised number.

    The values in `identifiers` get no atom: a term for a few rows would fit noise, and name a
    person.
    """

    def __init__(
        self, schema: Schema, codes: Array, identifiers: Mapping[str, set[Any]] | None = None
    ) -> None:
        self.identifiers = identifiers or {}
        self.schema, features = schema, schema.features
        count = max(8, min(_CUTS, _CUTS_IN_ALL // max(1, sum(not f.discrete for f in features))))
        self.cuts = [_cuts(f, x, count) for f, x in zip(features, codes.T, strict=True)]
        sizes = [
            f.cell_count if f.discrete else len(c) + 2
            for f, c in zip(features, self.cuts, strict=True)
        ]
        self.first = np.cumsum([0, *sizes])
        self.bins = np.array(
            [self.first[i] + self._bins(i, x) for i, x in enumerate(codes.T)], np.int32
        )
        known = np.ma.masked_invalid(codes)
        centre, self.spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        self.spread[self.spread == 0] = 1
        self.numbers = np.ascontiguousarray(((known - centre) / self.spread).filled(0).T)
        shares = np.bincount(self.bins.ravel(), minlength=self.first[-1]) / len(codes)
        listed = [
            (i, *atom) for i in range(len(features)) for atom in self._feature_atoms(i, shares)
        ]
        self.feature, low, end, self.negated, self.sign = np.array(listed, int).reshape(-1, 5).T
        self.low, self.end = low + self.first[self.feature], end + self.first[self.feature]
        self.slopes = np.flatnonzero(self.sign)
        self.knot = np.zeros(len(listed))
        self.knot[self.slopes] = [self.slope(k).knot for k in self.slopes.tolist()]
        self.knot = (self.knot - centre[self.feature]) / self.spread[self.feature]
        sloped = np.unique(self.feature[self.slopes])
        self._powers = [self._moment(slice(None), 0), *(self._moment(sloped, n) for n in (1, 2))]

    def __len__(self) -> int:
        return len(self.feature)

    def column(self, k: int) -> Array:
        """Compute each row's value of atom k, a candidate condition or slope on one feature."""
        i = self.feature[k]
        holds = ((self.bins[i] >= self.low[k]) & (self.bins[i] < self.end[k])) != self.negated[k]
        return holds * (self.sign[k] * (self.numbers[i] - self.knot[k]) if self.sign[k] else 1.0)

    def sums(self, vectors: Array, squared: bool = False) -> Array:
        """Compute the dot product of each atom's column of row values with each of `vectors`.

        An atom is a candidate condition or slope on one feature. If `squared`, its values are
        squared first. `vectors` has the shape (rows, vectors), and the result (atoms, vectors).
        """
        found, slopes = self._range_sums(0, vectors, slice(None)), self.slopes
        found[self.negated > 0] = vectors.sum(axis=0) - found[self.negated > 0]
        plain, knot = found[slopes], self.knot[slopes, None]
        linear = self._range_sums(1, vectors, slopes)
        if squared:
            found[slopes] = self._range_sums(2, vectors, slopes) - knot * (
                2 * linear - knot * plain
            )
        else:
            found[slopes] = self.sign[slopes, None] * (linear - knot * plain)
        return found

    def slope(self, k: int) -> Slope:
        """Convert atom k, a candidate hinge function of one feature, to a `Slope` in raw units."""
        i, above = self.feature[k], bool(self.sign[k] > 0)
        cut = (self.low[k] if above else self.end[k]) - self.first[i] - 1
        return Slope(self.schema.names[i], float(self.cuts[i][cut]), above)

    def condition(self, k: int) -> Constraint:
        """Convert atom k, a candidate test of one feature's bins, to a printable condition."""
        i, feature = self.feature[k], self.schema.features[self.feature[k]]
        low, end, cuts = self.low[k] - self.first[i], self.end[k] - self.first[i], self.cuts[i]
        if feature.discrete:
            cells = np.arange(feature.cell_count)
            return value_test(feature, cells[((cells >= low) & (cells < end)) != self.negated[k]])
        if low > len(cuts):
            test = var(feature.name).is_missing()
            return (~test if self.negated[k] else test).resolve(self.schema)
        ends = [code_bound(feature, ">", float(cuts[low - 1]))] if low else []
        ends += [code_bound(feature, "<=", float(cuts[end - 1]))] if end <= len(cuts) else []
        return (ends[0] & ends[-1] if len(ends) > 1 else ends[0]).resolve(self.schema)

    def _bins(self, i: int, column: Array) -> Array:
        """Return the bin of each encoded value in feature i's `column`; NaN gets the last."""
        if self.schema.features[i].discrete:
            return self.schema.features[i].cells(column)
        return np.searchsorted(self.cuts[i], column) + np.isnan(column)

    def _feature_atoms(self, i: int, shares: Array) -> Iterator[tuple[int, int, int, int]]:
        """Yield the candidate scorecard terms on feature i: conditions and hinge functions.

        Each is (low, end, negated, sign), and applies to the feature's bins from `low` up to but
        not including `end`, or to the other bins if `negated`. `sign` is 0 for a condition, and 1
        or -1 for a hinge above or below its knot. `shares` has the share of the rows in each bin of
        all features, and is used to skip conditions that few rows meet.
        """
        feature, own = self.schema.features[i], shares[self.first[i] : self.first[i + 1]]
        values = range(len(own)) if feature.discrete else [len(own) - 1]
        skipped = {OTHER, *self.identifiers.get(feature.name, ())}
        for k in values:
            if _RARE <= own[k] <= 1 - _RARE and not (
                feature.discrete and feature.cell_values[k] in skipped
            ):
                yield k, k + 1, 0, 0
                if len(own) > 2 and _is_short_negated(feature, k):
                    yield k, k + 1, 1, 0
        if feature.ordered:
            count = len(feature.listed) if feature.discrete else len(own) - 1
            ends = np.linspace(0, count, count + 1 if count < 4 * _CUTS else _CUTS, dtype=int)
            below = np.r_[0, np.cumsum(own)]
            for low, end in combinations(ends, 2):
                if end - low < count and below[end] - below[low] >= _RARE:
                    yield low, end, 0, 0
        if not feature.discrete and not feature.time and len(own) > 3:
            for k in range(1, len(own) - 1):
                yield from [(k, len(own) - 1, 0, 1), (0, k, 0, -1)]

    def _moment(self, features: Array | slice, power: int) -> csc_array:
        """Build a sparse (bins, rows) matrix for summing feature values by bin.

        For each of the `features`, a row's column has its value raised to `power` in the bin where
        that value falls.
        """
        values, rows = self.numbers[features].T ** power, self.bins.shape[1]
        parts = values.ravel(), self.bins[features].T.ravel(), np.arange(rows + 1) * values.shape[1]
        return csc_array(parts, (self.first[-1], rows))

    def _range_sums(self, power: int, vectors: Array, atoms: Array | slice) -> Array:
        """Sum `vectors` over the rows that each atom (candidate condition or slope) covers.

        Each row is weighted by its value of the atom's feature, raised to `power`. The result has
        the shape (atoms, vectors).
        """
        below = np.zeros((self.first[-1] + 1, vectors.shape[1]))
        np.cumsum(self._powers[power] @ vectors, axis=0, out=below[1:])
        return below[self.end[atoms]] - below[self.low[atoms]]


def _is_short_negated(feature: Feature, cell: int) -> bool:
    """Check that "the feature does not have the value with index `cell`" prints as one condition.

    A counter-example is `x >= 2 or x is missing`.
    """
    if not (feature.discrete and feature.ordered and feature.missing):
        return True
    others = [k for k in range(feature.cell_count) if k != cell]
    return condition_size(value_test(feature, others)) == 1


def _cuts(feature: Feature, column: Array, count: int) -> Array:
    """Choose about `count` thresholds with few digits, near the quantiles of a numeric column.

    Where one value fills several quantiles, the spare thresholds divide the other rows.
    """
    if feature.discrete or not len(values := np.unique(present := column[~np.isnan(column)])):
        return np.zeros(0)
    if len(values) > count:
        shares = np.r_[np.linspace(0, 1, count * 3 // 4), 0.01, 0.99]
        points = np.unique(np.quantile(present, shares, method="lower"))
        others = present[~np.isin(present, points)]
        shares = np.linspace(0, 1, count - len(points) + 4)[1:-1]
        values = np.unique(np.r_[points, np.quantile(others, shares, method="lower")])
        gaps = np.diff(values)  # between two close ones, a cut would need many digits
        values = values[np.r_[True, gaps > np.median(gaps) / 8]] if len(gaps) else values
    cuts = cut_points(values, feature.kind == "integer", feature.time)
    # A slope can then start at the lowest value itself, if that is short.
    if len(cuts) and not feature.time and significant(values[:1], 3)[0] == values[0]:
        return np.union1d(values[:1], cuts)
    return cuts
