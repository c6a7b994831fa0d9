"""Which rows of X are one of a pair whose answer one feature turns."""

import time
from contextlib import suppress
from functools import cached_property
from math import inf

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.parallel import one_blas_thread
from pyrulex.auditing.pairs import Pairs
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.prover.searching import Searcher, Wanted
from pyrulex.results.answers import FoundRows

_FEW = 128  # whole numbers, which are all tried on every row
_TRIED = 9  # values of any other number that are tried before a row is searched
_ROW_NODES = 2000
_FIRST_ROWS, _MOST_CELLS = 32, 400_000  # in a batch


class _Late(Exception):
    """The time ended within a batch."""


class SwayedRows:
    """Rows are taken in batches and in random order, so those that time allows are a fair sample.

    `found` has the answers so far, in that order, and a later call goes on from there.
    """

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self.prover, self.slot = pairs, pairs.prover, pairs.slot
        self.found: Array = np.ma.zeros(0, bool)
        self._wanted: Wanted | None = None
        ends = self.slot.range
        self._is_few = ends is None or (self.slot.whole and ends[1] - ends[0] < _FEW)

    def within(self, timeout: float | None) -> FoundRows:
        """For each row that the time reaches, whether it is one."""
        budget, prover = Budget.of(timeout), self.prover
        batches, done, size = [self.found], len(self.found), _FIRST_ROWS
        most = max(_FIRST_ROWS, _MOST_CELLS // len(prover.schema))
        with one_blas_thread(), suppress(_Late, LimitError):
            while len(chosen := prover.shuffled[done : done + size]):
                start = time.monotonic()
                batches.append(self._among(prover.rows[chosen], budget))
                done += len(chosen)
                # A batch that the time cuts short is lost, so the last ones are small.
                is_quick = 16 * (time.monotonic() - start) < (budget.seconds or inf)
                size = min(4 * size, most) if is_quick else max(size // 2, _FIRST_ROWS)
        self.found = found = np.ma.concatenate(batches)
        rows = np.ma.array(np.zeros(len(prover.rows), bool), mask=True)
        rows[prover.shuffled[:done]] = found
        return FoundRows(rows, np.isin(np.arange(len(rows)), prover.shuffled[:done]))

    @cached_property
    def _values(self) -> Array:
        """Those that are tried on all rows at once. The ends come first, as they turn most."""
        if (ends := self.slot.range) is None:
            return self.slot.members
        numbers = np.arange(ends[0], ends[1] + 1) if self._is_few else np.linspace(*ends, _TRIED)
        numbers = np.roll(numbers.round() if self.slot.whole else numbers, 1)
        return np.r_[self.slot.members, numbers[:, None]]

    def _among(self, rows: Array, budget: Budget) -> Array:
        prover, turns = self.prover, self.pairs.turns
        is_valid = prover.domain.holds(rows)
        left = np.flatnonzero(is_valid)
        own = prover.decide(rows[left], False)
        for value in self._values:
            _check(budget)
            given, others = rows[left], rows[left]
            others[:, self.slot.features] = value
            theirs = prover.decide(others, False)
            turned = turns(given, others, own, theirs) | turns(others, given, theirs, own)
            turned[turned.copy()] = prover.domain.holds(others[turned])
            left, own = left[~turned], own[~turned]
        found = np.ma.array(is_valid, mask=False)
        found[left] = (
            self._searched(rows[left], budget) if len(left) and not self._is_few else False
        )
        return found

    def _searched(self, rows: Array, budget: Budget) -> Array:
        """The bounds alone clear most rows, many at a time. Each other one gets a whole search,
        and is masked if that neither finds a pair nor proves that there is none."""
        if self._wanted is None:
            self._wanted = self.pairs.wanted(budget)
        wanted, slots = self._wanted, self.pairs.space.slots
        twins = np.column_stack([rows, rows[:, self.slot.features[0]]])
        searcher, found = self._searcher(wanted, twins), np.zeros(len(rows), bool)
        is_undecided = np.zeros(len(rows), bool)
        space, root = searcher.space, self.pairs.root(searcher)
        points = space.box_of(space.point(twins))
        has_place = ~np.isnan(twins[:, -1]) | (self.pairs.rising is None)  # a gap is in no order
        for free in (self.pairs.s, len(slots) - 1):
            left = np.flatnonzero(has_place & ~found)
            boxes, is_open = np.ascontiguousarray(points[left]), np.zeros(len(left), bool)
            space.copy_slot(boxes, free, root)
            for goal, _ in wanted.cases:
                is_open |= ~searcher.cleared(goal, boxes, budget)
            for k, box in zip(left[is_open], boxes[is_open], strict=True):
                _check(budget)
                outcome = searcher.find(wanted, box, budget.at_most(_ROW_NODES), confirm=False)
                if outcome.codes is not None:
                    found[k] = wanted.met(outcome.codes[None], False)[0]
                is_undecided[k] |= not outcome.proven
        _check(budget)
        return np.ma.array(found, mask=is_undecided & ~found)

    def _searcher(self, wanted: Wanted, twins: Array) -> Searcher:
        """A search that knows the numbers of these rows exactly."""
        tabled = (slot.features[0] for slot in self.pairs.space.slots if slot.is_tabled)
        return self.pairs.searcher(wanted, {i: twins[:, i] for i in tabled})


def _check(budget: Budget) -> None:
    if budget.is_spent:
        raise _Late
