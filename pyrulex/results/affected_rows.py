"""Find the rows of X whose prediction changes when only some features change."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array, differs
from pyrulex.results.effects import Changes
from pyrulex.results.examples import Example
from pyrulex.results.pairing import Pairing
from pyrulex.results.row_search import Checked, DataRows, RowSearch, require_time

_EXAMPLES = 16  # rows of each batch whose partner is kept, to choose an example from


class Flips:
    """The changes of the answer that have been found for each of a batch of rows.

    Attributes:
        rows: the encoded rows.
        decisions: the model's decisions on them.
        kinds: for each (outcome before, outcome after), a mask of the rows that have that change.
        partners: for each row with a change, an encoded input that gives it.
        left_open: a mask of the rows that may have a change that was not found.
    """

    def __init__(self, rows: Array, decisions: Array) -> None:
        self.rows, self.decisions, self.partners = rows, decisions, rows.copy()
        self.kinds: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(len(rows), bool))
        self.left_open = np.zeros(len(rows), bool)

    @property
    def counts(self) -> Array:
        """The number of different changes that each row has."""
        return sum(self.kinds.values(), np.zeros(len(self.rows), int))

    def add(self, chosen: Array, others: Array, changes: Changes) -> None:
        """Note the `changes` between the rows at the indices `chosen` and the inputs `others`."""
        self.partners[chosen[changes.row]] = others[changes.row]
        for before, after in set(zip(changes.before.tolist(), changes.after.tolist(), strict=True)):
            own = changes.row[(changes.before == before) & (changes.after == after)]
            self.kinds[before, after][chosen[own]] = True

    def changes(self, indices: Array) -> Changes:
        """List each row's different changes, with the row given by its entry in `indices`."""
        found = [(k, *kind) for kind, mask in self.kinds.items() for k in indices[mask].tolist()]
        return Changes(*np.array(found, int).reshape(-1, 3).T)


class AffectedRows(RowSearch):
    """Finds the rows that, with a valid partner, break a claim of independence or monotonicity.

    Each row is tried with a list of other values. If those are not all, the rows that they do not
    settle go to `search_further`.

    Args:
        data: the rows.
        pairing: the claim.
        variants: the result of `pairing.variants`.

    Attributes:
        is_proven: set it if the claim is proven, so that no row needs to be tried.
        partners: for some of the rows that break the claim, by position, an encoded partner.
    """

    def __init__(
        self,
        data: DataRows,
        pairing: Pairing,
        variants: tuple[Sequence[Callable[[Array], Array]], bool],
    ) -> None:
        super().__init__(data, pairing.outcomes)
        self.pairing, (self.variants, self.is_complete) = pairing, variants
        self.valued = pairing.claim.features if pairing.rising is None else ()
        self.is_swap, self.is_proven = pairing.is_swap, False
        self.partners: dict[int, Array] = {}

    @abstractmethod
    def admits(self, codes: Array) -> Array:
        """Return a mask of the encoded inputs that are valid, and meet the claim's `where`."""

    @abstractmethod
    def decide(self, codes: Array) -> Array:
        """Return the decisions on encoded valid inputs, in the form of `Model.decide`."""

    def has_answer(self, codes: Array) -> Array:
        """Return a mask of the encoded valid inputs for which `decide` gives a real answer."""
        return np.ones(len(codes), bool)

    def may_break(self, rows: Array, others: Array) -> Array:
        """Return a mask of the pairs that may break the claim, though one input has no answer."""
        return np.ones(len(rows), bool)

    def search_further(self, flips: Flips, budget: Budget) -> None:
        """Add the changes that the tried values have missed, or else leave the rows open."""
        flips.left_open[:] = True

    def check(self, positions: Array, budget: Budget) -> Checked:
        relevant = self.admits(self.data.codes[positions])
        broken, left_open = np.zeros((2, len(positions)), bool)
        if self.is_proven or not relevant.any():
            return Checked(relevant, broken)
        flips = self._tried(self.data.codes[positions[relevant]], budget)
        if not self.is_complete:
            self.search_further(flips, budget)
        broken[relevant], left_open[relevant] = flips.counts > 0, flips.left_open
        for k in np.flatnonzero(flips.counts)[:_EXAMPLES].tolist():
            self.partners[int(positions[relevant][k])] = flips.partners[k].copy()
        return Checked(relevant, broken, left_open, flips.changes(np.flatnonzero(relevant)))

    def refutes(self, pairs: Array) -> Array:
        """Return a mask of the encoded pairs that are valid and answered, and break the claim."""
        first, second = self.pairing.apart(pairs)
        is_met = self.admits(first) & self.admits(second)
        is_met[is_met.copy()] = self.has_answer(first[is_met]) & self.has_answer(second[is_met])
        if is_met.any():
            first, second = first[is_met], second[is_met]
            decisions = self.decide(first), self.decide(second)
            is_met[is_met.copy()] = self.pairing.breaks(first, second, *decisions)
        return is_met

    def example_pairs(self, budget: Budget) -> Iterator[tuple[int, Array]]:
        """Yield the positions of a few rows that break the claim, each with its encoded pairs.

        A row's nearest partner comes first. For monotonicity, so do the rows that lose the label.
        """
        self.first_broken(budget)
        codes, pairing = self.data.codes, self.pairing
        known = sorted(
            self.partners, key=lambda k: not pairing.is_in_order(codes[k], self.partners[k])
        )
        for position in known[:_EXAMPLES]:
            row = codes[position][None]
            others = np.concatenate(
                [self.partners[position][None], *(f(row) for f in self.variants)]
            )
            others = others[np.argsort(self.data.distances(others, row), kind="stable")]
            pairs = np.c_[np.repeat(row, len(others), axis=0), others[:, pairing.columns]]
            if len(pairs := pairs[self.refutes(pairs)]):
                yield position, pairs

    def examples(
        self, position: int, pair: Array, answer: Callable[[Array], Any]
    ) -> tuple[Example, ...]:
        """Describe both inputs of an encoded pair as changes of the row at `position`.

        `answer` gives the model's answer for one encoded input.
        """
        both, claim = np.concatenate(self.pairing.apart(pair[None])), self.pairing.claim
        involved = {*claim.features, *claim.where.features}
        ordered = both if self.pairing.is_in_order(*both) else both[::-1]
        return tuple(
            Example.near(self.data, position, own, answer(own), involved) for own in ordered
        )

    def _tried(self, rows: Array, budget: Budget) -> Flips:
        """Try the variants on each of the encoded rows, until it has changed in every way."""
        flips, most = Flips(rows, self.decide(rows)), self.pairing.outcomes.most_changes
        left, has_answer = np.arange(len(rows)), self.has_answer(rows)
        for variant in self.variants:
            require_time(budget)
            others = variant(rows[left])
            is_valid = self.admits(others) & differs(others, rows[left]).any(axis=1)
            chosen, others = left[is_valid], others[is_valid]
            is_answered = has_answer[chosen] & self.has_answer(others)
            if len(unsure := chosen[~is_answered]):
                flips.left_open[unsure] |= self.may_break(rows[unsure], others[~is_answered])
            if len(chosen := chosen[is_answered]):
                others, before = others[is_answered], flips.decisions[chosen]
                found = self.pairing.changes(rows[chosen], others, before, self.decide(others))
                flips.add(chosen, others, found)
                left = left[flips.counts[left] < max(most, 1)]
        return flips
