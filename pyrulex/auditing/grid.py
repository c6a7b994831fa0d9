"""The grid of values from which proven rules take their conditions.

A rule is searched for as a box on this grid. This module finds the rows that such a box covers, and
converts it to a box for the prover and to conditions for the user.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of, any_of, var
from pyrulex.constraints.builders import code_bound, value_test
from pyrulex.data.numbers import cut_points, magnitude, next_decimal, significant
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.prover.kernel.growing import Options
from pyrulex.prover.space import Slot, Space

_CUTS = 24  # quantiles of a feature between which thresholds are placed
_ENOUGH_ROWS = 50_000
_FEW = 32  # an integer feature with at most so many values has them all on the grid
_FINEST = 3  # how many roundings of a row's number are tried before the number itself
_COMMON = 0.02  # a short number is put on the grid if at least this share of the rows has it


class Grid:
    """The values that a rule's conditions may mention, for each slot of a space.

    An *option* is one grid number or one discrete value of a slot. A box on the grid is a vector
    with a 1 for each option that it allows. It also holds the numbers between two allowed
    neighbours.

    Args:
        space: The model's inputs.
        rows: Encoded rows, whose distribution decides where the grid numbers lie.
        numbers: For each slot, the numbers to use instead.
    """

    def __init__(self, space: Space, rows: Array, numbers: Sequence[Array] = ()) -> None:
        self.numbers = list(numbers) or [
            _grid_numbers(slot, thinned(rows)[:, slot.features[0]]) for slot in space.slots
        ]
        owned = list(zip(space.slots, self.numbers, strict=True))
        self.marks = {slot.features[0]: own.tolist() for slot, own in owned}
        self.space = space = space.marked(self.marks)
        first = np.cumsum([0, *(len(own) + len(slot.members) for slot, own in owned)])
        members = first[:-1] + [len(own) for own in self.numbers]
        self.slot_at = np.repeat(np.arange(len(owned)), np.diff(first))  # for each option
        self.is_member = np.arange(first[-1]) >= members[self.slot_at]
        member = np.where(self.is_member, np.cumsum(self.is_member) - 1, -1)
        self.options = Options(first, members, self.places(space), member)

    def places(self, space: Space) -> Array:
        """Return each option's coordinate in a `space` that has the grid's marks; 0 for members."""
        places = np.zeros(len(self.is_member))
        places[~self.is_member] = np.concatenate(
            [space.place(s, own) for s, own in enumerate(self.numbers)]
        )
        return places

    def around(self, cells: Array) -> Array:
        """Return the smallest box that holds the row with these `cells`."""
        box = np.zeros(len(self.is_member), np.uint8)
        box[cells // 2] = box[(cells + 1) // 2] = 1
        return box

    @property
    def is_cell(self) -> Array:
        """For each number that `cells` may give, whether some input has it."""
        has_next = np.arange(1, len(self.slot_at) + 1) < self.options.members[self.slot_at]
        return np.column_stack([np.ones_like(has_next), has_next]).ravel()

    def hull(self, box: Array, other: Array) -> Array:
        """Return the smallest box that holds two boxes."""
        box = box | other
        for first, members in zip(self.options.first, self.options.members, strict=False):
            if len(own := first + np.flatnonzero(box[first:members])):
                box[own[0] : own[-1]] = 1
        return box

    def refinements(self, codes: Array) -> Iterator[Grid]:
        """Yield ever finer grids around the encoded row `codes`.

        Each adds, on both sides of each of the row's numbers, a rounding with one more digit. The
        last has the row's own numbers.
        """
        numbers = self.numbers
        for digits in (*range(_FINEST), None):
            finer = [
                np.union1d(own, _roundings(slot, coarse, float(codes[slot.features[0]]), digits))
                for slot, own, coarse in zip(self.space.slots, numbers, self.numbers, strict=True)
            ]
            if sum(map(len, finer)) > sum(map(len, numbers)):
                yield Grid(self.space, codes[None], numbers := finer)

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

    def for_proof(self, box: Array, places: Array) -> Array:
        """Convert a rule's conditions to the array by which the prover represents a box of inputs.

        `box` is a 0/1 mask of the grid's thresholds and categories that the rule allows. `places`
        is what the method of that name gives for the prover's input space.
        """
        is_number, starts = (box > 0) & ~self.is_member, self.options.first[:-1]
        low = np.minimum.reduceat(np.where(is_number, places, inf), starts)
        high = np.maximum.reduceat(np.where(is_number, places, -inf), starts)
        ends = np.where(low <= high, low, 1), np.where(low <= high, high, 0)
        return np.concatenate([*ends, box[self.is_member]])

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


def thinned(rows: Array) -> Array:
    """Return at most 50,000 evenly spaced `rows`, which are enough to estimate quantiles."""
    return rows[:: len(rows) // _ENOUGH_ROWS + 1]


def short_cuts(slot: Slot, column: Array) -> Array:
    """Choose a few dozen thresholds with few digits for a numeric feature.

    Args:
        slot: The feature.
        column: Its values in X.

    Returns:
        The thresholds in rising order, with both ends of the range. Some follow the quantiles of
        `column`, and the others are spread evenly over the range.
    """
    assert slot.range is not None
    present = thinned(column)
    present = present[~np.isnan(present)]
    by_rows: Any = np.quantile(present, np.linspace(0, 1, _CUTS)) if len(present) else []
    cuts = cut_points(np.r_[by_rows, np.linspace(*slot.range, _CUTS // 2)].clip(*slot.range))
    return np.unique(np.r_[slot.range, (np.round(cuts) if slot.whole else cuts)])


def slot_condition(
    schema: Schema, slot: Slot, members: Array, low: float, high: float
) -> Constraint:
    """Build the condition that limits one slot to the given values.

    Args:
        schema: The features.
        slot: The feature or one-hot group to limit.
        members: For each of its discrete values, 1 if it is allowed and 0 if not.
        low: The lowest allowed number. If it is above `high`, no number is allowed.
        high: The highest allowed number.

    Returns:
        A condition that is true for the allowed discrete values and the allowed numbers.
    """
    feature, *others = (schema.features[i] for i in slot.features)
    if others:
        names = np.array([feature.name, *(other.name for other in others)], object)
        on = members[: len(names)] > 0
        if members[len(names) :].any() or (len(members) == len(names) and 2 * on.sum() > len(on)):
            return all_of(~var(name) for name in names[~on])
        return any_of(names[on])
    if slot.range is None:
        return value_test(feature, np.flatnonzero(members))
    gap = var(feature.name).is_missing()
    if low > high or (low, high) == slot.range:
        return gap if low > high else ~gap
    ends = (">=", low, slot.range[0]), ("<=", high, slot.range[1])
    numbers = all_of(
        code_bound(feature, op, float(end) + 0.0) for op, end, limit in ends if end != limit
    )
    numbers = var(feature.name) == feature.value(low) if low == high else numbers
    return (numbers | gap if members.any() else numbers).resolve(schema)


def _roundings(slot: Slot, grid: Array, number: float, digits: int | None) -> list[float]:
    """Round a feature's `number` down and up, to `digits` more than the gap in `grid` around it.

    None gives the number itself. A number that is on the grid, or missing, has no roundings.
    """
    if slot.range is None or number != number or number in grid:
        return []
    if digits is None:
        return [number]
    low, high = grid[np.searchsorted(grid, number) - 1 :][:2].tolist()
    places = digits + 1 - magnitude(high - low)
    if round(number, places) == number or (slot.whole and places >= 0):
        return [number]
    return [own for sign in (-1, 1) if low < (own := next_decimal(number, places, sign)) < high]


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
