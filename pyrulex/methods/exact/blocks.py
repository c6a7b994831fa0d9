"""Cutting the valid inputs of a model into blocks, and settling whole blocks by bounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pyrulex import engine
from pyrulex._util.deadline import check_time
from pyrulex._util.options import positive
from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import feature_term, formula_term, ladders
from pyrulex.engine import Term
from pyrulex.models import Model
from pyrulex.models.network.bounds import input_weights, signal_range, sum_rounding

BLOCK = 1 << 14
MAX_BLOCKS = 400_000


def limit_terms(**limits: int | None) -> list[Term]:
    """The engine's options for those limits that are set."""
    return [Term(name, int(positive(name, n))) for name, n in limits.items() if n is not None]


class Space:
    """The positions of prolog/pyrulex/bdd/space.pl. Position 1 is the root, and 0 is none.

    They are those of a resolved constraint, with the features in the order `names`.
    `max_steps` limits the work on that constraint, in steps of about a nanosecond.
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
        self.endings = lru_cache(4096)(self._endings)

    def upward(self) -> list[slice]:
        """The positions of each level that has a test, from the bottom up."""
        starts = np.flatnonzero(np.diff(self.level[1:], prepend=-1)) + 1
        return list(map(slice, starts[:-1], starts[1:]))[::-1]

    def probes(self) -> Array:
        """For each level, the values of the input that takes only its high edge; last, all 0."""
        probes = np.zeros((len(self.value), self.width), np.uint16)
        probes[np.arange(len(probes)), self.feature] = self.value
        return probes

    def sample(self, count: int) -> Array:
        """Valid inputs as value positions: all if they fit one block, else so many at random."""
        if self.total <= BLOCK:
            return self.endings(1)
        random = np.random.default_rng(0)
        values, at = np.zeros((count, self.width), np.uint16), np.ones(count, int)
        while len(going := np.flatnonzero(self.low[at] | self.high[at])):
            low, high = self.low[at[going]], self.high[at[going]]
            up = random.random(len(going)) * (self.size[low] + self.size[high]) < self.size[high]
            levels = self.level[at[going[up]]]
            values[going[up], self.feature[levels]] = self.value[levels]
            at[going] = np.where(up, high, low)
        return values

    def _endings(self, position: int) -> Array:
        """Every valid way to go on, as value positions, with 0 for the features above."""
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
            parts.append(self.endings(self.high[position]) + forced)
            parts[-1][:, self.feature[level]] = self.value[level]
            position = self.low[position]
        return np.concatenate([self.endings(position) + forced, *reversed(parts)])


@dataclass
class Blocks:
    """In order: each block's position, the values above it, and its outputs if it is `settled`."""

    positions: Array
    prefixes: Array
    settled: Array
    active: Array

    def inputs_to_label(self, space: Space) -> float:
        return space.size[self.positions[~self.settled]].sum()

    def batches(self, space: Space) -> Iterator[range]:
        sizes = np.where(self.settled, 0, space.size[self.positions])
        starts = np.flatnonzero(np.diff(np.cumsum(sizes) // (4 * BLOCK), prepend=-1)).tolist()
        return map(range, starts, [*starts[1:], len(sizes)])


def to_codes(model: Model, values: Array) -> Array:
    """Rows of cells as rows of codes."""
    values = np.asfortranarray(values)
    codes = values.astype(float)
    for i, feature in enumerate(model.schema.features):
        if feature.kind != "boolean" or feature.missing:  # else a cell is its code
            codes[:, i] = feature.cell_codes.take(values[:, i])
    return codes


def plan(space: Space, model: Model, max_inputs: int) -> Blocks:
    """Split until each block is small or settled. It stops early if that is out of reach."""
    bounds = _Bounds(space, model) if model.additive else None
    blocks = Blocks(
        np.array([1]),
        np.zeros((1, space.width), np.uint16),
        np.zeros(1, bool),
        np.zeros((1, len(model.labels)), bool),
    )
    fresh = np.array([0])
    while True:
        check_time()
        if bounds is not None:
            decided = bounds.settle(blocks.positions[fresh], blocks.prefixes[fresh])
            blocks.active[fresh], blocks.settled[fresh] = decided
        split = ~blocks.settled & (space.size[blocks.positions] > BLOCK)
        room = MAX_BLOCKS // 20 if bounds is None else MAX_BLOCKS // 4
        hopeless = len(split) > room and blocks.inputs_to_label(space) > max_inputs
        if not split.any() or hopeless:
            return blocks
        parents = np.repeat(np.arange(len(split)), 1 + split)
        second = np.diff(parents, prepend=-1) == 0
        above = blocks.positions[parents]
        positions = np.where(
            second, space.high[above], np.where(split[parents], space.low[above], above)
        )
        parents, second, above, positions = (
            a[positions > 0] for a in (parents, second, above, positions)
        )
        blocks = Blocks(
            positions, blocks.prefixes[parents], blocks.settled[parents], blocks.active[parents]
        )
        levels = space.level[above[second]]
        blocks.prefixes[second, space.feature[levels]] = space.value[levels]
        fresh = np.flatnonzero(split[parents])


class _Bounds:
    """Interval bounds. What the inputs add to each unit is bounded over the valid endings only."""

    def __init__(self, space: Space, model: Model) -> None:
        self.model, network = model, model.scorer
        self.weights = input_weights(network)
        self.reading = np.flatnonzero(self.weights.any(axis=0))
        self.weights = self.weights[:, self.reading]
        probes = space.probes()
        numbers = model.inputs(to_codes(model, probes))
        gains = (numbers - numbers[-1]) @ self.weights
        self.least = np.zeros((len(space.size), len(self.reading)))
        self.most = self.least.copy()
        self.least[0], self.most[0] = np.inf, -np.inf
        for here in space.upward():
            low, high, gain = space.low[here], space.high[here], gains[space.level[here]]
            self.least[here] = np.minimum(self.least[low], self.least[high] + gain)
            self.most[here] = np.maximum(self.most[low], self.most[high] + gain)
        # Rounding is bounded once, from the largest that each signal can be anywhere.
        self.slack = np.zeros(sum(len(layer.bias) for layer in network.layers))
        sizes = np.maximum(*map(abs, self._range(np.array([1]), probes[-1:])))
        sizes[:, : numbers.shape[1]] = abs(numbers).max(axis=0)
        self.slack = 2 * np.hstack([sum_rounding(network, la, sizes)[0] for la in network.layers])

    def _range(self, positions: Array, prefixes: Array) -> tuple[Array, Array]:
        sums = self.model.inputs(to_codes(self.model, prefixes)) @ self.weights
        least, most = np.zeros((2, len(sums), len(self.slack)))
        least[:, self.reading] = sums + self.least[positions]
        most[:, self.reading] = sums + self.most[positions]
        return signal_range(self.model.scorer, least, most, self.slack)

    def settle(self, positions: Array, prefixes: Array) -> tuple[Array, Array]:
        outputs, parts = self.model.scorer.output_signals, []
        for start in range(0, len(positions), 4096):
            check_time()
            low, high = self._range(positions[start : start + 4096], prefixes[start : start + 4096])
            parts.append(self.model.settle(low[:, outputs], high[:, outputs]))
        decisions, sure = map(np.concatenate, zip(*parts, strict=True))
        return self.model.indicators(decisions), sure
