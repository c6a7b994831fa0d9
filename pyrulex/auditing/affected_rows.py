"""Find the rows of X whose prediction changes when only one feature changes."""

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
from pyrulex.prover.prover import Target
from pyrulex.prover.searching import Searcher
from pyrulex.results.answers import FoundRows

_FEW = 128  # an integer feature with at most so many values has them all tried on every row
_TRIED = 9  # how many values of any other numeric feature are tried before a row is searched
_SAMPLED = 33  # the same for a black box, whose rows cannot be searched
_ROW_NODES = 2000  # the most boxes in one search for a row
_FIRST_ROWS, _MOST_CELLS = 32, 400_000  # rows in the first batch; rows x features in any batch


class _Late(Exception):
    """Raised when the time limit is reached in the middle of a batch of rows."""


class AffectedRows:
    """Finds the rows of X that are affected by one feature, as far as time allows.

    A row is affected if it and a valid copy, which differs only in that feature, form a pair that
    breaks the claim. Rows are checked in batches and in random order, so the checked rows are a
    fair sample. `found` holds the results so far, in that order.

    Args:
        pairs: The feature, and which changes of the answer break the claim.
    """

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self.prover, self.slot = pairs, pairs.prover, pairs.slot
        self.found: Array = np.ma.zeros(0, bool)
        self._wanted: Target | None = None
        ends = self.slot.range
        self._is_few = ends is None or (self.slot.whole and ends[1] - ends[0] < _FEW)

    def within(self, timeout: float | None) -> FoundRows:
        """Check for more rows whether changing the audited feature can change the model's answer.

        This runs for up to `timeout` seconds, and continues from the previous call. Return two
        arrays over the rows of X: whether each is affected, and whether it has been checked.
        """
        budget, prover = Budget.of(timeout), self.prover
        batches, done, size = [self.found], len(self.found), _FIRST_ROWS
        most = max(_FIRST_ROWS, _MOST_CELLS // len(prover.schema))
        with one_blas_thread(), suppress(_Late, LimitError):
            while len(chosen := prover.shuffled[done : done + size]):
                start = time.monotonic()
                batches.append(self._check_batch(prover.rows[chosen], budget))
                done += len(chosen)
                # An interrupted batch is lost, so batches shrink as the time limit nears.
                is_quick = 16 * (time.monotonic() - start) < (budget.seconds or inf)
                size = min(4 * size, most) if is_quick else max(size // 2, _FIRST_ROWS)
        self.found = found = np.ma.concatenate(batches)
        rows = np.ma.array(np.zeros(len(prover.rows), bool), mask=True)
        rows[prover.shuffled[:done]] = found
        return FoundRows(rows, np.isin(np.arange(len(rows)), prover.shuffled[:done]))

    @cached_property
    def _values(self) -> Array:
        """The encoded values of the audited feature to try on every row, to change its answer.

        They are its discrete values, and numbers spread over its range. The ends of the range come
        before the other numbers, because they change the most answers.
        """
        if (ends := self.slot.range) is None:
            return self.slot.members
        count = _TRIED if self.prover.can_prove else _SAMPLED
        numbers = np.arange(ends[0], ends[1] + 1) if self._is_few else np.linspace(*ends, count)
        numbers = np.roll(numbers.round() if self.slot.whole else numbers, 1)
        return np.r_[self.slot.members, numbers[:, None]]

    def _check_batch(self, rows: Array, budget: Budget) -> Array:
        """Tell for each encoded row whether changing the audited feature changes the answer.

        A fixed list of values is tried first, and any other values are searched. The result is a
        masked array, in which the rows that stay undecided are masked.
        """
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
            self._search_rows(rows[left], budget) if len(left) and not self._is_few else False
        )
        return found

    def _search_rows(self, rows: Array, budget: Budget) -> Array:
        """Decide for each encoded row whether changing the audited number can change its answer.

        Returns a masked bool array. Bounds on the network rule out most rows, and each other row
        gets a branch and bound search within `budget`. A row is masked if that search neither finds
        such a change nor proves that there is none. For a black box, all rows are masked.
        """
        if not self.prover.can_prove:
            return np.ma.array(np.zeros(len(rows), bool), mask=True)
        if self._wanted is None:
            self._wanted = self.pairs.wanted(budget)
        wanted, slots = self._wanted, self.pairs.space.slots
        twins = np.column_stack([rows, rows[:, self.slot.features[0]]])
        searcher, found = self._searcher(wanted, twins), np.zeros(len(rows), bool)
        is_undecided = np.zeros(len(rows), bool)
        space, root = searcher.space, self.pairs.root(searcher)
        points = space.box_of(space.point(twins))
        # A missing value is neither more nor less than a number, so monotonicity ignores it.
        is_comparable = ~np.isnan(twins[:, -1]) | (self.pairs.rising is None)
        for free in (self.pairs.s, len(slots) - 1):
            left = np.flatnonzero(is_comparable & ~found)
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

    def _searcher(self, wanted: Target, twins: Array) -> Searcher:
        """Make a branch and bound searcher for pairs of inputs that meet the condition `wanted`.

        Features that the model reads through a lookup table get an exact table entry for each of
        their values in the encoded rows `twins`.
        """
        tabled = (slot.features[0] for slot in self.pairs.space.slots if slot.is_tabled)
        return self.pairs.searcher(wanted, {i: twins[:, i] for i in tabled})


def _check(budget: Budget) -> None:
    """Raise `_Late` if the time limit has been reached."""
    if budget.is_spent:
        raise _Late
