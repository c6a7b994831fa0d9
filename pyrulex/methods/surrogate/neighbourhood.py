"""New rows near the given ones, for the model to label."""

from functools import cached_property

import numpy as np

from pyrulex._util.deadline import seconds_until_due
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.formula import Count, conjuncts
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.methods.surrogate.width import WIDE, affordable

_NEIGHBOURS = 15
BASES = 8000  # the most rows that new ones start from
_REFERENCE = 3000  # the most rows searched for neighbours, so that the search is not quadratic
_GRID = 1024  # steps in one standard deviation, when rows are compared
_BATCH = 1024  # rows that are moved at once, each with a copy of its neighbours
_TRIES, _WIDE_TRIES = 20, 4  # the most rows drawn for each valid one that is wanted
_UNSEEN = 0.01  # the share of new rows in which a feature has a value that X lacks
_UNSEEN_IN_ALL = 0.05  # the most that those shares add up to
_FEW_VALUES = 32  # an integer column with no more values than this gets no new ones


class Neighbourhood:
    """Draws new rows near the given ones.

    A new row is a given one, moved along a random mix of the differences to its neighbours,
    and a little in each feature alone. The fewer rows there are, the further it moves.

    It stays within the data's range, keeps to the values of a column that has few, takes its
    categories from those rows, and satisfies the constraint. It has missing values as often as they
    do, and now and then a value that the feature takes but they lack, such as another category.
    """

    def __init__(
        self,
        schema: Schema,
        codes: Array,
        constraint: Constraint,
        random: np.random.Generator,
        most: int = BASES,
    ):
        self.schema, self.constraint, self.random = schema, constraint, random
        self.unseen = {
            i: values
            for i, feature in enumerate(schema.features)
            if len(values := _unseen(feature, codes[:, i]))
        }
        self.gappy = np.flatnonzero([feature.gap_is_nan for feature in schema.features])
        bases = random.permutation(len(codes))[:most]
        self.absent = np.isnan(codes[np.ix_(bases, self.gappy)])
        codes = codes.copy() if len(self.gappy) else codes
        for i in self.gappy:  # rows move without their gaps, which they get back afterwards
            absent = np.isnan(codes[:, i])
            present = np.zeros(1) if absent.all() else codes[~absent, i]
            codes[absent, i] = random.choice(present, absent.sum())
        self.codes = codes[bases]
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
        """For each row, the indices of its nearest rows, by distance in standardised features.

        Many rows of a table are equally near. So that every processor picks the same ones, the rows
        are put on a grid, where distances have no rounding error, and the earlier row wins a tie.
        """
        points = self.schema.expand(self.codes)
        spread = points.std(axis=0)
        is_number = [not self.nominal[i] for i, _ in self.schema.origins]
        points = (points - points.mean(axis=0)) / np.where(is_number & (spread > 0), spread, 1)
        points = np.round(points * _GRID)
        others, count = points[:_REFERENCE], min(_NEIGHBOURS + 1, len(points))
        tie_breaks = np.arange(len(others)) / len(others)
        lengths, found = ((others**2).sum(axis=1) + tie_breaks) / 2, []
        for start in range(0, len(points), 256):
            distances = lengths - points[start : start + 256] @ others.T
            found.append(np.sort(np.argpartition(distances, count - 1)[:, :count]))
        return np.concatenate(found)

    @cached_property
    def spreads(self) -> Array:
        """For each row, the standard deviation of each feature among its neighbours."""
        size = affordable(256, len(self.schema))
        parts = np.array_split(self.neighbours, -(-len(self.codes) // size))
        return np.concatenate([self.codes[part].std(axis=1) for part in parts])

    def sample(self, count: int) -> Array:
        """Draw `count` valid rows, or fewer if the constraint rejects nearly all or time is up."""
        parts, missing = [self.codes[:0]], count
        batch = affordable(_BATCH, len(self.schema))
        tries = _TRIES if len(self.schema) <= WIDE else _WIDE_TRIES
        for _ in range(tries * (count // batch + 1)):
            if not missing or (len(parts) > 1 and not seconds_until_due()):
                break
            moved = self._move(self.random.integers(len(self.codes), size=batch))
            parts.append(moved[self.is_valid(moved)][:missing])
            missing -= len(parts[-1])
        return np.concatenate(parts)

    def is_valid(self, codes: Array) -> Array:
        """Return a mask of the encoded rows `codes` that satisfy the constraint on valid inputs."""
        if self.constraint == TRUE:
            return np.ones(len(codes), bool)
        return self.constraint.holds(Rows(self.schema, codes))

    def _move(self, base: Array) -> Array:
        """Make a synthetic row from each data row indexed by `base`, by a random step near it.

        The step follows the spread of the row's nearest neighbours. The result may be invalid.
        """
        start, near, random = self.codes[base], self.codes[self.neighbours[base]], self.random
        mix = random.normal(size=(len(base), 1, near.shape[1])) / np.sqrt(near.shape[1])
        # The negative mean leans away from the neighbours, since unseen rows spread further.
        mix = 0.45 * mix - 0.2 / near.shape[1]
        step = (mix @ near)[:, 0] - mix.sum(axis=2) * start
        step += 0.5 * self.spreads[base] * random.standard_normal(start.shape, np.float32)
        moved = start + self.reach * random.uniform(0, 1.4, (len(base), 1)) * step
        for i in np.flatnonzero(self.nominal):
            donors = random.integers(near.shape[1], size=len(base))
            borrowed = near[np.arange(len(base)), donors, i]
            moved[:, i] = np.where(self.random.random(len(base)) < 0.4, borrowed, start[:, i])
        moved = self.snap(moved)
        for i, absent in zip(self.gappy, self.absent.T, strict=True):
            anyone = random.integers(len(absent), size=len(base))
            moved[absent[np.where(random.random(len(base)) < 0.25, anyone, base)], i] = np.nan
        for k, values in self.unseen.items():
            chosen = random.random(len(base)) < min(_UNSEEN, _UNSEEN_IN_ALL / len(self.unseen))
            moved[chosen, k] = random.choice(values, chosen.sum())
        return moved

    def clip(self, codes: Array) -> Array:
        """Return the encoded rows `codes` with each number clipped to its range in the data.

        Missing values and categories are left as they are.
        """
        return np.where(self.nominal, codes, np.clip(codes, self.least, self.most))

    def snap(self, codes: Array) -> Array:
        """Clip rows to the data's range, and round them to values that the features allow."""
        codes = self.clip(codes)
        for i, values in self.grids.items():
            nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, codes[:, i])]
            codes[:, i] = np.where(np.isnan(codes[:, i]), np.nan, nearest)
        rounded = self.whole | self.nominal
        codes[:, rounded] = codes[:, rounded].round()
        return codes


class GroupedNeighbourhood(Neighbourhood):
    """A sampler that copies each one-hot group, or other counted group, whole from one row.

    Flags that were drawn one by one would seldom satisfy the group's constraint.
    """

    def _move(self, base: Array) -> Array:
        """Make a synthetic row near each data row indexed by `base`, keeping one-hot groups valid.

        Each group of columns that the constraint counts is copied whole, from the data row or from
        one of its neighbours.
        """
        moved, random = super()._move(base), self.random
        for group in conjuncts(self.constraint):
            if isinstance(group, Count):
                columns = [self.schema.index[name] for name in group.features]
                chosen = random.integers(self.neighbours.shape[1], size=len(base))
                borrows = random.random(len(base)) < 0.4
                donors = np.where(borrows, self.neighbours[base, chosen], base)
                moved[:, columns] = self.codes[:, columns][donors]
        return moved


def _unseen(feature: Feature, column: Array) -> Array:
    """List the encoded values that the feature accepts but that never occur in `column`.

    For a category they are its unused values. For any other feature the only candidate is NaN, a
    missing value.
    """
    if feature.kind == "category":
        return np.setdiff1d(feature.codes, column)
    return np.full(int(feature.missing and not np.isnan(column).any()), np.nan)
