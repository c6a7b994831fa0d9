"""The labelled rows that a tree is fitted to, and the tests that can split them."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.distil.histogram import histogram
from pyrulex.tree import AxisRule, LinearRule, Rule, SetRule
from pyrulex.tree.splits import short_between

BINS = 256


class Sample:
    """The labelled rows, with each feature cut into bins.

    The rows are in random order, so the first of any subset are a fair sample of it. `targets`
    are class indices, or standardised values if `classes` is 0. Bin k of a number holds the
    values up to `edges[feature][k]`. `work` adds up the estimated cost of all operations on the
    rows; the search uses it in place of a clock.
    """

    def __init__(self, schema: Schema, codes: Array, targets: Array, classes: int) -> None:
        self.targets, self.classes, self.size = targets, classes, len(codes)
        self.work = 0.0
        self.nominal = np.array([feature.kind == "category" for feature in schema.features])
        codes = np.asfortranarray(codes)
        self.edges = [
            f.codes[1:] - 0.5 if f.kind == "category" else _edges(column, f.kind != "real")
            for f, column in zip(schema.features, codes.T, strict=True)
        ]
        self.columns = np.array(
            [np.searchsorted(e, c) for e, c in zip(self.edges, codes.T, strict=True)], np.uint16
        )
        self.bins = np.ascontiguousarray(self.columns.T)
        self.width = max(map(len, self.edges)) + 1
        self.codes = codes

    def standardise(self) -> None:
        """Prepare for linear tests, which take the `numeric` features as `points`."""
        spread = self.codes.std(axis=0)
        self.numeric = np.flatnonzero(~self.nominal & (spread > 0))
        self.centre, self.scale = self.codes.mean(axis=0)[self.numeric], spread[self.numeric]
        self.axes = ((self.codes[:, self.numeric] - self.centre) / self.scale).T.astype(
            np.float32, order="C"
        )
        self.points = np.ascontiguousarray(self.axes.T)

    def histogram(self, rows: Array, slots: Array, amounts: Array, depth: int) -> Array:
        self.work += (
            len(rows) * (4 + len(self.edges)) + 8 * depth * len(self.edges) * self.width + 4e4
        )
        slots, amounts = slots.astype(np.int32, copy=False), amounts.astype(np.float32, copy=False)
        return histogram(self.bins, rows, slots, amounts, depth, self.width)

    def leaf(self, rows: Array) -> tuple[float, float]:
        """The best answer for these rows, and its loss."""
        targets = self.targets[rows]
        self.work += 3 * len(rows) + 5e3
        if self.classes:
            counts = np.bincount(targets, minlength=1)
            return int(counts.argmax()), float(len(rows) - counts.max())
        mean = float(targets.mean()) if len(rows) else 0.0
        return mean, float(((targets - mean) ** 2).sum())

    def losses(self, rows: Array, answers: Array) -> Array:
        targets = self.targets[rows]
        return (targets != answers).astype(np.float32) if self.classes else (targets - answers) ** 2


def _edges(column: Array, whole: bool) -> Array:
    """Short thresholds between the column's values, or between its quantiles if it has many."""
    ordered = np.sort(column[:20_000])
    values = np.unique(np.r_[ordered, column.min(), column.max()])
    if len(values) > BINS:
        values = np.unique(
            np.r_[values[[0, -1]], ordered[np.linspace(0, len(ordered) - 1, BINS - 2).astype(int)]]
        )
    edges = np.array([short_between(low, high) for low, high in pairwise(values.tolist())])
    return np.unique(np.floor(edges)) if whole else edges


@dataclass(frozen=True, eq=False)
class AxisTest:
    """A test of one feature. `passing` says for each of its bins whether it passes."""

    feature: int
    passing: Array
    terms = 1

    def passes(self, sample: Sample, rows: Array) -> Array:
        sample.work += 8 * len(rows) + 5e3
        return self.passing.take(sample.columns[self.feature].take(rows))

    def rule(self, sample: Sample, high: Rule, low: Rule) -> Rule:
        """Convert the test to a node, with `high` for the rows that pass and `low` for the rest."""
        edges = sample.edges[self.feature]
        passing = self.passing[: len(edges) + 1]
        if sample.nominal[self.feature]:
            return SetRule(self.feature, np.flatnonzero(passing), high, low)
        if passing.all() or not passing.any():
            return high if passing[0] else low
        cut = edges[np.flatnonzero(passing != passing[0])[0] - 1]
        return AxisRule(self.feature, cut, *((low, high) if passing[0] else (high, low)))


@dataclass(frozen=True, eq=False)
class LinearTest:
    """The test `weights @ raw values > threshold`. `chosen` indexes `Sample.numeric`."""

    chosen: Array
    weights: Array
    threshold: float = 0.0

    @property
    def terms(self) -> int:
        return len(self.chosen)

    def offset(self, sample: Sample) -> float:
        """The weighted sum at the mean of the rows."""
        return float(self.weights @ sample.centre[self.chosen])

    def project(self, sample: Sample, rows: Array) -> Array:
        """Compute each row's weighted sum minus `offset`, since float32 is most precise near 0."""
        weights = (self.weights * sample.scale[self.chosen]).astype(np.float32)
        sample.work += (8 + min(3 * self.terms, 10 + len(sample.numeric) / 2)) * len(rows) + 2e4
        if self.terms <= 4:
            columns = (sample.axes[i].take(rows) for i in self.chosen)
            return reduce(np.add, map(np.multiply, columns, weights))
        dense = np.zeros(len(sample.numeric), np.float32)
        dense[self.chosen] = weights
        if 4 * len(rows) > sample.size:
            return (sample.points @ dense).take(rows)
        return sample.points.take(rows, axis=0) @ dense

    def passes(self, sample: Sample, rows: Array) -> Array:
        return self.project(sample, rows) > self.threshold - self.offset(sample)

    def rule(self, sample: Sample, high: Rule, low: Rule) -> Rule:
        """Convert the test to a node whose first coefficient is positive, which reads better."""
        a, sign = np.zeros(len(sample.edges)), np.sign(self.weights[self.chosen.argmin()])
        a[sample.numeric[self.chosen]] = sign * self.weights
        return LinearRule(
            a + 0.0, sign * self.threshold + 0.0, *((high, low) if sign > 0 else (low, high))
        )


Test = AxisTest | LinearTest
