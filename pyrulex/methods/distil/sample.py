"""The labelled rows that a tree is fitted to, and the tests that can split them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from pyrulex._util.compiled import compiled
from pyrulex.data.schema import Schema
from pyrulex.data.values import OTHER, Array
from pyrulex.methods.distil.scales import bin_count, scales
from pyrulex.tree import LinearRule, Rule

_FLAGS = 64  # the most categories that sums may use
_RARE = 0.005  # a category with a smaller share of the rows gets no coefficient


@compiled(nogil=True)
def _histogram(
    bins: Array, rows: Array, slots: Array, amounts: Array, depth: int, width: int
) -> Array:
    """Build weighted histograms of all features, in the shape (features, `depth`, `width`).

    `bins` has each row's bin in each feature, of `width` bins. Row `rows[k]` adds `amounts[k]` to
    the statistic `slots[k]`, such as 1 to the count of its class. There are `depth` statistics.
    """
    sums = np.zeros((bins.shape[1], depth, width), np.float32)
    for k in range(len(rows)):
        row, slot, amount = np.uint64(rows[k]), np.uint64(slots[k]), amounts[k]
        for feature in range(bins.shape[1]):
            sums[feature, slot, bins[row, feature]] += amount
    return sums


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
            for scale in scales(i, feature, codes[:, i], bin_count(len(schema)))
        ]
        self.nominal = np.array([scale.nominal for scale in self.scales])
        self.columns = np.array([s.bins(codes[:, s.i]) for s in self.scales], np.uint16)
        self.bins = np.ascontiguousarray(self.columns.T)
        self.width = max(scale.width for scale in self.scales)

    def standardise(self, dense: bool) -> None:
        """Build `self.points`, the standardised matrix on which oblique splits are fitted.

        `self.addends` names its columns: (i, None) is numeric feature i, and (i, value) is the 0/1
        indicator of a value of category i. A missing number becomes 0, and is marked in
        `self.absent`. `dense` is true if a split may use any number of columns, and false if only a
        few.
        """
        features, codes = self.schema.features, self.codes
        numbers = [
            (i, None)
            for i, feature in enumerate(features)
            if feature.kind != "category"
            and not feature.time
            and np.fmin.reduce(codes[:, i]) < np.fmax.reduce(codes[:, i])
        ]
        self.addends = sorted([*numbers, *self._flags(dense)], key=lambda addend: addend[0])
        self.centre, self.scale = np.empty((2, len(self.addends)))
        self.axes, self.absent = np.empty((len(self.addends), self.size), np.float32), {}
        for k, (i, value) in enumerate(self.addends):
            column = codes[:, i] if value is None else codes[:, i] == value
            if features[i].gap_is_nan:
                self.absent[k] = np.isnan(column)
                column = np.where(self.absent[k], np.nanmean(column), column)
            self.centre[k], self.scale[k] = column.mean(), column.std()
            self.axes[k] = (column - self.centre[k]) / self.scale[k]
        self.points = np.ascontiguousarray(self.axes.T)

    def _flags(self, dense: bool) -> list[tuple[int, int | None]]:
        """Choose the common category values that linear tests may use as 0/1 columns.

        Returns (feature index, value index) pairs. `dense` says that a test may sum any number of
        columns. A feature's commonest value is left out where its other columns imply it. OTHER,
        which stands for unknown values, is always left out.
        """
        shares: dict[tuple[int, int | None], float] = {}
        for i, feature in enumerate(self.schema.features):
            if feature.kind == "category":
                own = np.bincount(self.codes[:, i].astype(np.intp)) / self.size
                common = [int(v) for v in np.argsort(-own, kind="stable") if own[v] >= _RARE]
                if (OTHER not in feature.values) if dense else len(common) <= 2:
                    common = common[1:]
                shares |= {(i, v): own[v] for v in common if feature.values[v] is not OTHER}
        return sorted(sorted(shares, key=lambda flag: -shares[flag])[:_FLAGS])

    def histogram(self, rows: Array, slots: Array, amounts: Array, depth: int) -> Array:
        """Build the histograms from which splits are chosen, indexed by feature, statistic and bin.

        Row `rows[k]` adds `amounts[k]` to the statistic `slots[k]`, such as 1 to the count of its
        class. There are `depth` statistics. The cost is added to the search's work counter.
        """
        self.work += (
            len(rows) * (4 + len(self.scales)) + 8 * depth * len(self.scales) * self.width + 4e4
        )
        slots, amounts = slots.astype(np.int32, copy=False), amounts.astype(np.float32, copy=False)
        return _histogram(self.bins, rows, slots, amounts, depth, self.width)

    def leaf(self, rows: Array) -> tuple[float, float]:
        """Return the best constant prediction for the `rows`, and its total loss on them."""
        targets = self.targets[rows]
        self.work += 3 * len(rows) + 5e3
        if self.classes:
            counts = np.bincount(targets, minlength=1)
            return int(counts.argmax()), float(len(rows) - counts.max())
        mean = float(targets.mean()) if len(rows) else 0.0
        return mean, float(((targets - mean) ** 2).sum())

    def losses(self, rows: Array, answers: Array) -> Array:
        """Return the loss of predicting `answers` for the `rows`: 0/1 error, or squared error."""
        targets = self.targets[rows]
        return (targets != answers).astype(np.float32) if self.classes else (targets - answers) ** 2


@dataclass(frozen=True, eq=False)
class AxisTest:
    """A test of one feature. `passing` says for each of its bins whether it passes."""

    feature: int
    passing: Array
    terms = 1

    def passes(self, sample: Sample, rows: Array) -> Array:
        """Return a mask of the `rows` that pass the test."""
        sample.work += 8 * len(rows) + 5e3
        return self.passing.take(sample.columns[self.feature].take(rows))

    def rule(self, sample: Sample, high: Rule, low: Rule) -> Rule:
        """Convert the test to a node, with `high` for the rows that pass and `low` for the rest."""
        return sample.scales[self.feature].rule(self.passing, high, low)


@dataclass(frozen=True, eq=False)
class LinearTest:
    """The test `weights @ addends > threshold`. `chosen` indexes `Sample.addends`.

    A row with a missing value in one of those features passes if `gaps`, and else fails.
    """

    chosen: Array
    weights: Array
    threshold: float = 0.0
    gaps: bool = False

    @property
    def terms(self) -> int:
        """The number of terms in the weighted sum."""
        return len(self.chosen)

    def offset(self, sample: Sample) -> float:
        """Compute the test's weighted sum at the mean of the sample."""
        return float(self.weights @ sample.centre[self.chosen])

    def project(self, sample: Sample, rows: Array) -> Array:
        """Compute the test's weighted sum of features for each of the `rows`, centred on its mean.

        The mean over the sample (`offset`) is subtracted because float32 is most precise near 0.
        """
        weights = (self.weights * sample.scale[self.chosen]).astype(np.float32)
        sample.work += (8 + min(3 * self.terms, 10 + len(sample.addends) / 2)) * len(rows) + 2e4
        if self.terms <= 4:
            columns = (sample.axes[i].take(rows) for i in self.chosen)
            return reduce(np.add, map(np.multiply, columns, weights))
        dense = np.zeros(len(sample.addends), np.float32)
        dense[self.chosen] = weights
        if 4 * len(rows) > sample.size:
            return (sample.points @ dense).take(rows)
        return sample.points.take(rows, axis=0) @ dense

    def passes(self, sample: Sample, rows: Array) -> Array:
        """Return a mask of the `rows` that pass the test."""
        above = self.project(sample, rows) > self.threshold - self.offset(sample)
        absent = self.absent(sample, rows)
        return above if absent is None else np.where(absent, self.gaps, above)

    def absent(self, sample: Sample, rows: Array) -> Array | None:
        """Return a mask of the `rows` with a missing value in a feature that this test sums.

        Returns None if none of those features can be missing.
        """
        marks = [sample.absent[k].take(rows) for k in sample.absent.keys() & set(self.chosen)]
        sample.work += 2 * len(marks) * len(rows)
        return reduce(np.logical_or, marks) if marks else None

    def rule(self, sample: Sample, high: Rule, low: Rule) -> Rule:
        """Convert the test to a node whose first coefficient is positive, which reads better.

        `high` is the branch for the rows that pass this test, and `low` for the others.
        """
        sign = np.sign(self.weights[self.chosen.argmin()])
        addends = [sample.addends[k] for k in self.chosen]
        columns = None
        if all(value is None for _, value in addends):
            a = np.zeros(len(sample.schema))
            a[[i for i, _ in addends]] = self.weights
        else:
            order = self.chosen.argsort()
            a, columns = self.weights[order], [addends[k] for k in order]
        gaps = self.gaps == (sign > 0) and not sample.absent.keys().isdisjoint(self.chosen)
        branches = (high, low) if sign > 0 else (low, high)
        return LinearRule(
            sign * a + 0.0, sign * self.threshold + 0.0, *branches, columns=columns, gaps=gaps
        )


Test = AxisTest | LinearTest
