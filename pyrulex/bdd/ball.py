"""The diagram of answers on a Hamming ball, at a cost for each input that ignores its width."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from pyrulex._util.options import Deadline
from pyrulex._util.progress import Progress
from pyrulex.bdd.nodes import Nodes, pack
from pyrulex.constraints import Constraint
from pyrulex.constraints.formula import Count
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.rules.graph import Graph

MIN_WIDTH = 32
MAX_INPUTS = 5_000_000
MAX_ANSWERS = 60_000_000
MAX_NODES = 10_000_000
CAPACITY = 16_000_000  # a packed node has 24 bits for each child
BATCH = 4096


@dataclass(frozen=True, eq=False)
class Ball:
    """The boolean inputs that differ from `centre` in at most `radius` features.

    An input is the rising list of the features that it flips. Those with equally many flips are
    ranked by their last flip, then by the one before, and so on. So the comb(n, k) ways to flip k
    of the first n features come first, and next come the same ways for k - 1, with feature n added.
    """

    schema: Schema
    centre: Array
    radius: int

    @classmethod
    def of(cls, valid: Constraint, schema: Schema, outputs: int) -> Ball | None:
        """The ball that a resolved constraint is, if it is a wide one and small enough to list."""
        width = len(schema)
        if not isinstance(valid, Count) or not MIN_WIDTH <= width == len(valid.parts):
            return None
        op, bound = valid.comparison
        radius = bound if op == "<=" else width - bound
        if op == "=" or not 0 < radius < MIN_WIDTH:
            return None
        if any(f.kind != "boolean" or f.cell_count != 2 for f in schema.features):
            return None
        if sorted(p.features[0] for p in valid.parts if len(p.features) == 1) != sorted(
            schema.names
        ):
            return None
        ends = Rows(schema, np.column_stack([f.cell_codes for f in schema.features]))
        centre = np.zeros(width, bool)
        for part in valid.parts:
            if_off, if_on = part.holds(ends)
            if if_off == if_on:
                return None
            centre[schema.index[part.features[0]]] = if_off if op == "<=" else if_on
        ball = cls(schema, centre, radius)
        return ball if ball.size <= min(MAX_INPUTS, MAX_ANSWERS // max(1, outputs)) else None

    @property
    def size(self) -> int:
        return sum(comb(len(self.centre), k) for k in range(self.radius + 1))

    @cached_property
    def flips(self) -> list[Array]:
        """For each number of flips, the inputs in the order of their ranks."""
        found = [np.zeros((1, 0), np.int32)]
        for k in range(self.radius):
            counts = [comb(last, k) for last in range(len(self.centre))]
            before = np.concatenate([found[k][:count] for count in counts])
            lasts = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
            found.append(np.column_stack([before, lasts]))
        return found

    def rows(self, flips: Array) -> Array:
        """Inputs written out in full, as flags."""
        rows = np.tile(self.centre, (len(flips), 1))
        np.put_along_axis(rows, flips, ~self.centre[flips], axis=1)
        return rows

    def answers(
        self, active: Callable[[Array], Array], deadline: Deadline, report: Progress | None
    ) -> Array:
        """The outputs that are `active` for each input of `flips` in turn."""
        found, done = [], 0
        for flips in self.flips:
            for start in range(0, len(flips), BATCH):
                deadline.left()
                found.append(active(flips[start : start + BATCH]))
                done += len(found[-1])
                if report:
                    report("inputs labelled", done)
        return np.concatenate(found)

    def nodes(
        self, answers: Array, names: Sequence[str], max_nodes: int | None, deadline: Deadline
    ) -> Nodes:
        """The reduced diagram of the `answers`, made level by level from the bottom.

        `below[k]` has a row for each way to flip k features above the level, with the node that
        it leads to for the constraint and for each output. After the last flip only the centre's
        values are valid, so all such inputs share one chain of nodes, `rest`.
        """
        limit = min(max_nodes or MAX_NODES, CAPACITY)
        features = np.array([self.schema.index[name] for name in names])
        *inner, spent = self._reordered(answers, features)
        below = [flags.astype(np.int64) for flags in inner]
        rest, size = 1, 2
        levels, pairs = [np.zeros(2, int)], [np.zeros(2, np.int64)]
        for level in reversed(range(len(features))):
            deadline.left()
            kept = [nodes[: comb(level, k)] for k, nodes in enumerate(below)]
            flipped = [
                nodes[comb(level, k) : comb(level + 1, k)]
                for k, nodes in enumerate([*below[1:], spent], 1)
            ]
            flipped[-1] = flipped[-1] * rest
            chain = level >= self.radius  # higher up, no input has made its last flip
            low = np.append(np.concatenate(kept), rest * chain)
            high = np.append(np.concatenate(flipped), 0)
            if self.centre[features[level]]:
                low, high = high, low
            needed = low != high
            distinct, position = np.unique((low << 32 | high)[needed], return_inverse=True)
            low[needed] = size + position
            rest, ends = int(low[-1]), np.cumsum([len(nodes) for nodes in kept])
            below = np.split(low[:-1].reshape(ends[-1], -1), ends[:-1])
            levels.append(np.full(len(distinct), level))
            pairs.append(distinct)
            size += len(distinct)
            if size - 2 > limit:
                raise LimitError(
                    f"the diagram needs more than {limit:,} nodes. Try a smaller radius."
                )
        both, (valid, *roots) = np.concatenate(pairs), below[0][0].tolist()
        packed = pack(Graph((), np.concatenate(levels), both >> 32, both & 0xFFFFFFFF, 2))
        return Nodes(self.schema, tuple(names), packed, valid, tuple(roots), constructed=size - 2)

    def _reordered(self, answers: Array, features: Array) -> Iterator[Array]:
        """For each number of flips, True and the answers, ranked by the places in `features`."""
        start = 0
        for flips in self.flips:
            ranks = np.full(len(flips), start)
            for k, column in enumerate(np.sort(features[flips], axis=1).T, 1):
                ranks += np.array([comb(n, k) for n in range(len(features))])[column]
            start += len(flips)
            yield np.column_stack([np.ones(len(flips), bool), answers[ranks]])
