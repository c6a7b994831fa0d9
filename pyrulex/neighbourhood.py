"""New rows near the given ones, for the model to label."""

from functools import cached_property

import numpy as np

from pyrulex.constraints import TRUE, Constraint
from pyrulex.schema import Array, Rows, Schema

_NEIGHBOURS = 10
_REFERENCE = 4000  # rows among which neighbours are sought, which keeps the search linear
_FEW_VALUES = 32


class Neighbourhood:
    """A new row is a given one, moved along a random mix of the differences to its neighbours.

    It stays within the data's range, keeps to the values of a column that has few, takes its
    categories from those rows, and satisfies the constraint.
    """

    def __init__(
        self, schema: Schema, codes: Array, constraint: Constraint, random: np.random.Generator
    ):
        self.schema, self.codes, self.constraint, self.random = schema, codes, constraint, random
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
        points = self.schema.expand(self.codes)
        spread = points.std(axis=0)
        is_number = [not self.nominal[i] for i, _ in self.schema.origins]
        points = (points - points.mean(axis=0)) / np.where(is_number & (spread > 0), spread, 1)
        points = points.astype(np.float32)
        reference = self.random.permutation(len(points))[:_REFERENCE]
        others, count = points[reference], min(_NEIGHBOURS + 1, len(reference))
        lengths, found = (others**2).sum(axis=1) / 2, []
        for start in range(0, len(points), 256):
            distances = lengths - points[start : start + 256] @ others.T
            found.append(np.sort(reference[np.argpartition(distances, count - 1)[:, :count]]))
        return np.concatenate(found)

    def sample(
        self, count: int, around: Array | None = None, reach: float = 1.0
    ) -> tuple[Array, Array]:
        """Up to `count` rows, and the given row that each came from: any, or one of `around`."""
        rows, bases, missing = [], [], count
        for _ in range(20):
            base = self.random.choice(len(self.codes) if around is None else around, count)
            moved = np.concatenate(
                [self._move(part, reach) for part in np.array_split(base, count // 8192 + 1)]
            )
            keep = np.flatnonzero(self.is_valid(moved))[:missing]
            rows.append(moved[keep])
            bases.append(base[keep])
            if not (missing := missing - len(keep)):
                break
        return np.concatenate(rows), np.concatenate(bases)

    def is_valid(self, codes: Array) -> Array:
        if self.constraint == TRUE:
            return np.ones(len(codes), bool)
        return self.constraint.holds(Rows(self.schema, codes))

    def _move(self, base: Array, reach: float) -> Array:
        start, near = self.codes[base], self.codes[self.neighbours[base]]
        mix = (
            self.random.normal(size=(len(base), 1, near.shape[1])) * reach / np.sqrt(near.shape[1])
        )
        mix *= self.random.uniform(0.2, 1, (len(base), 1, 1))
        moved = start + (mix @ near)[:, 0] - mix.sum(axis=2) * start
        for i in np.flatnonzero(self.nominal):
            borrowed = near[
                np.arange(len(base)), self.random.integers(near.shape[1], size=len(base)), i
            ]
            moved[:, i] = np.where(self.random.random(len(base)) < 0.4, borrowed, start[:, i])
        return self.snap(moved)

    def snap(self, codes: Array) -> Array:
        """The nearest rows that the features allow."""
        codes = np.clip(codes, self.least, self.most)
        for i, values in self.grids.items():
            codes[:, i] = values[np.searchsorted((values[1:] + values[:-1]) / 2, codes[:, i])]
        rounded = self.whole | self.nominal
        codes[:, rounded] = codes[:, rounded].round()
        return codes
