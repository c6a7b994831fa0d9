"""An input near a row that satisfies a formula, for a model that we can only ask.

Each input that is found retreats towards the row for as long as it stays wanted. The sampler then
looks for another one within a shorter distance.
"""

from collections.abc import Sequence
from itertools import islice
from math import inf

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array, differs
from pyrulex.prover.nearest import FIRST_TASKS, START_ROWS, NearbyInputs
from pyrulex.prover.sampling import BlackBoxSearch, confirmed, least_of_each

_VALUES = 128  # that are tried for one number: so many from X, and so many steps from the row
_MOST_CELLS = 1_000_000  # in the changes of one feature, or in one step of a retreat
_SEEDS = 8  # inputs that retreat side by side
_SHARES = np.array([1, 0.9, 0.75, 0.5, 0.25, 0.1, 0.03, 0.01, 0.002])  # of the way back to the row
_SUBSETS = 48  # random sets of changes that retreat together
_NEARER = 0.98  # a search is for inputs within this share of the best distance
_PROGRESS = 0.9995  # a retreat goes on while a step leaves at most this share of the distance
_PATIENCE = 2  # rounds of the sampler, in a search for a nearer input


class SampledNearest(NearbyInputs):
    """Has the `run` of a NearestSearch, but never proves that its result is the nearest."""

    def run(self, choices: Sequence[frozenset[int]]) -> tuple[Array | None, bool]:
        """Find a counterfactual by sampling: an input near the original row that meets the target.

        It must leave unchanged all the features of at least one of the sets in `choices`. Return
        (the encoded input or None, False), where False says that it is not proven to be the
        nearest.
        """
        self.best, self.cost = None, inf
        self._sampler = sampler = BlackBoxSearch(self.space, self.prover.rows)
        roots, budget = list(map(self._root, choices)), self.budget
        seeds = [self._first_seeds(root, budget.share(0.5 / len(roots))) for root in roots]
        self._retreat(np.concatenate(seeds))
        for root in roots:
            while self.cost and not budget.is_spent:
                if self.best is None:
                    codes = sampler.find(self.wanted, root, budget).codes
                else:
                    sampler.narrow = self._nearer
                    codes = sampler.find(self.wanted, root, budget, _PATIENCE).codes
                if codes is None:
                    break
                self._retreat(codes[None])
        return self._finished(), False

    def _first_seeds(self, root: Array, budget: Budget) -> Array:
        """Return first counterfactuals in the box `root`, from which to move towards the row.

        They are sought among the nearest rows of X, and among changes of one feature of the
        original row. Only the nearest one is returned for each set of changed features.
        """
        sampler, given = self._sampler, self.prover.given
        rows = sampler.moved_into(given.codes[self.prover.given_rows(self.formula)], root)
        trials = [rows[np.argsort(self.distances(rows), kind="stable")[:START_ROWS]]]
        boxes = [box for _, box in islice(sampler.tasks(self.wanted, root, budget), FIRST_TASKS)]
        if boxes:
            changes = self._changes_of_one(_MOST_CELLS // len(self.home) // len(boxes))
            moved = np.concatenate([sampler.moved_into(changes, box) for box in boxes])
            trials.append(moved[np.argsort(self.distances(moved), kind="stable")])
        rows = np.concatenate(trials)
        rows = rows[sampler.met(self.wanted, rows, budget)]
        self._keep(rows)
        kinds = np.unique(differs(rows, self.home), axis=0, return_inverse=True)[1].ravel()
        return rows[least_of_each(self.distances(rows), kinds)]

    def _changes_of_one(self, most: int) -> Array:
        """List the original row and copies of it with one feature changed, all encoded.

        `most` is a rough limit on their number, which sets how many values a numeric feature tries.
        """
        rows, slots = [self.home[None]], self.space.slots
        count = int(np.clip(most // (3 * len(slots)), 2, _VALUES))
        for slot in slots:
            values, i = slot.members, slot.features[0]
            if slot.range is not None:
                seen = np.unique(
                    np.r_[self.prover.rows[self.prover.shuffled[:5000], i], slot.range]
                )
                seen = seen[~np.isnan(seen)]
                steps = np.ptp(slot.range) * np.geomspace(1e-3, 1, count // 2)
                numbers = np.r_[
                    seen[np.linspace(0, len(seen) - 1, count).astype(int)],
                    np.linspace(*slot.range, count),
                    np.nan_to_num(self.home[i]) + np.r_[steps, -steps],
                ].clip(*slot.range)
                values = np.r_[
                    values, np.unique(numbers.round() if slot.whole else numbers)[:, None]
                ]
            rows.append(np.tile(self.home, (len(values), 1)))
            rows[-1][:, slot.features] = values
        return np.concatenate(rows)

    def _keep(self, rows: Array) -> None:
        """Update the best counterfactual from `rows`, if the model confirms a nearer one of
        them."""
        costs = self.distances(rows)
        order = np.argsort(costs, kind="stable")[: (costs < self.cost).sum()]
        if (codes := confirmed(self.wanted.met, rows[order], self.budget)) is not None:
            self.best, self.cost = codes, float(self.distances(codes[None])[0])

    def _retreat(self, seeds: Array) -> None:
        """Move the nearest counterfactuals in `seeds` towards the original row, and keep the best.

        Only steps after which the input still meets the target are taken.
        """
        seeds = seeds[np.argsort(self.distances(seeds), kind="stable")[:_SEEDS]]
        passed = [seeds]
        while len(seeds) and not self.budget.is_spent:
            steps = [self._steps_back(seed) for seed in seeds]
            owners = np.repeat(np.arange(len(seeds)), list(map(len, steps)))
            trials = np.concatenate(steps)
            costs = self.distances(trials)
            is_kept = costs < _PROGRESS * self.distances(seeds)[owners]
            is_kept[is_kept.copy()] = self._sampler.met(self.wanted, trials[is_kept], self.budget)
            passed.append(trials[is_kept])
            seeds = passed[-1][least_of_each(costs[is_kept], owners[is_kept])]
        self._keep(np.concatenate(passed))

    def _steps_back(self, codes: Array) -> Array:
        """List variants of the counterfactual `codes` that undo or shrink some of its changes."""
        sampler, is_changed = self._sampler, differs(codes, self.home)
        slots, random = np.unique(sampler.slot_of[is_changed]), sampler.random
        most = max(1, _MOST_CELLS // (_SEEDS * len(_SHARES) * len(codes)))
        alone = sampler.slot_of == random.permutation(slots)[:most, None]
        chosen = random.random((_SUBSETS, len(self.space.slots))) < random.random((_SUBSETS, 1))
        masks = np.r_[alone, chosen[:, sampler.slot_of], is_changed[None]] & is_changed
        shares = _SHARES[:, None, None]
        shrunk = np.where(
            self.is_number & ~np.isnan(codes), codes + shares * (self.home - codes), codes
        )
        rows = np.where(np.unique(masks, axis=0), np.where(shares == 1, self.home, shrunk), codes)
        rows = rows.reshape(-1, len(codes))
        # Only the numbers that moved are rounded to the types of X.
        is_moved = differs(rows, self.home) & differs(rows, codes)
        return np.where(is_moved, sampler.moved_into(rows, self.space.everything), rows)

    def _nearer(self, rows: Array) -> tuple[Array, Array]:
        """Pull sampled `rows` towards the original row, so that they may beat the best distance.

        A row that is far out keeps only a few of its changes, and then its numeric changes are
        scaled down. Return (the moved rows, a mask of those that were near enough before).
        """
        sampler, limit = self._sampler, _NEARER * self.cost
        costs, slots = self.distances(rows), len(self.space.slots)
        chance = sampler.random.uniform(1, 4, (len(rows), 1)) / slots
        is_undone = (sampler.random.random((len(rows), slots)) > chance)[:, sampler.slot_of]
        is_far = (costs > 3 * limit) & (differs(rows, self.home).sum(axis=1) > 4)
        rows = np.where(is_undone & is_far[:, None], self.home, rows)
        is_number, parts = self.is_number & ~np.isnan(rows), self._parts(rows, slice(None))
        left, spent = limit - (parts * ~is_number).sum(axis=1), (parts * is_number).sum(axis=1)
        share = np.divide(0.999 * left, spent, out=np.ones(len(rows)), where=spent > left.clip(0))
        steps = share.clip(0)[:, None] * (rows - self.home)
        is_whole = np.array([feature.whole for feature in self.space.schema.features])
        moved = self.home + np.where(is_whole, np.trunc(steps), steps)
        return np.where(is_number & (share < 1)[:, None], moved, rows), costs <= limit
