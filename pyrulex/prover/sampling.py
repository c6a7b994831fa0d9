"""Searching for inputs by asking the model about many of them, where we cannot bound it.

The search draws inputs in the boxes of a formula, and runs coordinate descent from those that miss
the goal least. It can find an input, but never prove that the model has none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array
from pyrulex.prover.formula_boxes import FormulaBoxes, Way
from pyrulex.prover.limits import Limit
from pyrulex.prover.searching import Outcome
from pyrulex.prover.space import Space

_MOST_BOXES = 256  # for each way to satisfy a formula. The others are sampled through their parent.
_DRAWS, _STARTS, _NEIGHBOURS = 2048, 6, 160  # in a round; its descents; the changes in each step
_MOST_STEPS = 12  # in one descent
_PATIENCE = 3  # rounds without progress, after which the search ends
_PROGRESS = 0.02  # the share by which a miss must shrink to count as progress
_FIRST_BATCH, _LARGEST_BATCH = 16, 16_384
_QUICK = 0.05  # seconds. While a batch takes less, the next one is larger.
_CONFIRMATIONS = 12  # the most rows of one batch that are put to the model again, alone


@dataclass(frozen=True, eq=False)
class Sought:
    """The inputs to look for. Each takes one of the `ways` through the diagram `admitted`.

    `met(codes, real)` says which rows are wanted. With `real`, the model gets each row alone.
    `misses(codes)` has a column for each way, which is the lower the closer the model's answer is
    to what that way needs. It only guides the search.
    """

    admitted: FormulaBoxes
    ways: Sequence[Way]
    met: Callable[[Array, bool], Array]
    misses: Callable[[Array], Array]


class BlackBoxSearch:
    """Has the `find` of a Searcher, but samples where that one bounds. It is seeded.

    Args:
        space: The inputs, without lookup tables.
        rows: Rows of X, as codes of that space.

    Attributes:
        narrow: Moves drawn rows into the region to search, and says which of them are now in it.
    """

    def __init__(self, space: Space, rows: Array) -> None:
        self.space, self.rows, self.random = space, rows, np.random.default_rng(0)
        self.narrow: Callable[[Array], tuple[Array, Array]] | None = None
        self.slot_of = np.array([space.slot_of[i] for i in range(len(space.schema))])
        self._batch = _FIRST_BATCH

    def rules_out(self, wanted: Sought, budget: Budget) -> bool:
        """Whether the conditions on the inputs alone show that no input meets the target
        `wanted`."""
        return next(self.tasks(wanted, self.space.everything, budget), None) is None

    def find(
        self, wanted: Sought, box: Array, budget: Budget, patience: int = _PATIENCE
    ) -> Outcome:
        """Sample `box` for an input that meets the target `wanted`, and that the model confirms.

        The search ends with the budget, or after `patience` rounds that come no closer. The outcome
        never proves that there is no such input.
        """
        if not (tasks := list(self.tasks(wanted, box, budget))):
            return Outcome()
        ways, boxes = map(np.array, zip(*tasks, strict=True))
        least, stale = inf, 0
        while stale < patience and not budget.is_spent:
            chosen = self.random.integers(len(tasks), size=_DRAWS)
            codes, miss = self._descend(wanted, ways[chosen], boxes[chosen], budget)
            if codes is not None:
                return Outcome(codes)
            stale = 0 if _improves(miss, least) else stale + 1
            least = min(least, miss)
        return Outcome()

    def tasks(self, wanted: Sought, box: Array, budget: Budget) -> Iterator[tuple[int, Array]]:
        """Yield (case index, part of `box`) for the regions in which to sample for a target.

        The cases are `wanted.ways`, the alternative ways to satisfy its formula. If a case has too
        many parts, the whole box is yielded in the place of the rest.
        """
        for k, way in enumerate(wanted.ways):
            boxes = wanted.admitted.boxes(
                self.space, way, box, lambda _: False, lambda: budget.is_spent
            )
            yield from ((k, own) for own in islice(boxes, _MOST_BOXES))
            if next(boxes, None) is not None:
                yield from [(k, box)] * _MOST_BOXES

    def met(self, wanted: Sought, rows: Array, budget: Budget) -> Array:
        """Return a mask of the `rows` that meet the target; False for any not run within
        `budget`."""
        found = np.zeros(len(rows), bool)
        for part in self._batches(len(rows), budget):
            found[part] = wanted.met(rows[part], False)
        return found

    def first_met(self, wanted: Sought, rows: Array, budget: Budget) -> Array | None:
        """Return one of the earliest `rows` that meet the target, also when run alone; or None."""
        for part in self._batches(len(rows), budget):
            found = rows[part][wanted.met(rows[part], False)]
            if (codes := confirmed(wanted.met, found, budget)) is not None:
                return codes
        return None

    def moved_into(self, rows: Array, boxes: Array) -> Array:
        """Move each row into its box, or into one box, and round it to the types of X.

        A number is clipped. A discrete value that the box excludes is replaced by a random one.
        """
        space, rows = self.space, rows.copy()
        boxes = np.broadcast_to(boxes, (len(rows), boxes.shape[-1]))
        for s, slot in enumerate(space.slots):
            allowed, i = space.members(boxes, s) > 0, slot.features[0]
            if slot.range is None:
                own = slot.member_of(rows[:, slot.features])
                outside = np.flatnonzero(~allowed[np.arange(len(rows)), own])
                rows[outside[:, None], slot.features] = slot.members[self._any(allowed[outside])]
                continue
            low, high = boxes[:, s], boxes[:, len(space.slots) + s]
            is_gap = (np.isnan(rows[:, i]) & allowed.any(axis=1)) | (low > high)
            numbers = np.where(np.isnan(rows[:, i]), low, rows[:, i]).clip(low, high)
            near = numbers.round() if slot.whole else numbers.astype(slot.floats)
            if not slot.whole:
                inwards = np.where(near < low, inf, -inf).astype(slot.floats)
                near = np.where((near < low) | (near > high), np.nextafter(near, inwards), near)
            rows[:, i] = np.where(is_gap, np.nan, near.astype(float).clip(low, high)) + 0.0
        return rows

    def _batches(self, count: int, budget: Budget) -> Iterator[slice]:
        """Yield slices that split `count` rows into batches, until `budget` is spent.

        A model cannot be interrupted, so the batch size adapts to how quickly it answers.
        """
        done = 0
        while done < count and not budget.is_spent:
            size, quick = self._batch, Budget.of(_QUICK)
            yield slice(done, done + size)
            done += size
            if quick.left > 0 and done <= count:
                self._batch = min(4 * size, _LARGEST_BATCH)
            elif quick.left < -4 * _QUICK:
                self._batch = max(size // 2, _FIRST_BATCH)

    def _any(self, allowed: Array) -> Array:
        """Return the index of a random True entry in each row of the boolean matrix `allowed`."""
        return (allowed * (1 + self.random.random(allowed.shape))).argmax(axis=1)

    def _drawn(self, boxes: Array) -> Array:
        """Draw one random encoded row for each of the `boxes`; it may lie outside its box.

        Each starts as a random row of X. The later its position, the more of its values are
        redrawn, mostly from the box, and often at the ends of an interval.
        """
        space, random, count = self.space, self.random, len(boxes)
        rows = self.rows[random.integers(len(self.rows), size=count)]
        chances = np.linspace(-0.2, 1.3, count)
        for s, slot in enumerate(space.slots):
            chosen = np.flatnonzero(random.random(count) < chances)
            if slot.range is None:
                values = slot.members[self._any(space.members(boxes, s)[chosen] > 0)]
            else:
                low, high = boxes[chosen, s], boxes[chosen, len(space.slots) + s]
                shares = random.uniform(-0.35, 1.35, len(chosen)).clip(0, 1)
                values = (low * (1 - shares) + high * shares)[:, None]
                values[random.random(len(chosen)) < 0.15 * len(slot.members)] = np.nan
            of_others = self.rows[
                random.integers(len(self.rows), size=len(chosen))[:, None], slot.features
            ]
            is_fresh = random.random((len(chosen), 1)) < 0.75
            rows[chosen[:, None], slot.features] = np.where(is_fresh, values, of_others)
        return rows

    def _neighbours(self, rows: Array, boxes: Array) -> tuple[Array, Array]:
        """Change one random feature or one-hot group of each row, for a step of local search.

        It gets a value drawn for the row's box, or moves by a random amount. Return (the new rows,
        a mask of the columns chosen in each).
        """
        random, count, slots = self.random, len(rows), len(self.space.slots)
        order = random.permutation(count)
        values = self._drawn(boxes[order])[np.argsort(order)]
        widths = (boxes[:, slots : 2 * slots] - boxes[:, :slots]).clip(0)[:, self.slot_of]
        steps = random.normal(size=(count, 1)) * 10 ** random.uniform(-3, -0.5, (count, 1))
        is_step = (widths > 0) & (random.random((count, 1)) < 0.4)
        is_changed = self.slot_of == random.integers(slots, size=(count, 1))
        values = np.where(is_step, rows + steps * widths, values)
        return np.where(is_changed, values, rows), is_changed

    def _onto_limits(self, rows: Array, limits: Sequence[Limit]) -> Array:
        """Move the `rows` that break a linear inequality in `limits` onto its boundary, in place.

        One random numeric feature of the inequality is changed. Inequalities that involve the
        model's answer are skipped. Return the rows.
        """
        schema = self.space.schema
        for limit in limits:
            if not limit.weights.keys() <= schema.index.keys():
                continue
            places = np.array([schema.index[name] for name in limit.weights])
            weights = np.array([float(weight) for weight in limit.weights.values()])
            movable = np.flatnonzero([schema.features[i].range is not None for i in places])
            excess = rows[:, places] @ weights - float(limit.bound)
            broken = np.flatnonzero(excess >= 0 if limit.strict else excess > 0)
            if len(movable) and len(broken):
                k = self.random.choice(movable, len(broken))
                numbers = rows[broken, places[k]] - excess[broken] / weights[k]
                is_whole = np.array([schema.features[i].whole for i in places])[k]
                # Half of the real numbers go a little further, since the boundary may not count.
                further = 1e-6 * abs(numbers) * self.random.integers(2, size=len(broken))
                sign = np.sign(weights[k])
                inside = np.where(is_whole, np.floor(sign * numbers), sign * numbers - further)
                rows[broken, places[k]] = sign * inside
        return rows

    def _tried(
        self, wanted: Sought, rows: Array, ways: Array, boxes: Array, budget: Budget
    ) -> tuple[Array | None, Array, Array]:
        """Move sampled `rows` into their `boxes`, and test them against the target `wanted`.

        `ways` gives each row's case of the target, towards whose linear inequalities it is moved
        too. Return (a row that the model confirms or None, the moved rows, how far each is from its
        case).
        """
        is_asked = np.ones(len(rows), bool)
        rows = self.moved_into(rows, boxes)
        if self.narrow:
            rows = self.moved_into(self.narrow(rows)[0], boxes)
        for k in np.unique(ways):
            limits, own = wanted.ways[k].limits, ways == k
            for _ in range(3 if limits else 0):
                rows[own] = self.moved_into(self._onto_limits(rows[own], limits), boxes[own])
        if self.narrow:
            is_asked = self.narrow(rows)[1]
        asked, misses = np.flatnonzero(is_asked), np.full(len(rows), inf)
        if (codes := self.first_met(wanted, rows[asked], budget)) is None:
            for part in self._batches(len(asked), budget):
                own = asked[part]
                misses[own] = wanted.misses(rows[own])[np.arange(len(own)), ways[own]]
        return codes, rows, misses

    def _descend(
        self, wanted: Sought, ways: Array, boxes: Array, budget: Budget
    ) -> tuple[Array | None, float]:
        """Run one round of local search for an input that meets the target `wanted`.

        It draws a row in each of the `boxes`, and improves the best ones by changing features.
        `ways` gives the target's case for each box. Return (a row that the model confirms or None,
        the least amount by which a row missed the target).
        """
        codes, rows, misses = self._tried(wanted, self._drawn(boxes), ways, boxes, budget)
        best, least = np.argsort(misses, kind="stable")[:_STARTS], misses.min()
        rows, misses, ways, boxes = rows[best], misses[best], ways[best], boxes[best]
        for _ in range(_MOST_STEPS):
            if codes is not None or not len(rows) or budget.is_spent:
                break
            own = np.repeat(np.arange(len(rows)), _NEIGHBOURS)
            trials, is_changed = self._neighbours(rows[own], boxes[own])
            codes, trials, found = self._tried(wanted, trials, ways[own], boxes[own], budget)
            joined, owners = _joined(trials, is_changed, found, own, misses)
            if codes is None and len(owners):
                codes, joined, more = self._tried(
                    wanted, joined, ways[owners], boxes[owners], budget
                )
                trials, found, own = np.r_[trials, joined], np.r_[found, more], np.r_[own, owners]
            best = least_of_each(found, own)
            going, least = _improves(found[best], misses), min(least, found.min())
            rows, misses = trials[best][going], found[best][going]
            ways, boxes = ways[going], boxes[going]
        return codes, float(least)


def confirmed(met: Callable[[Array, bool], Array], rows: Array, budget: Budget) -> Array | None:
    """Return one of the candidate `rows` that passes the test `met` when run alone, or None.

    A quantised model's answer can depend on the other rows of its batch. Only some rows are tried,
    in order and mostly from the start. The first is tried even if the time has run out.
    """
    places: Any = np.unique(np.geomspace(1, len(rows), _CONFIRMATIONS).round()) if len(rows) else []
    for place in places:
        if met(rows[int(place) - 1][None], True)[0]:
            return np.array(rows[int(place) - 1])
        if budget.is_spent:
            break
    return None


def least_of_each(values: Array, owners: Array) -> Array:
    """Return the index of the least of the `values` in each group, in the order of the groups.

    `owners` has the group number of each value.
    """
    order = np.lexsort((values, owners))
    return order[np.unique(owners[order], return_index=True)[1]]


def _improves(miss: Any, earlier: Any) -> Any:
    return miss < earlier * (1 - _PROGRESS * np.sign(earlier))


def _joined(
    trials: Array, is_changed: Array, found: Array, owners: Array, misses: Array
) -> tuple[Array, Array]:
    """Combine the single changes that each improved a starting row of the local search.

    `trials` are the changed rows, `is_changed` masks their changes, and `owners` gives their
    starting rows' indices. `found` and `misses` say how far the trials and the starting rows are
    from the target. For each start, the best two changes on different features are combined, then
    the best three, and so on.

    Return (the new rows, the index of each one's starting row).
    """
    rows, starts = [], []
    for k, miss in enumerate(misses):
        better = np.flatnonzero((owners == k) & (found < miss))
        better = better[np.argsort(found[better], kind="stable")]
        for j in better[:1]:
            row, is_taken = trials[j], is_changed[j]
            for other in better[1:]:
                if not (is_taken & is_changed[other]).any():
                    row = np.where(is_changed[other], trials[other], row)
                    is_taken = is_taken | is_changed[other]
                    rows.append(row)
                    starts.append(k)
    return np.array(rows), np.array(starts, int)
