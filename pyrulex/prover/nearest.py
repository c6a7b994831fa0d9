"""The input that satisfies a formula and is nearest to a row.

It is the usual search, within a limit on the distance. Each input that is found lowers the limit.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint
from pyrulex.data.values import Array, differs
from pyrulex.errors import UndecidedError
from pyrulex.prover.kernel.problem import Distance, Goal
from pyrulex.prover.kernel.region import move_into
from pyrulex.prover.kernel.search import SLIVER
from pyrulex.prover.prover import Prover, round_example
from pyrulex.prover.run import MOST_BOXES, Run
from pyrulex.prover.space import Part, places_per_table

# An input counts as the nearest within this factor of the least distance. The search uses up a part
# of it, less for a change of one feature. Shorter numbers may cost a little more.
TOLERANCE = 1.01
_SEARCHED, _SEARCHED_FOR_ONE, _SHORTENED = 1.008, 1.0003, 1.0007
FIRST_TASKS = 16  # boxes of the formula in which the changes of one feature are tried first
START_ROWS = 32  # the nearest wanted rows of X, from which the attack starts
_NEIGHBOURS = 64  # whole numbers that are tried at once, since each call of the model may be slow
_FINISHING = 0.25  # seconds for shortening the result, even after the time limit


class NearbyInputs:
    """The inputs around one valid row of codes, `home`, that satisfy a formula.

    Attributes:
        factors: what each feature's part of the distance is multiplied by; by default 1.
        best: the nearest such input so far, if there is one.
        cost: its distance from `home`.
    """

    def __init__(
        self,
        prover: Prover,
        formula: Constraint,
        home: Array,
        budget: Budget,
        factors: Array | None = None,
    ) -> None:
        self.prover, self.formula, self.home, self.budget = prover, formula, home, budget
        self.wanted: Any = prover.wanted(formula, budget)
        self.space, features = prover.space, prover.domain.schema.features
        self.is_number = np.array([f.range is not None for f in features]) & ~np.isnan(home)
        self.factors = np.ones(len(home)) if factors is None else factors
        self.scales = self.factors / prover.spreads
        self.best: Array | None = None
        self.cost = inf

    def distances(self, rows: Array) -> Array:
        """Return the distance of each encoded row from the row whose counterfactual is sought."""
        return self._parts(rows, slice(None)).sum(axis=1)

    def changed(self, codes: Array) -> list[int]:
        """List the indices of the features in which the encoded input `codes` differs from the row.

        The one that adds most to the distance comes first.
        """
        order = np.argsort(-self._parts(codes, slice(None)), kind="stable")
        return order[differs(codes, self.home)[order]].tolist()

    def _parts(self, codes: Array, features: Any) -> Array:
        """Return what each encoded value in `codes` adds to the distance from the original row.

        `features` indexes the features that the values belong to. A number adds its scaled absolute
        change, and any other value adds its feature's factor if it has changed.
        """
        home = self.home[features]
        by_number = self.is_number[features] & ~np.isnan(codes)
        flat = differs(codes, home) * self.factors[features]
        return np.where(by_number, abs(codes - home) * self.scales[features], flat)

    def _root(self, kept: frozenset[int]) -> Array:
        """Return the box of inputs that equal the original row on the features at indices
        `kept`."""
        box: Any = self.space.everything
        for i in kept:
            code = float(self.home[i])
            box = self.space.within(
                box, i, Part(code, code) if self.is_number[i] else Part(codes=(code,))
            )
        return box

    def _finished(self) -> Array | None:
        """Return the best counterfactual found, simplified and confirmed by the model, or None.

        Needless changes and digits are removed. Raise UndecidedError if the model confirms neither
        the simplified input nor the one that was found.
        """
        if self.best is None:
            return None
        limit, budget = (
            self.cost * _SHORTENED,
            Budget(max(self.budget.end, Budget.of(_FINISHING).end)),
        )

        def accept(rows: Array) -> Array:
            if budget.is_spent:
                return np.zeros(len(rows), bool)
            return (self.distances(rows) <= limit) & self.wanted.met(rows, False)

        short = self._least_changes(self.best, accept)
        changed = np.flatnonzero(differs(short, self.home)).tolist()
        short = (
            self._least_changes(rounded, accept)
            if (rounded := round_example(self.space, short, accept, changed)) is not short
            else short
        )
        for codes in short, self.best:  # each alone, as a user would check it
            if self.wanted.met(codes[None], True)[0]:
                return codes
        raise UndecidedError("the counterfactual is undecided: the model did not confirm ours")

    def _least_changes(self, codes: Array, accept: Any) -> Array:
        """Move the values of the counterfactual `codes` back to the original row where possible.

        A changed value is reset, or moved nearer if it is an integer or an ordered category, as
        long as `accept` says that the encoded row is still a counterfactual. Return the result.
        """
        while True:
            trials = [codes[None][:0]]
            for s in dict.fromkeys(self.space.slot_of[i] for i in self.changed(codes)):
                places = list(self.space.slots[s].features)
                values = self._nearer_values(places[0], codes[places[0]])
                trials.append(np.tile(codes, (1 + len(values), 1)))
                trials[-1][0, places], trials[-1][1:, places[0]] = self.home[places], values
            rows = np.concatenate(trials)
            if not len(rows) or not len(rows := rows[accept(rows)]):
                return codes
            codes = rows[self.distances(rows).argmin()]

    def _nearer_values(self, i: int, code: float) -> Array:
        """List values of feature i between the original row's and `code`, the nearest to the row
        first. Only an integer or an ordered category has any.
        """
        feature, way = self.space.schema.features[i], self.home[i] - code
        if feature.whole and not np.isnan(way):
            powers = 2.0 ** np.arange(int(abs(way) - 1).bit_length())
            steps = np.union1d(powers, np.arange(1, min(abs(way), _NEIGHBOURS)))
            return code + np.sign(way) * steps[::-1]
        ranks = feature.codes[: len(feature.listed) if feature.ordered else 0]
        if code not in ranks or self.home[i] not in ranks:
            return ranks[:0]
        between = ranks[(ranks - code) * (ranks - self.home[i]) < 0]
        return between if way < 0 else between[::-1]


class NearestSearch(NearbyInputs):
    """The search for the nearest input, with bounds on the network.

    Attributes:
        floor: the least distance of an input that the search could not rule out.
    """

    def __init__(
        self,
        prover: Prover,
        formula: Constraint,
        home: Array,
        budget: Budget,
        factors: Array | None = None,
    ) -> None:
        super().__init__(prover, formula, home, budget, factors)
        self.searcher = prover.searcher(self.wanted, self._marks())
        self.space = self.searcher.space
        self.searcher.distance = self._distance()
        self.floor = inf

    def run(self, choices: Sequence[frozenset[int]]) -> tuple[Array | None, bool]:
        """Find the counterfactual: the input nearest to the original row that meets the target.

        It must leave unchanged all the features of at least one of the sets in `choices`. Return
        (the encoded input or None, whether it is proven to be the nearest within a tolerance, or
        that there is none).
        """
        roots = list(map(self._root, choices))
        self.best, self.cost = None, inf
        self._change_one_feature(roots)
        self._offer_rows(choices)
        if self.best is None:
            outcomes = []
            for root in roots:
                outcomes.append(self.searcher.find(self.wanted, root, self.budget, confirm=False))
                if (codes := outcomes[-1].codes) is not None:
                    self._offer(codes[None], root)
                    break
            else:
                return None, all(outcome.proven for outcome in outcomes)
        self.floor = inf
        for goal, box in self._tasks(roots, self.cost / _SEARCHED):
            run = Run(self.searcher, goal, box)
            self._improve(run, _SEARCHED, self.budget)
            if self.cost:
                floor = run.finish(lambda rows: self.wanted.met(rows, False), self.budget)
                self.floor = min(self.floor, floor)
            if self.budget.is_spent and not self.floor:
                break
        return self._finished(), self.cost * _SHORTENED <= self.floor * TOLERANCE

    def _marks(self) -> dict[int, Array]:
        """Choose extra breakpoints for the features' lookup tables, dense near the original row.

        They make the bounds on a preprocessed number tight there. The keys are the features'
        indices.
        """
        space = self.prover.space
        if not space.starts:
            return {}
        steps = np.r_[0, np.geomspace(1e-6, 1, min(2000, places_per_table(len(space.starts)) // 2))]
        return {
            i: self.home[i] + (slot.range[1] - slot.range[0]) * np.r_[steps, -steps]
            for slot in space.slots
            if slot.range and slot.is_tabled and self.is_number[i := slot.features[0]]
        }

    def _distance(self) -> Distance:
        """Describe the distance from the original row in the arrays that the compiled search
        takes."""
        slots = self.space.slots
        first = [slot.features[0] for slot in slots]
        is_number = self.is_number[first]
        members = [
            self._parts(s.members, list(s.features)).sum(axis=1) for s in slots if len(s.members)
        ]
        return Distance(
            np.where(is_number, self.home[first], 0),
            self.scales[first] * is_number,
            self.factors[first] * ~is_number,
            np.concatenate([[], *members]),
            self.space.point(self.home),
        )

    def _tasks(self, roots: list[Array], limit: float) -> Iterator[tuple[Goal, Array]]:
        for root in roots:
            yield from self.searcher.tasks(self.wanted, root, self.budget, limit)

    def _change_one_feature(self, roots: list[Array]) -> None:
        """Search the boxes `roots` for counterfactuals that change one feature, and keep the best.

        Features that must change for the input to lie in a searched box are changed too.
        """
        space = self.space
        for goal, box in islice(self._tasks(roots, inf), FIRST_TASKS):
            start = self.searcher.distance.home.copy()
            move_into(space.axes, box, start)
            for first in range(0, len(space.slots), MOST_BOXES):
                is_free = (
                    space.slot_at
                    == np.arange(first, min(first + MOST_BOXES, len(space.slots)))[:, None]
                )
                boxes = np.where(is_free, box, space.box_of(start))
                budget = self.budget.at_most(200 * len(boxes))
                self._improve(Run(self.searcher, goal, box, boxes), _SEARCHED_FOR_ONE, budget)

    def _offer_rows(self, choices: Sequence[frozenset[int]]) -> None:
        """Try the nearest row of X that meets the target as the best counterfactual so far.

        The row must equal the original one on one of the sets of features in `choices`. The nearest
        such rows also become the starting points of a long search's gradient attack.
        """
        given = self.prover.given
        wanted = np.flatnonzero(self.prover.given_rows(self.formula))

        def nearest(limit: float, count: int) -> Array:
            rows, total = wanted, np.zeros(len(wanted))
            # A category rules out most rows at once, so those come first.
            for i in np.argsort(self.is_number, kind="stable").tolist():
                total += self._parts(given.codes[rows, i], i)
                rows, total = rows[total < limit], total[total < limit]
                if not len(rows):
                    return rows
            changed = differs(given.codes[rows], self.home)
            keeps = np.any([~changed[:, list(kept)].any(axis=1) for kept in choices], axis=0)
            return rows[keeps][np.argsort(total[keeps], kind="stable")[:count]]

        if len(row := nearest(self.cost, 1)):
            is_wanted = self._offer(given.codes[row], self.space.everything)
            given.among(row).require(is_wanted, "our copy of it")
        self.searcher.start_rows = lambda: given.codes[nearest(inf, START_ROWS)]

    def _offer(self, rows: Array, box: Array) -> Array:
        """Update the best counterfactual from the candidate `rows`, which lie in `box`.

        Their changed numbers are first rounded to the types of X. Return a mask of the rows that
        meet the target.
        """
        moved = np.array([self.space.representable(codes, box) for codes in rows])
        rows = np.where(differs(rows, self.home), moved, rows)
        is_wanted = self.wanted.met(rows, False)
        costs = np.where(is_wanted, self.distances(rows), inf)
        if costs.min() < self.cost:
            self.best, self.cost = rows[costs.argmin()], float(costs.min())
        return is_wanted

    def _improve(self, run: Run, factor: float, budget: Budget) -> None:
        """Let `run` search for counterfactuals that are `factor` times nearer than the best.

        The best that it finds is kept.
        """
        if not self.cost:
            return
        progress = run.progress
        progress.seeks_nearest = True
        progress.best, progress.limit = self.cost, self.cost / factor
        for reports in run.reports(budget):
            rows = np.array([report.codes for report in reports])
            for report, is_wanted in zip(reports, self._offer(rows, run.root), strict=True):
                if not is_wanted:
                    run.reject(report)
                elif report.status == SLIVER:  # which may hold a nearer input than this one
                    run.floor = min(run.floor, report.floor)
            if not self.cost:
                return
            # A point that the model rejects is no best. One that it confirms must not be found
            # again, even if the input in X's types is a little further.
            progress.best = min(progress.best, self.cost) if is_wanted else self.cost
            progress.limit = self.cost / factor
