"""The labelled rows that a tree is fitted to, and the tests that can split them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.distil.histogram import histogram
from pyrulex.distil.scales import scales
from pyrulex.tree import LinearRule, Rule


class Sample:
    """The labelled rows, with each feature cut into bins.

    The rows are in random order, so the first of any subset are a fair sample of it. `targets`
    are class indices, or standardised values if `classes` is 0. The search takes each of the
    `scales` for a feature of its own. `work` adds up the estimated cost of all operations on the
    rows; the search uses it in place of a clock.
    """

    def __init__(self, schema: Schema, codes: Array, targets: Array, classes: int) -> None:
        self.targets, self.classes, self.size = targets, classes, len(codes)
        self.work = 0.0
        codes = np.asfortranarray(codes)
        self.schema, self.codes = schema, codes
        self.scales = [
            scale
            for i, feature in enumerate(schema.features)
            for scale in scales(i, feature, codes[:, i])
        ]
        self.nominal = np.array([scale.nominal for scale in self.scales])
        self.columns = np.array([s.bins(codes[:, s.i]) for s in self.scales], np.uint16)
        self.bins = np.ascontiguousarray(self.columns.T)
        self.width = max(scale.width for scale in self.scales)

    def standardise(self) -> None:
        """Prepare for linear tests, which take the `numeric` features as `points`.

        A gap is 0 there, and `absent` marks the gaps of each feature that may have some.
        """
        features, codes = self.schema.features, self.codes
        absent = {i: np.isnan(codes[:, i]) for i, f in enumerate(features) if f.gap_is_nan}
        if absent:
            means = np.nansum(codes, axis=0) / np.maximum((codes == codes).sum(axis=0), 1)
            codes = np.where(np.isnan(codes), means, codes)
        spread, summable = (
            codes.std(axis=0),
            [f.kind != "category" and not f.time for f in features],
        )
        self.numeric = np.flatnonzero((spread > 0) & summable)
        self.absent = {k: absent[i] for k, i in enumerate(self.numeric.tolist()) if i in absent}
        self.centre, self.scale = codes.mean(axis=0)[self.numeric], spread[self.numeric]
        self.axes = ((codes[:, self.numeric] - self.centre) / self.scale).T.astype(
            np.float32, order="C"
        )
        self.points = np.ascontiguousarray(self.axes.T)

    def histogram(self, rows: Array, slots: Array, amounts: Array, depth: int) -> Array:
        self.work += (
            len(rows) * (4 + len(self.scales)) + 8 * depth * len(self.scales) * self.width + 4e4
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
        return sample.scales[self.feature].rule(self.passing, high, low)


@dataclass(frozen=True, eq=False)
class LinearTest:
    """The test `weights @ raw values > threshold`. `chosen` indexes `Sample.numeric`.

    A row with a gap in one of those features passes if `gaps`, and else fails.
    """

    chosen: Array
    weights: Array
    threshold: float = 0.0
    gaps: bool = False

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
        above = self.project(sample, rows) > self.threshold - self.offset(sample)
        absent = self.absent(sample, rows)
        return above if absent is None else np.where(absent, self.gaps, above)

    def absent(self, sample: Sample, rows: Array) -> Array | None:
        """Which rows have a gap in one of its features; None if those have no gaps."""
        marks = [sample.absent[k].take(rows) for k in sample.absent.keys() & set(self.chosen)]
        sample.work += 2 * len(marks) * len(rows)
        return reduce(np.logical_or, marks) if marks else None

    def rule(self, sample: Sample, high: Rule, low: Rule) -> Rule:
        """Convert the test to a node whose first coefficient is positive, which reads better."""
        a, sign = np.zeros(len(sample.schema)), np.sign(self.weights[self.chosen.argmin()])
        a[sample.numeric[self.chosen]] = sign * self.weights
        gaps = self.gaps == (sign > 0) and not sample.absent.keys().isdisjoint(self.chosen)
        branches = (high, low) if sign > 0 else (low, high)
        return LinearRule(a + 0.0, sign * self.threshold + 0.0, *branches, gaps=gaps)


Test = AxisTest | LinearTest
