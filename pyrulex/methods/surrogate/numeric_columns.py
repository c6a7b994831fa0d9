"""Encoding features as finite numbers, for learners that take no categories or missing values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyrulex.data.feature import Feature
from pyrulex.data.numbers import short_between, significant
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.tree import AxisRule, GapRule, LinearRule, Rule, SetRule
from pyrulex.tree.splits import best_threshold, divides, gini, one_hot
from pyrulex.tree.traversal import rewrite, top_down

_MANY_VALUES = 16  # from which a category is too large to be tested one value at a time
_DATE_DEPTH = 3  # the most tests that stand for one date in a hyperplane
_RAREST_CASE = 0.005  # the share of rows that earns a gap its own hyperplane


class NumericColumns:
    """Encodes rows as numeric columns, and translates tests of those back to the features.

    - A number or a flag is itself. If it may be missing, a missing value is its median, and a
      second column marks the missing values.
    - An ordered category is its position, with a column to mark a missing value or another
      category.
    - Any other category has a column for each value. With the model's `answers` on the rows, a
      large one also has its values' mean answers, on which one threshold picks a set of values.
    """

    def __init__(self, schema: Schema, codes: Array, answers: Array | None = None) -> None:
        self.schema, self.codes = schema, codes
        self.medians = medians(codes)
        self.tables = {
            i: _table(feature, codes[:, i].astype(int), answers)
            for i, feature in enumerate(schema.features)
            if feature.kind == "category"
        }
        widths = [
            self.tables[i].shape[1] if i in self.tables else 1 + feature.missing
            for i, feature in enumerate(schema.features)
        ]
        self.offsets = np.cumsum([0, *widths])
        self.owners = np.repeat(range(len(schema)), widths)

    def _parts(self) -> Iterator[tuple[int, Feature, slice]]:
        """Yield (index, feature, slice) for each feature; the slice locates its encoded columns.

        They are columns of the numeric matrix that `encode` returns, where a feature may take
        several.
        """
        for i, feature in enumerate(self.schema.features):
            yield i, feature, slice(*self.offsets[i : i + 2])

    def encode(self, codes: Array) -> Array:
        """Convert rows with one encoded value per feature (`codes`) to finite numeric columns.

        Categories are expanded, and a missing number becomes the median plus a 0/1 marker column.
        """
        if not self.tables and len(self.owners) == len(self.schema):
            return codes
        numbers = np.empty((len(codes), len(self.owners)), order="F")
        for i, feature, own in self._parts():
            column = codes[:, i]
            if i in self.tables:
                numbers[:, own] = self.tables[i][column.astype(int)]
            elif feature.missing:
                absent = np.isnan(column)
                numbers[:, own] = np.c_[np.where(absent, self.medians[i], column), absent]
            else:
                numbers[:, own.start] = column
        return numbers

    def decode(self, numbers: Array) -> Array:
        """Convert rows of numeric columns back to rows with one encoded value per feature.

        This inverts `encode`. Numbers that it could not have produced give the nearest category.
        """
        codes = numbers[:, self.offsets[:-1]]
        for i, feature, own in self._parts():
            part, listed = numbers[:, own], len(feature.listed)
            if feature.ranked:
                marks = np.c_[np.full(len(part), 0.5), part[:, 1:]].argmax(axis=1)
                position = part[:, 0].round().clip(0, listed - 1)
                codes[:, i] = np.where(marks, listed + marks - 1, position)
            elif feature.kind == "category":
                codes[:, i] = part[:, : len(feature.values)].argmax(axis=1)
            elif feature.kind == "boolean":
                codes[:, i] = part[:, 0] > 0.5
            elif feature.time and feature.kind == "integer":
                codes[:, i] = part[:, 0].round()
            if feature.gap_is_nan:
                codes[part[:, 1] > 0.5, i] = np.nan
        return codes

    def translate(self, root: Rule | None) -> Rule | None:
        """Rewrite a tree that tests the numeric columns to test the features. Return its root."""

        def lifted(node: Rule) -> Rule:
            if isinstance(node, AxisRule):
                return self._axis(node)
            return self._plane(node) if isinstance(node, LinearRule) else node

        return rewrite(root, lifted)

    def _axis(self, node: AxisRule) -> Rule:
        """Rewrite a threshold test on one numeric column as a test of the original feature."""
        i, branches = int(self.owners[node.i]), (node.true_branch, node.false_branch)
        place = node.i - self.offsets[i]
        if i in self.tables:
            return SetRule(i, np.flatnonzero(self.tables[i][:, place] > node.b), *branches)
        if place:
            return GapRule(i, *branches)
        gaps = self.schema.features[i].missing and self.medians[i] > node.b
        node.i, node.b, node.gaps = i, self._short(i, node.b), bool(gaps)
        return node

    def _short(self, i: int, threshold: float) -> float:
        """Move a threshold on date feature i to a round date or time that splits the rows alike.

        A threshold on any other feature is returned as it is.
        """
        if not (time := self.schema.features[i].time):
            return threshold
        column = self.codes[:, i]
        below, above = column[column <= threshold], column[column > threshold]
        if not (len(below) and len(above)):
            return float(np.floor(threshold))
        return short_between(below.max(), above.min(), time)

    def _plane(self, node: LinearRule) -> Rule:
        """Rewrite a linear test on encoded numeric columns as a sub-tree on the user's features.

        A printed sum cannot contain missing values or dates. So the sub-tree first branches on
        whether often-missing features are missing, and on a few periods of each date. In each
        branch, the linear test then treats such a feature as a constant, which moves its threshold.
        """
        features, weights = self.schema.features, node.a[self.offsets[:-1]]
        marks = {i: node.a[own][1] for i, f, own in self._parts() if f.gap_is_nan}
        dates = [i for i, f in enumerate(features) if f.time and weights[i]]
        gappy = [i for i, mark in marks.items() if mark or weights[i]]
        passing = node.eval_all(self.encode(self.codes)) if dates or gappy else np.zeros(0, bool)

        def expand(case: _Case) -> tuple[Rule, dict[bool, _Case]]:
            rows, constants, open_gaps, depth = case
            for k, i in enumerate(open_gaps):
                absent = np.isnan(self.codes[rows, i])
                if absent.sum() > _RAREST_CASE * len(self.codes):
                    known = constants | {i: weights[i] * self.medians[i] + marks[i]}
                    return GapRule(i), {
                        True: _Case(rows[absent], known, open_gaps[k + 1 :], depth),
                        False: _Case(rows[~absent], constants, open_gaps[k + 1 :], depth),
                    }
            periods = {i: self.codes[rows, i] for i in dates if i not in constants}
            periods = {i: np.where(np.isnan(c), self.medians[i], c) for i, c in periods.items()}
            if periods and divides(passing[rows]) and depth < _DATE_DEPTH * len(dates):
                targets = one_hot(passing[rows].astype(int))
                cuts = {i: best_threshold(column, targets, gini) for i, column in periods.items()}
                i = max(cuts, key=lambda i: cuts[i][1])
                if cuts[i][1] > 0:
                    test = AxisRule(i, self._short(i, cuts[i][0]))
                    later = test.eval_rows(self.codes, rows)
                    return test, {
                        side: _Case(rows[later == side], constants, (), depth + 1)
                        for side in (True, False)
                    }
            for i, column in periods.items():
                typical = np.median(column) if len(rows) else self.medians[i]
                constants = constants | {i: weights[i] * typical}
            return self._linear(node, constants), {}

        return top_down(_Case(np.arange(len(self.codes)), {}, tuple(gappy), 0), expand)

    def _linear(self, node: LinearRule, constants: dict[int, float]) -> Rule:
        """Rewrite a linear test on the numeric columns as a LinearRule on the original features.

        `constants` maps some feature indices to fixed contributions, which replace their terms.
        """
        terms: dict[tuple[int, int | None], float] = {}
        for i, _, own in self._parts():
            if i in self.tables:
                weights = significant(self.tables[i] @ node.a[own], 4)
                terms |= {(i, value): weight for value, weight in enumerate(weights)}
            else:
                terms[i, None] = 0 if i in constants else node.a[own.start]
        threshold = node.b - sum(constants.values())
        if constants:
            threshold = float(significant([threshold], 6)[0])
        branches, columns = (
            (node.true_branch, node.false_branch),
            list(terms) if self.tables else None,
        )
        return LinearRule(list(terms.values()), threshold, *branches, columns=columns)


class _Case(NamedTuple):
    """One branch of a hyperplane that is being translated.

    It has the rows that reach it, the fixed contributions of some features to their sums, and
    the features whose missing values are still to be tested.
    """

    rows: Array
    constants: dict[int, float]
    open_gaps: tuple[int, ...]
    depth: int


def medians(codes: Array) -> Array:
    """Estimate the median of each column of `codes` from a sample, ignoring missing values.

    A column whose sampled values are all missing gets 0.
    """
    some = codes[:: len(codes) // 5000 + 1]
    middles = np.count_nonzero(~np.isnan(some), axis=0) // 2
    return np.nan_to_num(np.sort(some, axis=0)[middles, np.arange(codes.shape[1])])


def _table(feature: Feature, column: Array, answers: Array | None) -> Array:
    """Build the lookup table that converts a categorical feature's values to numeric columns.

    Row k has the encoding of value k: its rank if the feature is ordered, and else one-hot. A
    feature with many values also gets a target-encoded column, the mean of the model's `answers`
    over the rows that have that value in `column`.
    """
    size, listed = len(feature.values), len(feature.listed)
    marks = np.eye(size)
    if feature.ranked:
        return np.c_[np.where(feature.codes < listed, feature.codes, 0), marks[:, listed:]]
    if answers is None or listed < _MANY_VALUES:
        return marks
    means = np.bincount(column, answers, size) / np.maximum(np.bincount(column, None, size), 1)
    return np.c_[marks, means]
