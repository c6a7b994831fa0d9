"""New rows for data with one-hot groups, whose flags must change together."""

from dataclasses import fields
from functools import cached_property

import numpy as np

from pyrulex.constraints.formula import Count, conjuncts
from pyrulex.data.values import Array
from pyrulex.surrogate.neighbourhood import Neighbourhood
from pyrulex.surrogate.problem import Problem


class GroupedNeighbourhood(Neighbourhood):
    """Takes each counted group from one row. Flags drawn one by one would seldom be valid."""

    def _move(self, base: Array) -> Array:
        moved, random = super()._move(base), self.random
        for group in conjuncts(self.constraint):
            if isinstance(group, Count):
                columns = [self.schema.index[name] for name in group.features]
                chosen = random.integers(self.neighbours.shape[1], size=len(base))
                donors = np.where(
                    random.random(len(base)) < 0.4, self.neighbours[base, chosen], base
                )
                moved[:, columns] = self.codes[:, columns][donors]
        return moved


class GroupedProblem(Problem):
    """A problem whose constraint has one-hot groups."""

    @classmethod
    def of(cls, problem: Problem) -> Problem:
        return cls(**{field.name: getattr(problem, field.name) for field in fields(problem)})

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return GroupedNeighbourhood(self.schema, self.codes, self.constraint, self.random)
