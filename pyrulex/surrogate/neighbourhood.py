"""New rows near the given ones, for the model to label."""

from functools import cached_property

import numpy as np

from pyrulex.constraints import TRUE, Constraint
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array

_NEIGHBOURS = 15
_BASES = 8000  # the most rows that new ones start from
_REFERENCE = 3000  # the most rows searched for neighbours, so that the search is not quadratic
_FEW_VALUES = 32  # an integer column with no more values than this gets no new ones


class Neighbourhood:
    """Draws new rows near the given ones.

    A new row is a given one, moved along a random mix of the differences to its neighbours,
    and a little in each feature alone. The fewer rows there are, the further it moves.

    It stays within the data's range, keeps to the values of a column that has few, takes its
    categories from those rows, and satisfies the constraint.
    """

    def __init__(
        self, schema: Schema, codes: Array, constraint: Constraint, random: np.random.Generator
    ):
        self.schema, self.constraint, self.random = schema, constraint, random
        self.codes = codes[random.permutation(len(codes))[:_BASES]]
        self.reach = float(np.clip(1.8 * (len(codes) / 500) ** -0.35, 0.6, 1.8))
        self.least, self.most = codes.min(axis=0), codes.max(axis=0)
        self.nominal = np.array([feature.discrete for feature in schema.features])
        self.whole = np.array([feature.kind == "integer" for feature in schema.features])
        distinct = (np.unique(column) for column in codes.T)
        self.grids = {
            i: values
            for i, values in enumerate(distinct)
            if self.whole[i] and 1 < len(values) <= _FEW_VALUES and (np.diff(values) > 1).any()
        }

    @cached_property
    def neighbours(self) -> Array:
        """For each row, the indices of its nearest rows, with numbers standardised."""
        points = self.schema.expand(self.codes)
        spread = points.std(axis=0)
        is_number = [not self.nominal[i] for i, _ in self.schema.origins]
        points = (points - points.mean(axis=0)) / np.where(is_number & (spread > 0), spread, 1)
        points = points.astype(np.float32)
        others, count = points[:_REFERENCE], min(_NEIGHBOURS + 1, len(points))
        lengths, found = (others**2).sum(axis=1) / 2, []
        for start in range(0, len(points), 256):
            distances = lengths - points[start : start + 256] @ others.T
            found.append(np.sort(np.argpartition(distances, count - 1)[:, :count]))
        return np.concatenate(found)

    @cached_property
    def spreads(self) -> Array:
        """For each row, the standard deviation of each feature among its neighbours."""
        parts = np.array_split(self.neighbours, len(self.codes) // 256 + 1)
        return np.concatenate([self.codes[part].std(axis=1) for part in parts])

    def sample(self, count: int) -> Array:
        """Draw `count` valid rows, or fewer if the constraint rejects nearly all."""
        parts, missing = [self.codes[:0]], count
        for _ in range(20 * (count // 1024 + 1)):
            if not missing:
                break
            moved = self._move(self.random.integers(len(self.codes), size=1024))
            parts.append(moved[self.is_valid(moved)][:missing])
            missing -= len(parts[-1])
        return np.concatenate(parts)

    def is_valid(self, codes: Array) -> Array:
        if self.constraint == TRUE:
            return np.ones(len(codes), bool)
        return self.constraint.holds(Rows(self.schema, codes))

    def _move(self, base: Array) -> Array:
        """Make one new row from each of the rows with the indices `base`."""
        start, near, random = self.codes[base], self.codes[self.neighbours[base]], self.random
        mix = random.normal(size=(len(base), 1, near.shape[1])) / np.sqrt(near.shape[1])
        # The negative mean leans away from the neighbours, since unseen rows spread further.
        mix = 0.45 * mix - 0.2 / near.shape[1]
        step = (mix @ near)[:, 0] - mix.sum(axis=2) * start
        step += 0.5 * self.spreads[base] * random.standard_normal(start.shape, np.float32)
        moved = start + self.reach * random.uniform(0, 1.4, (len(base), 1)) * step
        for i in np.flatnonzero(self.nominal):
            borrowed = near[
                np.arange(len(base)), self.random.integers(near.shape[1], size=len(base)), i
            ]
            moved[:, i] = np.where(self.random.random(len(base)) < 0.4, borrowed, start[:, i])
        return self.snap(moved)

    def snap(self, codes: Array) -> Array:
        """Clip rows to the data's range, and round them to values that the features allow."""
        codes = np.clip(codes, self.least, self.most)
        for i, values in self.grids.items():
            codes[:, i] = values[np.searchsorted((values[1:] + values[:-1]) / 2, codes[:, i])]
        rounded = self.whole | self.nominal
        codes[:, rounded] = codes[:, rounded].round()
        return codes
