"""The widest proven rule that covers one row, also known as an abductive explanation.

A rule is a box on a grid, and is found in three steps:

1. A local search grows the box that covers most rows of X, and in which an attack fails.
2. The prover checks it. If that takes too long, the box is peeled, first where that costs fewest
   rows, and bisection finds the widest of those boxes that can be proven.
3. Conditions are dropped and widened as far as short proofs allow.

Rows share this work as follows. The first search ignores the row, so its rule serves every row that
it covers. For any other row, the next search must keep one value of the row that was left out, and
so on. A result depends only on the values that were kept, and is remembered under them. All work is
counted in moves and nodes. So unless the time runs out, a row gets the same rule on every run,
whichever rows came before it.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pyrulex._util.compiled import needs_compiling
from pyrulex._util.deadline import Budget
from pyrulex.auditing.grid import Grid
from pyrulex.auditing.rule_boxes import (
    BoxProver,
    attack_goal,
    grow,
    move_cost,
    new_attack,
    random_points,
)
from pyrulex.constraints import Constraint
from pyrulex.data.values import Array
from pyrulex.prover.kernel.growing import WeightedRows, least_margin, peel, weigh
from pyrulex.prover.prover import Prover, Target
from pyrulex.prover.searching import Outcome, Searcher

_ROWS = 3000  # the most rows with one answer that steer the search
_SMOOTHING = 0.2  # the weight of inputs with independent features, as a share of the rows' weight
_STARTS = 4  # of the local search that keeps no value; each value that is kept makes it one fewer
_STEPS = 30  # moves of the local search after its first safe box
_GROWING = 3e9  # the most multiplications in one local search
_CHEAP_MOVE = 3e6  # multiplications in a move, up to which rows share their searches
_SPARE = 1e-3  # the margin that a box keeps under attack, as a share of the worst of all inputs
_REPAIRS = 4  # how often a box is grown again, after the prover found a counterexample in it
# The length of one proof, in the solver's slices: for each shared search in turn, for a row's own
# search after those, and for its own search where none is shared.
_SHARED_SLICES, _LAST_SLICES, _ONLY_SLICES = (12, 8, 4, 2), 2, 24
_WORTH_SHARING = 0.03  # the share of the rows that a shared rule must cover
_WORTH_PROVING = 1.05  # the factor by which a box must outweigh the best proven one
# The share of its rows that a rule pays for each category that it lists. It pays the second for one
# that it allows by name, and that less than the share `_RARE` of the rows have.
_LISTED, _LISTED_RARE, _RARE = 0.01, 0.04, 0.01
_TO_WIDEN = 100  # the most nodes in the first attempt to drop or to widen a condition
_MOST_REMEMBERED = 4000  # results for one answer

Result = TypeVar("Result")


class ProvenBox(NamedTuple):
    """A proven `box` on a `grid`, and whether it is proven that no condition can be dropped."""

    grid: Grid
    box: Array
    minimal: bool

    @property
    def conditions(self) -> tuple[Constraint, ...]:
        """The rule's conditions, in the order of the features."""
        return self.grid.conditions(self.box)


class _Candidate(NamedTuple):
    """A `box` in which the attack from `points` failed, and the `margins` of all options there."""

    box: Array
    points: Array
    margins: Array
    weight: float


class WidestRules:
    """Finds wide proven rules for the rows that have one answer. Threads may share it.

    Args:
        prover: The model and its valid inputs.
        grid: The values that conditions may mention.
        wanted: The counterexamples: the valid inputs that get another answer.
        rows: The encoded, valid rows of X that get this answer.
    """

    def __init__(self, prover: Prover, grid: Grid, wanted: Target, rows: Array) -> None:
        self.prover, self.grid, self.wanted = prover, grid, wanted
        self.codes = rows[:: len(rows) // _ROWS + 1]
        cells, count = grid.cells(self.codes), len(grid.is_member)
        shares = np.bincount(cells.ravel(), minlength=2 * count) + 0.1 * grid.is_cell
        shares /= np.add.reduceat(shares, 2 * grid.options.first[:-1])[grid.slot_at.repeat(2)]
        self.rows = WeightedRows(cells, np.ones(len(cells)), shares, _SMOOTHING * (len(cells) + 1))
        self.fees = np.where(shares[::2] < _RARE, _LISTED_RARE, _LISTED)
        self.net, self.goal = wanted.assembly.net, attack_goal(prover, wanted)
        self.space = prover.searcher(wanted, grid.marks).space
        self.terms = new_attack(grid, self.net).terms
        self.move_cost = move_cost(grid, self.net, self.rows)
        self.everything = np.ones(count, np.uint8)
        worst = _Search(self, 0 * self.everything, Budget()).margin(self.everything)
        self.spare = _SPARE * abs(worst) if np.isfinite(worst) else 0.0
        self._known: dict[Any, Any] = {}

    def find(self, codes: Array, budget: Budget, shares: bool) -> ProvenBox | None:
        """Find a wide proven rule that covers the encoded row `codes`.

        `shares` says whether other rows are likely to have the same answer. The result is None if
        the time ran out before anything was proven.
        """
        slices = _ONLY_SLICES
        if shares and self.move_cost <= _CHEAP_MOVE:
            if found := self._shared(self._around(codes), budget.share(0.6)):
                return found
            slices = _LAST_SLICES
        for own in self._finer(codes):
            if budget.is_spent:
                break
            search = _Search(own, cell := own._around(codes), budget.share(0.8))
            # A box of one input needs no proof, since the model itself gave the answer.
            if cell.sum() == len(own.grid.numbers) or search.is_safe(cell):
                box = search.proven(search.candidate(), slices, cell)
                search.budget = budget  # some time is left for widening, even if proofs were slow
                return search.widened(box, slices)
        return None

    def _around(self, codes: Array) -> Array:
        return self.grid.around(self.grid.cells(codes[None])[0])

    def _finer(self, codes: Array) -> Iterator[WidestRules]:
        """Yield this search, and then those whose grids come ever closer to the row `codes`."""
        yield self
        for grid in self.grid.refinements(codes):
            yield WidestRules(self.prover, grid, self.wanted, self.codes)

    def _shared(self, cell: Array, budget: Budget) -> ProvenBox | None:
        """Find a rule that holds the box `cell`, among those that keep only a few of its values."""
        grid, kept = self.grid, np.zeros_like(cell)
        for slices in _SHARED_SLICES:
            candidate = self._remembered(kept, budget, _Search.candidate)
            if candidate is None or candidate.weight < _WORTH_SHARING * len(self.codes):
                return None
            box, margins = candidate.box, candidate.margins
            if (margins[cell > box] > self.spare).all():  # the row is in it, or may be added
                found = self._remembered(kept, budget, _Search.rule, candidate, slices)
                if found is None:
                    return None
                box, wider = found.box, grid.hull(found.box, cell)
                if np.array_equal(box, wider):
                    return found
                search = _Search(self, cell, budget)
                if search.attempt(wider, box, _LAST_SLICES * search.slice).proven:
                    return found._replace(box=wider)
            worst = np.where(cell > box, np.nan_to_num(margins), np.inf).argmin()
            kept = kept | cell * (grid.slot_at == grid.slot_at[worst])
        return None

    def _remembered(
        self, kept: Array, budget: Budget, step: Callable[..., Result], *arguments: Any
    ) -> Result | None:
        """Call the method `step` of a search that keeps the options `kept`, or recall its result.

        A result that the time limit cut short is not remembered. With no time left, return None.
        """
        key = step, kept.tobytes()
        if key in self._known or budget.is_spent:
            return self._known.get(key)
        search = _Search(self, kept, budget)
        result = step(search, *arguments)
        if not (search.was_late or budget.is_spent) and len(self._known) < _MOST_REMEMBERED:
            self._known[key] = result
        return result


def compile_search(prover: Prover, grid: Grid, wanted: Target, budget: Budget) -> Budget:
    """Compile the search if that is still needed, and return `budget` without that time counted.

    The other arguments are those of `WidestRules`.
    """
    if not needs_compiling(peel):
        return budget
    left, rules = budget.left, WidestRules(prover, grid, wanted, prover.rows[:0])
    search, box = _Search(rules, rules.everything, Budget(0)), rules.everything.copy()
    search.candidate()
    peel(grid.options, search.kept, np.zeros(len(box)), search.near, box, search.weight(box))
    return replace(budget, end=time.monotonic() + left)


class _Search:
    """One search for a box that has the options `kept`, with the arrays that it works in."""

    def __init__(self, shared: WidestRules, kept: Array, budget: Budget) -> None:
        self.shared, self.grid, self.kept, self.budget = shared, shared.grid, kept, budget
        self.rng, self.spare, self.was_late = np.random.default_rng(0), np.inf, False
        attack = new_attack(self.grid, shared.net, shared.terms)
        self.attack = attack._replace(points=random_points(self.grid, self.rng), kept=kept)
        self.inside, self.near = np.empty(2 * len(kept), np.uint8), np.empty(2 * len(kept))
        searcher = Searcher(shared.space, shared.net, shared.prover.start_rows)
        self.prover, self.slice = BoxProver(self.grid, shared.wanted, searcher), searcher.slice
        self.nodes = 0.0  # that all proofs so far have taken

    def margin(self, box: Array) -> float:
        """Return the least margin from another answer that the attack finds in `box`."""
        return least_margin(self.grid.options, self.shared.net, self.shared.goal, self.attack, box)

    def weight(self, box: Array) -> float:
        """Return the weight of the rows in `box`, and leave in `near` that of each cell."""
        return weigh(self.grid.options, self.shared.rows, box, self.inside, self.near)

    def attempt(self, box: Array, known: Array | None, nodes: float) -> Outcome:
        """Try to prove that every valid input in `box` gets the row's answer, in so many `nodes`.

        The part within `known`, a box for which that is proven already, is not searched again.
        It takes at most half of the time left, so that an easier proof may follow.
        """
        turn = self.budget.share(0.5).at_most(nodes := max(1, int(nodes)))
        outcome = self.prover.prove(box, known, turn)
        self.nodes += nodes - turn.steps
        self.was_late |= turn.left <= 0
        return outcome

    def is_safe(self, cell: Array) -> bool:
        """Return whether the small box `cell` is quickly proven, and keep a margin that it has."""
        self.spare = max(0.0, self.margin(cell) / 2)
        return self.attempt(cell, None, min(_TO_WIDEN, self.slice)).proven

    def candidate(self, refuted: Array | None = None) -> _Candidate | None:
        """Grow a box against the attack, or return None if that fails.

        The search starts from all inputs, and also from a `refuted` box if one is given. The fewer
        values it keeps, the more rows share its result, and so it starts again more often.
        """
        own, slots = self.shared, len(np.unique(self.grid.slot_at[self.kept > 0]))
        starts = (
            [own.everything] * max(1, _STARTS - slots)
            if refuted is None
            else [refuted, own.everything]
        )
        problem, boxes = (self.grid, own.net, own.goal, self.attack, own.rows), []
        moves = min(_STEPS + 20 * len(self.grid.numbers), _GROWING // own.move_cost + 1)
        for start in starts:
            turn, seed = self.budget.share(0.4).at_most(moves), int(self.rng.integers(2**31))
            box = grow(*problem, start.copy(), min(self.spare, own.spare), _STEPS, turn, seed)
            self.was_late |= turn.left <= 0
            boxes += [self._trimmed(box)] if box.any() else []
        if not boxes:
            return None
        self.margin(box := max(boxes, key=self.weight))
        points, margins = self.attack.points.astype(np.int32), self.attack.margins.copy()
        return _Candidate(box, points, margins, self.weight(box))

    def rule(self, candidate: _Candidate, slices: float) -> ProvenBox | None:
        """Prove as much of `candidate` as proofs of so many `slices` can, and widen that."""
        self.attack.points[:] = candidate.points
        box = self.proven(candidate, slices, np.zeros_like(self.kept))
        return self.widened(box, slices) if box.any() else None

    def proven(self, candidate: _Candidate | None, slices: float, best: Array) -> Array:
        """Return the widest part of `candidate` that is proven in so many `slices`.

        `best` is returned if none outweighs it. Without a candidate, all inputs are peeled.
        """
        box, nodes = candidate.box if candidate else self.shared.everything, slices * self.slice
        repairs, allowance = _REPAIRS if candidate else 0, self.nodes + 3 * nodes
        while not self.budget.is_spent:
            outcome = self.attempt(box, None, nodes / 16)
            if outcome.proven:
                return max(box, best, key=self.weight)
            if outcome.codes is None or not repairs:
                best, outcome = self._bisect(box, best, nodes, allowance, repairs > 0)
            if outcome.codes is None:
                break
            cells, points = (
                self.grid.cells(outcome.codes[None]),
                self.attack.points[4 * repairs :][:4],
            )
            points[:] = (cells + self.rng.integers(2, size=points.shape)) // 2
            repaired = self.candidate(box)
            box, repairs = (repaired.box, repairs - 1) if repaired else (box, 0)
        return best

    def _bisect(
        self, box: Array, best: Array, nodes: float, allowance: float, repairs: bool
    ) -> tuple[Array, Outcome]:
        """Look among the peeled versions of `box` for a proven one that outweighs `best`.

        Each proof may take so many `nodes`, or far fewer once all have used the `allowance`. Return
        the best proven box and, if it `repairs`, the first counterexample, which ends the search.
        """
        removed, shed, weights = self._peeled(box)
        failed, record = -1, self.weight(best) if best.any() else 0.0
        while not self.budget.is_spent:
            easiest = int(np.count_nonzero(weights > _WORTH_PROVING * record)) - 1
            if easiest <= failed:
                break
            middle = int(np.searchsorted(shed, (shed[failed + 1] + shed[easiest]) / 2))
            step = min(max(middle, failed + 1), easiest)
            trial = self._trimmed((removed > step).astype(np.uint8))
            outcome = self.attempt(trial, None, nodes if self.nodes < allowance else nodes / 16)
            if outcome.proven:
                best, record = trial, weights[step]
            elif repairs and outcome.codes is not None:
                return best, outcome
            else:
                failed = step
        return best, Outcome()

    def _peeled(self, box: Array) -> tuple[Array, Array, Array]:
        """Narrow `box` step by step to its centre, first where that eases a proof most cheaply.

        Return three arrays. The first has, for each value or interval of a feature, the step that
        removes it. The others have, for each step, an estimate of how much easier the proof has
        become, and the `weight` of the box that is left. Step 0 is the box itself.
        """
        grid, box, weights = self.grid, box.copy(), [self.weight(box)]
        heaviest = np.where(self.kept, np.inf, np.where(box, self.near[::2], -1))
        centre = np.lexsort((-heaviest, grid.slot_at))[grid.options.first[:-1]]
        point = grid.around(2 * centre)
        risks, kept = self._risks(point, centre), self.kept | point
        removed, shed = box.astype(int), [0.0]
        while not self.budget.is_spent:
            own = [
                peel(grid.options, kept, risks, self.near, box, weights[-1])
                for _ in range(len(centre) // 16 + 1)
            ]
            if own[0] < 0:
                break
            removed += box
            shed.append(shed[-1] + sum(max(risk, 0) for risk in own))
            weights.append(self.weight(box))
        return removed, np.array(shed), np.array(weights)

    def _risks(self, point: Array, centre: Array) -> Array:
        """Estimate how much harder each option makes the proof of a box around `point`.

        That box has only the options `centre`. An option counts by the margin that it costs there,
        and by how far it moves the first layer, since that loosens the prover's bounds.
        """
        grid, terms, margin = self.grid, self.shared.terms, self.margin(point)
        costs = np.nan_to_num(margin - self.attack.margins) if np.isfinite(margin) else 0.0 * point
        moves = np.linalg.norm(terms - terms[centre[grid.slot_at]], axis=1)
        risks = np.maximum(costs, 0) / (abs(costs).sum() or 1) + moves / (moves.sum() or 1)
        for first, own, members in zip(
            grid.options.first, centre, grid.options.members, strict=False
        ):
            if own < members:
                for side in risks[first : own + 1][::-1], risks[own:members]:
                    np.maximum.accumulate(side, out=side)
        return risks

    def _worth(self, own: slice, members: Array, weights: Array) -> float:
        """Return the weight of the allowed `members` of a slot, less the cost of listing them.

        `own` is where the slot's members are in a box. A condition lists the allowed ones or the
        others, whichever are fewer.
        """
        others = len(members) - int(members.sum())
        fee = _LISTED * others if 2 * others < len(members) else self.shared.fees[own] @ members
        return float(weights @ members * np.exp(-fee))

    def _members(self, s: int) -> tuple[slice, Array]:
        """Return where the members of slot `s` are in a box, and their weights at the last
        weighing.
        """
        own = slice(self.grid.options.members[s], self.grid.options.first[s + 1])
        return own, self.near[::2][own]

    def _trimmed(self, box: Array) -> Array:
        """Return `box` without the rare categories that are not worth listing."""
        box = box.copy()
        self.weight(box)
        for s in self.grid.restricted(box):
            own, weights = self._members(s)
            if len(weights) > 2:
                is_common = weights >= np.minimum(
                    self.shared.fees[own] * (weights @ box[own]), (weights * box[own]).max()
                )
                common = box[own] & (is_common | self.kept[own])
                if self._worth(own, common, weights) > self._worth(own, box[own], weights):
                    box[own] = common
        return box

    def widened(self, box: Array, slices: float) -> ProvenBox:
        """Drop and widen the conditions of the proven `box`, with proofs of about so many
        `slices`.
        """
        grid, box, nodes = self.grid, box.copy(), max(slices * self.slice / 4, 4 * _TO_WIDEN)
        short, witnesses = min(_TO_WIDEN, self.slice), dict[int, Array]()

        too_close: set[int] = set()  # where rounding decides, so that no longer proof can help

        def open_slots() -> list[int]:
            return [s for s in grid.restricted(box) if s not in witnesses and s not in too_close]

        def drop(s: int, nodes: float) -> None:
            before = self.nodes
            outcome = self.attempt(wider := grid.without(box, s), box, nodes)
            if outcome.proven:
                box[:] = wider
            elif outcome.codes is not None:
                witnesses[s] = outcome.codes
            elif self.nodes - before < int(nodes):
                too_close.add(s)

        self.weight(box)
        gains = np.add.reduceat(self.near, 2 * grid.options.first[:-1])
        order, end = sorted(open_slots(), key=lambda s: -gains[s]), self.nodes + nodes
        moves = deque(move for s in order for move in self._widenings(box, s, short))
        for s in order:
            if self.nodes < end - nodes / 2 and not self.budget.is_spent:
                drop(s, short)
        while moves and self.nodes < end and not self.budget.is_spent:
            if next(moves[0], False):  # round robin, so that all get to widen
                moves.rotate(-1)
            else:
                moves.popleft()
        end = self.nodes + 2 * nodes
        while open_slots() and self.nodes < end and not self.budget.is_spent:
            for s in open_slots():
                if self.nodes < end and not self.budget.is_spent:
                    drop(s, min(short, end - self.nodes))
            short *= 4
        found = [witnesses[s] for s in grid.restricted(box) if s in witnesses]
        minimal = len(found) == len(grid.restricted(box)) and (
            not found or self.shared.wanted.met(np.array(found), True).all()
        )
        return ProvenBox(grid, box, bool(minimal))

    def _widenings(self, box: Array, s: int, nodes: float) -> list[Iterator[bool]]:
        """List the ways to widen slot `s` of the proven `box` in place: by each end, by members.

        Each is an iterator that tries one proof of so many `nodes` a step.
        """
        (first, end), members = self.grid.options.first[s : s + 2], self.grid.options.members[s]

        def add(options: Any) -> bool:
            slab = box.copy()
            slab[first:end], slab[options] = 0, 1
            if is_proven := self.attempt(slab, None, nodes).proven:
                box[options] = 1
            return is_proven

        def move_end(side: int) -> Iterator[bool]:
            """The step doubles until a proof fails, and is halved from then on."""
            numbers, step, is_growing = np.arange(first, members)[::side], 1, True
            while step and len(own := np.flatnonzero(box[numbers])) and own[-1] + 1 < len(numbers):
                is_growing &= add(numbers[own[-1] :][: step + 1])
                step = 2 * step if is_growing else step // 2
                yield True

        def add_members() -> Iterator[bool]:
            self.weight(box)
            own, weights = self._members(s)
            for k in np.argsort(-(weights := weights.copy()), kind="stable"):
                wider = box[own] | (np.arange(len(weights)) == k)
                if self._worth(own, wider, weights) > self._worth(own, box[own], weights):
                    add(members + k)
                    yield True

        return [move_end(1), move_end(-1), add_members()]
