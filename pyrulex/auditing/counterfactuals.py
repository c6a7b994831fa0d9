"""The nearest valid input with another answer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.compiled import needs_compiling
from pyrulex._util.deadline import Budget
from pyrulex.constraints import TRUE, Constraint, as_constraint
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, UndecidedError
from pyrulex.prover.kernel.arrays import Goal
from pyrulex.prover.kernel.nearest import PIECES, Costs, nearest
from pyrulex.prover.kernel.search import COST, DEPTH, EXHAUSTED, FLOOR, FOUND, LIMIT, QUIET, SLIVER
from pyrulex.prover.prover import Prover, round_example
from pyrulex.prover.space import Part, places_per_table
from pyrulex.results.answers import Counterfactual

_TOLERANCE = 1.01  # of the least distance, within which a counterfactual is the nearest
_SEARCHED = 1.004  # the part of that which the search uses; the rest buys shorter numbers
_MOST_SLIVERS = 256
_TIDYING = 0.25  # seconds that are left for shortening the result, even after the time limit


def counterfactuals(
    prover: Prover,
    codes: Array,
    count: int,
    fixed: Iterable[str],
    to: Any,
    where: Any,
    budget: Budget,
) -> list[Counterfactual]:
    """Up to `count` for a valid row, each the nearest that leaves out a change of each earlier one.

    The list is empty only if it is proven that there is none.
    """
    schema = prover.domain.schema
    kept = {
        schema.index[schema[name].name]
        for name in ([fixed] if isinstance(fixed, str) else fixed or ())
    }
    formula = _target(prover, codes, to) & as_constraint(where).resolve(schema)
    try:
        search = _Search(prover, formula, codes, budget)
    except LimitError as error:
        raise UndecidedError(f"the counterfactual is undecided: {error}") from None
    found: list[Counterfactual] = []
    choices = [frozenset(kept)]  # the sets of features to keep, of which any one will do
    while len(found) < count and choices:
        best, proven = search.run(choices)
        if proven:
            search.check_rows(choices, best)
        if best is None:
            if found or proven:
                break
            raise UndecidedError(
                "the counterfactual is undecided: none was found in the time, nor is it proven "
                "that there is none. Try a longer timeout"
            )
        changed = np.flatnonzero(_differs(best, codes)).tolist()
        new, answer = prover.row(best), prover.label(prover.decide(best[None], False))
        changes = {schema.names[i]: new[schema.names[i]] for i in changed}
        found.append(
            Counterfactual(prover.row(codes), changes, answer, proven, search.distance(best))
        )
        wider = {
            own if own.intersection(changed) else own | {i} for own in choices for i in changed
        }
        choices = sorted(
            (own for own in wider if not any(other < own for other in wider)), key=sorted
        )
    return found


def prepare_nearest(prover: Prover) -> None:
    """Compile the search, or load it, so that doing so takes none of a question's time."""
    if needs_compiling(nearest):
        home = prover.space.codes(prover.space.point(np.nan_to_num(prover.rows[0])))
        search = _Search(prover, TRUE, home, Budget.of(None))
        search.step(search.wanted.cases[0][0], search.space.everything, 0)(0)


def _target(prover: Prover, codes: Array, to: Any) -> Constraint:
    if prover.model.task == "value" and not isinstance(to, str | Constraint):
        name = prover.answers[0].name
        raise InputError(f'a regression needs the answers to reach, such as to="{name} >= 300"')
    if to is None:
        return ~prover.is_decision(prover.decide(codes[None], False)[0])
    if isinstance(to, Constraint) or prover.model.task == "value":
        return prover.formula(to)
    if prover.model.task == "independent" and np.asarray(to).dtype == bool:  # as `.label` is
        if np.size(to) != len(prover.answers):
            raise InputError(
                f"to={to!r} must say of {len(prover.answers)} outputs whether each is on"
            )
        return prover.is_decision(np.ravel(to))
    try:
        return prover.is_label(to)
    except InputError:
        if not isinstance(to, str) or " " not in to:
            raise
    return prover.formula(to)


def _differs(codes: Array, home: Array) -> Array:
    return (codes != home) & ~(np.isnan(codes) & np.isnan(home))


class _Search:
    """The searches around one row. `best` is the nearest wanted input so far, at the distance
    `cost`. No input of a box that was left open is nearer than `floor`."""

    def __init__(self, prover: Prover, formula: Constraint, home: Array, budget: Budget) -> None:
        self.prover, self.formula, self.home, self.budget = prover, formula, home, budget
        self.wanted, schema = prover.wanted(formula, budget), prover.domain.schema
        self.is_number = np.array([f.range is not None for f in schema.features]) & ~np.isnan(home)
        self.scales = 1 / prover.spreads
        count = min(2000, places_per_table(len(prover.space.starts)) // 2)
        steps = np.r_[0, np.geomspace(1e-6, 1, count)]  # so that places near the row are narrow
        marks = {
            i: home[i] + (slot.range[1] - slot.range[0]) * np.r_[steps, -steps]
            for slot in prover.space.slots
            if slot.range and slot.is_tabled and self.is_number[i := slot.features[0]]
        }
        self.searcher = prover.searcher(self.wanted, marks)
        self.space = self.searcher.space
        self.costs = self._costs()
        self.best: Array | None = None
        self.cost = self.floor = inf

    def distances(self, rows: Array, features: Any = slice(None)) -> Array:
        """The distance of each row from `home`. The rows may hold only some `features`."""
        home = self.home[features]
        by_number = self.is_number[features] & ~np.isnan(rows)
        parts = np.where(by_number, abs(rows - home) * self.scales[features], _differs(rows, home))
        return parts.sum(axis=1)

    def distance(self, codes: Array) -> float:
        return float(self.distances(codes[None])[0])

    def _costs(self) -> Costs:
        slots = self.space.slots
        first = [slot.features[0] for slot in slots]
        is_number = self.is_number[first]
        members = [
            _differs(slot.members, self.home[list(slot.features)]).sum(axis=1) for slot in slots
        ]
        options = np.zeros(((PIECES + 1) * len(slots) + self.space.offsets[-1], 4))
        return Costs(
            np.where(is_number, self.home[first], 0),
            self.scales[first] * is_number,
            1.0 * ~is_number,
            np.concatenate(members).astype(float),
            self.space.point(self.home),
            options,
            np.zeros(len(slots) + 1, np.int64),
        )

    def run(self, choices: Sequence[frozenset[int]]) -> tuple[Array | None, bool]:
        """The nearest wanted input that keeps one of these sets of features, and whether that is
        proven."""
        roots = list(self._roots(choices))
        self.best, self.cost, proven = None, inf, True
        for root in roots:
            codes, empty = self.searcher.find(self.wanted, root, self.budget, confirm=False)
            proven = proven and empty
            if codes is not None:
                self._offer(codes, root)
                break
        else:
            return None, proven
        # Searches with a low limit are quick, and one that finds something spares the later ones.
        for cap in (
            (0, *(self.cost / 2**k for k in (5, 4, 3, 2, 1)), inf) if self.cost < inf else (inf,)
        ):
            tasks = (
                t
                for root in roots
                for t in self.searcher.tasks(
                    self.wanted, root, self.budget, partial(self._is_hopeless, cap)
                )
            )
            self.floor = inf
            for goal, box in tasks:
                self._improve(goal, box, cap)
                if self.budget.is_spent:
                    return self._finished(), False
            if self.cost / _SEARCHED <= cap:
                break
        return self._finished(), self.cost <= self.floor * _TOLERANCE

    def check_rows(self, choices: Sequence[frozenset[int]], best: Array | None) -> None:
        """Raise a ContradictionError if a wanted row of X is nearer than the proven nearest
        input."""
        given = self.prover.given
        nearer = np.flatnonzero(self.prover.given_rows(self.formula))
        limit = inf if best is None else self.distance(best) / _TOLERANCE
        for i in np.argsort(
            self.is_number, kind="stable"
        ):  # a category rules out most rows at once
            nearer = nearer[self.distances(given.codes[nearer, i : i + 1], [i]) < limit]
        nearer = nearer[self.distances(given.codes[nearer]) < limit]
        differs = _differs(given.codes[nearer], self.home)
        keeps = np.any([~differs[:, list(kept)].any(axis=1) for kept in choices], axis=0)
        given.among(nearer).require(~keeps, "the nearest counterfactual")

    def _roots(self, choices: Sequence[frozenset[int]]) -> Iterator[Array]:
        for kept in choices:
            box: Any = self.space.everything
            for i in kept:
                code = float(self.home[i])
                part = Part(code, code) if self.is_number[i] else Part(codes=(code,))
                box = self.space.within(box, i, part)
            yield box

    def _offer(self, codes: Array, box: Array) -> bool:
        """Keep an input of a box if it is nearer. It returns whether it is wanted at all."""
        codes = np.where(_differs(codes, self.home), self.space.representable(codes, box), codes)
        is_wanted = bool(self.wanted.met(codes[None], False)[0])
        if is_wanted and (cost := self.distance(codes)) < self.cost:
            self.best, self.cost = codes, cost
        return is_wanted

    def step(self, goal: Goal, box: Array, cap: float) -> Any:
        """The compiled search of a box, as a function of how many boxes it may take."""
        own = self.searcher
        stack = own.start(goal, box)
        own.state[COST], own.state[LIMIT] = self.cost, min(cap, self.cost / _SEARCHED)
        return partial(
            nearest, own.axes, own.net, goal, self.costs, own.work, box, stack, own.state
        )

    def _is_hopeless(self, cap: float, goal: Goal, box: Array, budget: Budget) -> bool:
        step = self.step(goal, box, cap)
        self.searcher.state[QUIET] = 1
        return not budget.is_spent and step(1) == EXHAUSTED

    def _improve(self, goal: Goal, box: Array, cap: float) -> None:
        """Search one box for inputs that are nearer than the best, and than `cap`."""
        state, slivers = self.searcher.state, 0
        for status in self.searcher.stops(self.step(goal, box, cap), self.budget):
            if status == EXHAUSTED:
                return
            is_wanted = self._offer(self.space.codes(self.searcher.work.corner), box)
            state[QUIET] += status == FOUND and not is_wanted
            state[COST], state[LIMIT] = min(state[COST], self.cost), min(cap, self.cost / _SEARCHED)
            if status == SLIVER:
                self.floor = min(self.floor, state[FLOOR])
                slivers += state[FLOOR] * _TOLERANCE < self.cost
            if slivers > _MOST_SLIVERS or not self.cost:
                break
        self.floor = 0 if state[DEPTH] else self.floor

    def _finished(self) -> Array | None:
        """The best input with no needless change or digit, as the model itself confirms it."""
        if (best := self.best) is None:
            return None
        limit = max(self.cost, min(self.cost / _SEARCHED, self.floor) * _TOLERANCE)

        budget = Budget(max(self.budget.end, Budget.of(_TIDYING).end))

        def accept(rows: Array) -> Array:
            if budget.is_spent:
                return np.zeros(len(rows), bool)
            return (self.distances(rows) <= limit) & self.wanted.met(rows, False)

        is_slight = abs(best - self.home) * self.scales < 0.01 * limit
        short, slight = best, np.flatnonzero(_differs(best, self.home) & self.is_number & is_slight)
        while len(slight) and not budget.is_spent:
            # Row k undoes the first k + 1 slight changes. The first that is needed stays.
            rows = np.tile(short, (len(slight), 1))
            rows[:, slight] = np.where(np.tri(len(slight)), self.home[slight], short[slight])
            undone = int(np.cumprod(accept(rows)).sum())
            short, slight = rows[undone - 1] if undone else short, slight[undone + 1 :]
        changed = np.flatnonzero(_differs(short, self.home)).tolist()
        rows = np.array([round_example(self.space, short, accept, changed), best])
        if not (confirmed := self.wanted.met(rows, True)).any():
            raise UndecidedError("the counterfactual is undecided: the model did not confirm ours")
        return rows[confirmed.argmax()]
