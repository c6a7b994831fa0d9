"""The values at which rules may cut each feature, and boxes of them as rows, proofs and text."""

from __future__ import annotations

from math import inf

import numpy as np

from pyrulex.auditing.reasons import short_cuts, slot_condition, thinned
from pyrulex.constraints import Constraint
from pyrulex.data.numbers import significant
from pyrulex.data.values import Array
from pyrulex.prover.kernel.growing import Options
from pyrulex.prover.space import Slot, Space

_FEW = 32  # whole numbers, which are all on the grid
_COMMON = 0.02  # the share of rows from which a number is on the grid


class Grid:
    """A box is a flag for each option of each slot: the numbers of its grid, and its members."""

    def __init__(self, space: Space, rows: Array) -> None:
        self.numbers = [_numbers(slot, thinned(rows)[:, slot.features[0]]) for slot in space.slots]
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
        """For valid rows and each slot, 2k at option k, and 2k + 1 between it and the next."""
        cells = np.empty((len(rows), len(self.numbers)), np.uint32)
        for s, (slot, numbers) in enumerate(zip(self.space.slots, self.numbers, strict=True)):
            own = rows[:, slot.features]
            if slot.range is not None:  # a gap sorts last, which is where its member is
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
        inside = np.column_stack([box, box & np.roll(box, -1)]).ravel() > 0
        covered = np.arange(len(cells))
        for s in self.restricted(box):
            covered = covered[inside[cells[covered, s]]]
        return np.bincount(covered, minlength=len(cells)) > 0

    def restricted(self, box: Array) -> list[int]:
        """The slots of which the box lacks an option."""
        return np.flatnonzero(np.minimum.reduceat(box, self.options.first[:-1]) == 0).tolist()

    def without(self, box: Array, s: int) -> Array:
        """The box with no condition on a slot."""
        box = box.copy()
        box[self.options.first[s] : self.options.first[s + 1]] = 1
        return box

    def beyond(self, box: Array, known: Array) -> list[Array]:
        """Boxes that together hold all inputs of a box that are not in a `known` one."""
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
        """The box as the prover has it, on a space with at least the grid's `marks`."""
        own = space.everything.copy()
        for s in self.restricted(box):
            members, low, high = self._values(box, s)
            space.members(own, s)[:] = members
            space.set_axis(own, s, low, high)
        return own

    def conditions(self, box: Array) -> tuple[Constraint, ...]:
        slots = self.space.slots
        return tuple(
            slot_condition(self.space.schema, slots[s], *self._values(box, s))
            for s in sorted(self.restricted(box), key=lambda s: slots[s].features)
        )

    def _values(self, box: Array, s: int) -> tuple[Array, float, float]:
        first, members, end = (
            self.options.first[s],
            self.options.members[s],
            self.options.first[s + 1],
        )
        numbers = self.numbers[s][box[first:members] > 0].tolist()
        return box[members:end], min(numbers, default=inf), max(numbers, default=-inf)


def _numbers(slot: Slot, column: Array) -> Array:
    if slot.range is None:
        return np.zeros(0)
    if slot.whole and slot.range[1] - slot.range[0] < _FEW:
        return np.arange(slot.range[0], slot.range[1] + 1.0)
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    common = values[counts >= max(5, _COMMON * len(column))]
    return np.unique(np.r_[short_cuts(slot, column), common[significant(common, 4) == common]])
