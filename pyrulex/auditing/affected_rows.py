"""Find the rows of X that are in a pair which breaks a claim to an audit."""

from dataclasses import replace

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.pairs import Pairs, PairTarget
from pyrulex.data.values import Array
from pyrulex.prover.searching import Searcher
from pyrulex.results.affected_rows import AffectedRows, Flips
from pyrulex.results.row_search import require_time

_ROW_NODES = 2000  # the most boxes in one search for a row


class SearchedRows(AffectedRows):
    """Finds the rows that a change affects. Where trying values is not enough, it searches each.

    For a black box, the rows that no tried value affects are then left open.
    """

    def __init__(self, pairs: Pairs) -> None:
        super().__init__(pairs.prover.data, pairs.pairing, pairs.variants())
        self.pairs, self.prover = pairs, pairs.prover
        self._wanted: PairTarget | None = None

    def admits(self, codes: Array) -> Array:
        return self.pairs.domain.holds(codes)

    def decide(self, codes: Array) -> Array:
        return self.prover.decide(codes, False)

    def search_further(self, flips: Flips, budget: Budget) -> None:
        """Decide by branch and bound which changes of the answer each row of a batch can have.

        Bounds on the network rule out most rows at once, and each other row gets a search of its
        own. The row is left open if that neither finds the change nor proves that there is none.
        """
        pairs, most = self.pairs, self.pairing.outcomes.most_changes
        if not self.prover.can_prove:
            return super().search_further(flips, budget)
        if not len(left := np.flatnonzero(flips.counts < most)):
            return None
        if self._wanted is None:
            self._wanted = pairs.wanted(budget)
        twins = np.c_[flips.rows, flips.rows[:, self.pairing.columns]]
        # Features that go through a lookup table get an exact entry for each of their values.
        tabled = (slot.features[0] for slot in pairs.space.slots if slot.is_tabled)
        searcher = pairs.searcher(self._wanted, {i: twins[left, i] for i in tabled})
        if self.pairing.rising is not None:  # a gap is neither more nor less than a number
            left = left[~np.isnan(twins[left, -1])]
        sides = pairs.twin_slots, pairs.slots  # those that are free while the row is each input
        for kind, cases in self._wanted.by_change.items():
            wanted = replace(self._wanted, cases=cases)
            for own, free in zip((kind, kind[::-1]), sides[:: pairs.direction], strict=True):
                chosen = left[~flips.kinds[own][left] & self._may_start(flips, own[0])[left]]
                self._search(searcher, wanted, flips, chosen, twins[chosen], free, budget)
        return require_time(budget)

    def _may_start(self, flips: Flips, outcome: int) -> Array:
        """Return a mask of the rows of a batch whose own answer has this outcome."""
        task, decisions = self.pairing.outcomes.task, flips.decisions
        if task == "independent":
            return np.asarray(decisions[:, outcome // 2] == outcome % 2)
        return decisions == outcome if task == "classes" else np.ones(len(decisions), bool)

    def _search(
        self,
        searcher: Searcher,
        wanted: PairTarget,
        flips: Flips,
        chosen: Array,
        twins: Array,
        free: list[int],
        budget: Budget,
    ) -> None:
        """Search for a `wanted` pair at each of the `chosen` rows of a batch, and note the results.

        `twins` has those rows as pairs of equal inputs, and the slots `free` may take any value.
        """
        space, pairs = searcher.space, self.pairs
        boxes, root = np.ascontiguousarray(space.box_of(space.point(twins))), pairs.root(searcher)
        for s in free:
            space.copy_slot(boxes, s, root)
        is_open = np.zeros(len(chosen), bool)
        for goal, _ in wanted.cases:
            is_open |= ~searcher.cleared(goal, boxes, budget)
        for k, box in zip(chosen[is_open], boxes[is_open], strict=True):
            require_time(budget)
            codes, is_proven = searcher.find(wanted, box, budget.at_most(_ROW_NODES), confirm=False)
            flips.left_open[k] |= not is_proven
            if codes is not None and wanted.met(codes[None], False)[0]:
                row, other = flips.rows[[k]], flips.rows[[k]]
                other[:, self.pairing.columns] = codes[
                    [i for s in free for i in space.slots[s].features]
                ]
                found = self.pairing.changes(row, other, flips.decisions[[k]], self.decide(other))
                flips.add(np.array([k]), other, found)
