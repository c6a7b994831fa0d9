"""The valid inputs of a constraint as a graph of positions, in NumPy arrays."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pyrulex import engine
from pyrulex._util.options import positive
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import feature_term, formula_term, ladders
from pyrulex.engine import Term
from pyrulex.models import Model

BLOCK = 1 << 14  # the most inputs in a block that is labelled


def limit_terms(**limits: int | None) -> list[Term]:
    """Convert the limits that are not None to the engine's options, such as max_nodes(N)."""
    return [Term(name, int(positive(name, n))) for name, n in limits.items() if n is not None]


class Positions:
    """The valid inputs of a constraint, as the positions of prolog/pyrulex/bdd/space.pl.

    A position is a node of the constraint's BDD with no level skipped. Its completions are the
    valid assignments of the variables from its level on. Position 1 is the root, and 0 means that
    no valid input goes this way. An input is a row of cell numbers, one for each feature.

    Args:
        schema: the features.
        names: the order of the features, from the top down.
        valid: a resolved constraint.
        max_steps: a limit on the work of building the constraint, in steps of about a nanosecond.

    Attributes:
        total: the number of valid inputs.
        size: the number of completions of each position.
        level, low, high: the level and the two children of each position.
        feature, value: for each level, the feature and the cell that its high edge selects.
    """

    def __init__(
        self, schema: Schema, names: Sequence[str], valid: Constraint, max_steps: int | None = None
    ) -> None:
        features = [schema[name] for name in names]
        self.schema, levels = schema, ladders(features)
        self.terms = list(map(feature_term, features)), formula_term(valid, schema)
        table = engine.call(Term("positions", *self.terms, limit_terms(max_steps=max_steps)))
        self.total = table[0][1]
        rows = [[1, 0, 0, 0], *table]
        self.size = np.array([min(row[1], 10**300) for row in rows], float)
        self.level, self.low, self.high = np.array([[r[0] - 1, *r[2:]] for r in rows]).T
        self.width = len(schema)
        self.feature = np.array([*(schema.index[f.name] for f, _ in levels), 0])
        self.value = np.array([*(value for _, value in levels), 0], np.uint16)
        self.completions = lru_cache(4096)(self._completions)

    def levels_upward(self) -> list[slice]:
        """Group the nodes of the constraint's BDD by level, from the bottom level up.

        Returns a slice of node numbers for each level. The sinks are left out.
        """
        starts = np.flatnonzero(np.diff(self.level[1:], prepend=-1)) + 1
        return list(map(slice, starts[:-1], starts[1:]))[::-1]

    def probes(self) -> Array:
        """Return one input row for each BDD level, in which only that level's variable is true.

        A row holds each feature's value as an index. The last row is all 0s, a baseline against
        which the effect of each variable can be measured.
        """
        probes = np.zeros((len(self.value), self.width), np.uint16)
        probes[np.arange(len(probes)), self.feature] = self.value
        return probes

    def sample(self, count: int) -> Array:
        """Return `count` random valid inputs, or all valid inputs if there are at most BLOCK.

        Each is a row that holds the index of each feature's value.
        """
        if self.total <= BLOCK:
            return self.completions(1)
        random = np.random.default_rng(0)
        values, at = np.zeros((count, self.width), np.uint16), np.ones(count, int)
        while len(going := np.flatnonzero(self.low[at] | self.high[at])):
            low, high = self.low[at[going]], self.high[at[going]]
            up = random.random(len(going)) * (self.size[low] + self.size[high]) < self.size[high]
            levels = self.level[at[going[up]]]
            values[going[up], self.feature[levels]] = self.value[levels]
            at[going] = np.where(up, high, low)
        return values

    def _completions(self, position: int) -> Array:
        """List every valid way to assign the variables from a node of the constraint's BDD down.

        `position` is that node. Each row of the result holds the index of each feature's value,
        with 0 for the features that are decided above the node.
        """
        forced = np.zeros(self.width, np.uint16)
        while bool(self.low[position]) != bool(self.high[position]):
            if self.high[position]:
                forced[self.feature[self.level[position]]] = self.value[self.level[position]]
            position = self.low[position] or self.high[position]
        if not self.low[position]:
            return forced[None]
        parts = []
        while self.low[position] and self.high[position]:  # a loop, for such chains can be long
            level = self.level[position]
            parts.append(self.completions(self.high[position]) + forced)
            parts[-1][:, self.feature[level]] = self.value[level]
            position = self.low[position]
        return np.concatenate([self.completions(position) + forced, *reversed(parts)])


def to_codes(model: Model, values: Array) -> Array:
    """Convert rows that hold the index of each feature's value to the model's encoded rows."""
    values = np.asfortranarray(values)
    codes = values.astype(float)
    for i, feature in enumerate(model.schema.features):
        if feature.kind != "boolean" or feature.missing:  # else a cell is its code
            codes[:, i] = feature.cell_codes.take(values[:, i])
    return codes
