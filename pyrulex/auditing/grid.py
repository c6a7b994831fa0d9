"""The grid of values from which proven rules take their conditions.

A rule is searched for as a box on this grid. This module finds the rows that such a box covers, and
converts it to a box for the prover and to conditions for the user.
"""

from __future__ import annotations

from math import inf

import numpy as np

from pyrulex.auditing.reasons import short_cuts, slot_condition, thinned
from pyrulex.constraints import Constraint
from pyrulex.data.numbers import significant
from pyrulex.data.values import Array
from pyrulex.prover.kernel.growing import Options
from pyrulex.prover.space import Slot, Space

_FEW = 32  # an integer feature with at most so many values has them all on the grid
_COMMON = 0.02  # a short number is put on the grid if at least this share of the rows has it


class Grid:
    """The values that a rule's conditions may mention, for each slot of a space.

    An *option* is one grid number or one discrete value of a slot. A box on the grid is a vector
    with a 1 for each option that it allows. It also holds the numbers between two allowed
    neighbours.

    Args:
        space: The model's inputs.
        rows: Encoded rows, whose distribution decides where the grid numbers lie.
    """

    def __init__(self, space: Space, rows: Array) -> None:
        self.numbers = [
            _grid_numbers(slot, thinned(rows)[:, slot.features[0]]) for slot in space.slots
        ]
        owned = list(zip(space.slots, self.numbers, strict=True))
        self.marks = {slot.features[0]: own.tolist() for slot, own in owned}
        self.space = space = space.marked(self.marks)
        first = np.cumsum([0, *(len(own) + len(slot.members) for slot, own in owned)])
        members = first[:-1] + [len(own) for own in self.numbers]
        place, member = np.zeros(first[-1]), np.full(first[-1], -1)
        for s, own in enumerate(self.numbers):
            place[first[s] : members[s]] = [space.place(s, number) for number in own]
            member[members[s] : first[s + 1]] = range(space.offsets[s], space.offsets[s + 1])
        self.options = Options(first, members, place, member)

    def cells(self, rows: Array) -> Array:
        """Discretise valid, encoded `rows`, so that candidate rules can be tested on them quickly.

        The grid numbers all features' candidate thresholds and categories in one sequence. The
        result has a column for each feature or one-hot group. An entry is 2k if the value equals
        grid point k, and 2k + 1 if it lies between points k and k + 1.
        """
        cells = np.empty((len(rows), len(self.numbers)), np.uint32)
        for s, (slot, numbers) in enumerate(zip(self.space.slots, self.numbers, strict=True)):
            own = rows[:, slot.features]
            if slot.range is not None:  # NaN sorts last, as does the option for a missing value
                sides = (
                    np.searchsorted(numbers, own[:, 0]),
                    np.searchsorted(numbers, own[:, 0], "right"),
                )
                local = sum(sides) - 1 + np.isnan(own[:, 0])
            elif len(slot.features) > 1:
                local = 2 * np.where(own.any(axis=1), own.argmax(axis=1), len(slot.features))
            else:
                local = 2 * self.space.schema.features[slot.features[0]].cells(own[:, 0])
            cells[:, s] = 2 * self.options.first[s] + local
        return cells

    def covers(self, box: Array, cells: Array) -> Array:
        """Return, for each row, whether it lies in `box`. The rows are given by their `cells`."""
        inside = np.column_stack([box, box & np.roll(box, -1)]).ravel() > 0
        covered = np.arange(len(cells))
        for s in self.restricted(box):
            covered = covered[inside[cells[covered, s]]]
        return np.bincount(covered, minlength=len(cells)) > 0

    def common(self, cells: Array, weights: Array, share: float) -> Array:
        """Return a mask of the grid's thresholds and categories that are common among some rows.

        Rules keep to these values, since rare ones slow down proofs. `cells` are the discretised
        rows, and `weights` their weights. A category is rare if it holds less than `share` of the
        weight. The end of a numeric range is rare if, at its density, a tenth of the range would
        hold less than that. Each feature keeps its commonest value.
        """
        first, members, _, _ = self.options
        by_cell = np.bincount(cells.ravel(), weights.repeat(cells.shape[1]), 2 * first[-1])
        # A grid's option stands for itself, and for half of the numbers on either side of it.
        weight = by_cell[::2] + (by_cell[1::2] + np.roll(by_cell[1::2], 1)) / 2
        box = np.zeros(first[-1], np.uint8)
        for s, numbers in enumerate(self.numbers):
            own = weight[first[s] : first[s + 1]]
            least = np.full(len(own), share * weights.sum())
            if len(numbers) > 1:
                least[: len(numbers)] *= 10 * np.gradient(numbers) / np.ptp(numbers)
            box[first[s] : first[s + 1]] = own >= np.minimum(least, own.max())
            if len(grid := first[s] + np.flatnonzero(box[first[s] : members[s]])):
                box[grid[0] : grid[-1]] = 1
        return box

    def restricted(self, box: Array) -> list[int]:
        """List the indices of the slots (features or one-hot groups) on which `box` excludes some
        value.
        """
        return np.flatnonzero(np.minimum.reduceat(box, self.options.first[:-1]) == 0).tolist()

    def without(self, box: Array, s: int) -> Array:
        """Return a copy of a rule's `box` that allows every value of slot `s` (a feature or one-hot
        group).
        """
        box = box.copy()
        box[self.options.first[s] : self.options.first[s + 1]] = 1
        return box

    def beyond(self, box: Array, known: Array) -> list[Array]:
        """List boxes that together cover the part of `box` that lies outside the box `known`."""
        parts, rest, (first, members, _, _) = [], box.copy(), self.options
        for s in self.restricted(known):
            own, grid = slice(first[s], first[s + 1]), np.arange(first[s], members[s])
            if not (box[own] & known[own]).any():
                return [box]
            shared, new = grid[(box & known)[grid] > 0], box[own] > known[own]
            runs = [grid[grid <= shared[0]], grid[grid >= shared[-1]]] if len(shared) else [grid]
            for places in (*runs, np.arange(members[s], first[s + 1])[new[len(grid) :]]):
                if new[places - first[s]].any():
                    parts.append(rest.copy())
                    parts[-1][own] = 0
                    parts[-1][places] = box[places]
            rest[own] &= known[own]
        return parts

    def for_proof(self, box: Array, space: Space) -> Array:
        """Convert a rule's conditions to the array by which the prover represents a box of inputs.

        `box` is a 0/1 mask of the grid's thresholds and categories that the rule allows. `space` is
        the prover's input space, which must have been built with this grid's thresholds.
        """
        own = space.everything.copy()
        for s in self.restricted(box):
            members, low, high = self._values(box, s)
            space.members(own, s)[:] = members
            space.set_axis(own, s, low, high)
        return own

    def conditions(self, box: Array) -> tuple[Constraint, ...]:
        """Convert `box` to the conditions of a rule, in the order of the features."""
        slots = self.space.slots
        return tuple(
            slot_condition(self.space.schema, slots[s], *self._values(box, s))
            for s in sorted(self.restricted(box), key=lambda s: slots[s].features)
        )

    def _values(self, box: Array, s: int) -> tuple[Array, float, float]:
        """Return the values that a rule's `box` allows in slot `s` (a feature or one-hot group).

        The result is (a flag for each discrete value, the lowest number, the highest number).
        """
        first, members, end = (
            self.options.first[s],
            self.options.members[s],
            self.options.first[s + 1],
        )
        numbers = self.numbers[s][box[first:members] > 0].tolist()
        return box[members:end], min(numbers, default=inf), max(numbers, default=-inf)


def _grid_numbers(slot: Slot, column: Array) -> Array:
    """Choose the numbers at which a rule may bound a feature, given its `column` of values in X.

    A discrete feature has none. A small integer range is taken whole. Any other range gets
    thresholds with few digits, and the column's frequent values.
    """
    if slot.range is None:
        return np.zeros(0)
    if slot.whole and slot.range[1] - slot.range[0] < _FEW:
        return np.arange(slot.range[0], slot.range[1] + 1.0)
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    common = values[counts >= max(5, _COMMON * len(column))]
    return np.unique(np.r_[short_cuts(slot, column), common[significant(common, 4) == common]])
