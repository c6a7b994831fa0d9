"""A few proven rules that cover many rows: grow each against an attack, prove it, and then keep
replacing one by a better one. The rules at any moment are all proven."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyrulex._util.compiled import needs_compiling
from pyrulex._util.deadline import Budget
from pyrulex._util.progress import Progress
from pyrulex.auditing.grid import Grid
from pyrulex.constraints import Constraint
from pyrulex.data.identifiers import COMMON
from pyrulex.data.values import Array
from pyrulex.methods.surrogate.neighbourhood import Neighbourhood
from pyrulex.prover.kernel.growing import CONDITION, Attack, improve, option_terms
from pyrulex.prover.prover import Prover
from pyrulex.prover.searching import Outcome

_ROWS = 12_000  # that steer the search; a smaller table is filled up with rows near its own
_POINTS, _RESTARTS = 48, 12  # that an attack remembers, and adds before it believes in a box
_STEPS = 80  # of one local search
_SLICE = 1e8  # about the multiplications of its moves between looks at the clock
_PATIENCE = 25  # searches for each rule, without a gain, after which the rules stay as they are
_REPAIRS = 6  # of a rule whose proof fails
_PROOF = 200_000  # the most boxes for one proof
_GAIN = 1e-4  # the share of all rows that is worth a proof


def proven_rules(
    prover: Prover,
    rows: Array,
    max_rules: int,
    budget: Budget,
    rng: np.random.Generator,
    report: Progress | None,
) -> list[tuple[tuple[Constraint, ...], Any]]:
    """Rules as (conditions, label) for valid rows of codes; each adds most to those before it."""
    cover = _Cover(prover, rows, budget, rng)
    end = budget.end if budget.end == inf else budget.end - 0.04 * (budget.seconds or 0)
    cover.search(max_rules, Budget(end), report)
    return [
        (cover.grid.conditions(cover.shortened(rule, budget)), rule.answer.label)
        for rule in cover.ranked()
    ]


def prepare_rules(prover: Prover, rows: Array) -> None:
    """Compile the local search, or load it, so that doing so takes none of the rules' time."""
    if needs_compiling(improve):
        cover = _Cover(prover, rows[:1], Budget.of(None), np.random.default_rng(0))
        cover._propose(True, None, Budget(0))


class _Answer:
    """One answer of the model, with what the attack and the proof of its rules need."""

    def __init__(self, prover: Prover, grid: Grid, decision: Array, own: Array, budget: Budget):
        self.label, self.rows = prover.label(decision[None]), own
        self.wanted = prover.wanted(~prover.is_decision(decision), budget)
        self.searcher = prover.searcher(self.wanted, grid.marks)
        others = sorted(set(range(len(prover.model.labels))) - {int(decision)})
        atoms = [prover.scores.beats(k, int(decision)) for k in others]
        goal = prover.layout.goal(atoms or [(np.zeros(len(prover.scores.network.outputs)), 1.0)])
        self.goal = goal._replace(weights=-goal.weights, bias=-goal.bias)  # any one is too many


@dataclass(eq=False)
class _Rule:
    """`points` are the attack's, and `spare` is the margin that let the proof succeed."""

    answer: _Answer
    box: Array
    points: Array
    spare: float
    covered: Array


class _Change(NamedTuple):
    old: _Rule | None
    new: _Rule


class _Cover:
    def __init__(
        self, prover: Prover, rows: Array, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.prover, self.rng, self.rules = prover, rng, list[_Rule]()
        self.grid = grid = Grid(prover.space, rows)
        rows, domain = rows[rng.permutation(len(rows))[: 2 * _ROWS]], prover.domain
        near = Neighbourhood(domain.schema, rows, domain.constraint & domain.groups, rng)
        new = near.sample(max(0, min(_ROWS - len(rows), 40 * len(rows))))
        new = new[domain.holds(new)]
        each = min(1, 4 * len(rows) / max(len(new), 1))  # in all, at most 4 times the given ones
        self.weights = np.r_[np.ones(len(rows)), np.full(len(new), each)]
        self.weights /= self.weights.sum()
        self.is_given = np.arange(len(self.weights)) < len(rows)
        rows = np.concatenate([rows, new])
        self.cells = grid.cells(rows)
        decisions, which = np.unique(prover.decide(rows, False), return_inverse=True)
        common = np.argsort(-np.bincount(which, self.is_given), kind="stable")[:64]
        self.answers = [
            _Answer(prover, grid, decisions[k], which == k, budget)
            for k in common
            if self.is_given[which == k].any()
        ]
        self.is_answered = sum(answer.rows for answer in self.answers)
        self.counts = np.zeros(len(rows), int)  # of the rules that cover each row
        net, options, slots = prover.layout.net, len(grid.options.place), len(grid.numbers)
        self.attack = Attack(
            points=np.zeros((0, slots), np.int64),
            margins=np.zeros(options),
            terms=np.zeros((options, net.inputs.shape[1])),
            starts=np.zeros((_POINTS + _RESTARTS, slots), np.int64),
            start_margins=np.zeros(_POINTS + _RESTARTS),
            vectors=np.zeros((3, len(net.bias))),
        )
        option_terms(grid.space.axes, grid.options, net, self.attack.terms)
        self.has_room = True
        self.spare = 0.01  # of a new rule; it follows what the proofs have needed

    def search(self, max_rules: int, budget: Budget, report: Progress | None) -> None:
        """Searches take turns with proofs. Where proofs are slow, the best of several searches gets
        one."""
        lacking, idle, proving = self.answers[:max_rules][::-1] * 3, 0, 0.0
        self.has_room = max_rules >= len(self.answers)  # then each answer keeps a rule
        patience = 0.8 * (budget.seconds or inf) / max(max_rules, 4)
        while not budget.is_spent and idle < _PATIENCE * (min(max_rules, len(self.rules) + 3) + 1):
            lacking = [a for a in lacking if all(rule.answer is not a for rule in self.rules)]
            answer = lacking.pop() if lacking and len(self.rules) < max_rules else None
            tries: list[_Change | None] = []
            turn = Budget(min(budget.end, time.monotonic() + proving / 2))
            while not (tries and turn.is_spent):
                adds = len(self.rules) < max_rules and (answer or self.rng.random() < 0.7)
                tries.append(self._propose(bool(adds or not self.rules), answer, budget))
            idle += len(tries)
            changes = sorted(filter(None, tries), key=self._gain)
            if changes and self._gain(changes[-1]) > _GAIN:
                start = time.monotonic()
                idle = 0 if self._settle(changes[-1], budget, patience) else idle
                proving = 0.7 * proving + 0.3 * (time.monotonic() - start)
            if not self.weights[self.counts == 0].any():
                break
            if report:
                report("rows covered", int((self.counts[self.is_given] > 0).sum()))

    def _propose(self, adds: bool, answer: _Answer | None, budget: Budget) -> _Change | None:
        """A rule to add, or one to take the place of another; not yet proven."""
        old, anchor = None if adds else self.rules[self.rng.integers(len(self.rules))], None
        if old and self.rng.random() < 0.6:
            new = replace(old, box=old.box.copy(), spare=old.spare * 0.7)
        else:
            old = old and (self._least() or old)
            answer = old.answer if old and self._is_last(old) else answer
            seeds = self._open(old) * (answer.rows if answer else self.is_answered)
            if not seeds.any():
                return None
            row, first = self.rng.choice(len(seeds), p=seeds / seeds.sum()), self.grid.options.first
            answer = next(answer for answer in self.answers if answer.rows[row])
            points = self.rng.integers(first[:-1], first[1:], (_POINTS, len(first) - 1))
            new = _Rule(answer, np.ones(first[-1], np.uint8), points, self.spare, seeds > 0)
            anchor = self.cells[row] if self.rng.random() < 0.6 else None
        weights = self._open(old)
        if old and self.rng.random() < 0.5:  # to reach over into its neighbours, which may yield
            weights = np.maximum(weights, self.weights * 0.3 * self.rng.random() ** 2)
        grown = self._grow(new, weights, _STEPS, budget, anchor)
        return _Change(old, new) if grown else None

    def _settle(self, change: _Change, budget: Budget, patience: float) -> bool:
        """Make a change if its rule can be proven, after some repairs. It returns whether it
        did."""
        old, new = change
        for _ in range(_REPAIRS):
            turn = Budget(min(budget.end, time.monotonic() + patience), _PROOF)
            known = old.box if old and old.answer is new.answer else None
            outcome = self._prove(new, new.box, known, turn)
            if outcome.proven:
                self.spare = (self.spare * new.spare) ** 0.5 * 0.85
                self._replace(old, new)
                return True
            if outcome.codes is None:
                new.spare = max(3 * new.spare, 0.3)
            else:
                cells, new.spare = self.grid.cells(outcome.codes[None]), 1.5 * new.spare
                new.points[:4] = (cells + self.rng.integers(2, size=new.points[:4].shape)) // 2
            if budget.is_spent or not self._grow(new, self._open(old), _STEPS // 2, budget):
                break
            if self._gain(change) <= _GAIN:
                break
        return False

    def _open(self, without: _Rule | None) -> Array:
        """The weight of each row that no rule covers but this one."""
        return self.weights * (self.counts == (without.covered if without else 0))

    def _gain(self, change: _Change) -> float:
        weights = self._open(change.old)
        old, new = (
            weights @ rule.covered * (1 - CONDITION) ** len(self.grid.restricted(rule.box))
            if rule
            else 0
            for rule in change
        )
        return new - old

    def _least(self) -> _Rule | None:
        alone = self.weights * (self.counts == 1)
        spare = [rule for rule in self.rules if not self._is_last(rule)]
        return min(
            spare, key=lambda rule: alone @ rule.covered * self.rng.uniform(1, 2), default=None
        )

    def _is_last(self, rule: _Rule) -> bool:
        return self.has_room and sum(other.answer is rule.answer for other in self.rules) == 1

    def _grow(
        self, rule: _Rule, weights: Array, steps: int, budget: Budget, anchor: Array | None = None
    ) -> bool:
        """Make the rule the best that a local search from it finds. It returns whether that covers
        a given row."""
        own = rule.answer.rows & (weights > 0)
        best, net = np.zeros_like(rule.box), self.prover.layout.net
        advance = partial(
            improve,
            self.grid.options,
            net,
            rule.answer.goal,
            self.attack._replace(points=rule.points),
            self.cells[own],
            weights[own],
            rule.box,
            best,
            self.cells[0, :0] if anchor is None else anchor,
            float(rule.spare),
            np.array([0.0, steps, -1]),
        )
        left, seed = steps + 20 * len(self.grid.numbers), int(self.rng.integers(2**31))
        cost = self.cells.size + 4 * len(best) * (len(net.bias) + net.weights.size)
        moves = max(1, int(_SLICE / cost))
        while left > 0 and advance(min(moves, left), seed) and not budget.is_spent:
            left, seed = left - moves, -1
        rule.box, rule.covered = best, self.grid.covers(best, self.cells)
        return bool(rule.covered[self.is_given].any())

    def _prove(self, rule: _Rule, box: Array, known: Array | None, budget: Budget) -> Outcome:
        """Whether a box has just the rule's answer, given that a `known` one does."""
        searcher = rule.answer.searcher
        for part in [box] if known is None else self.grid.beyond(box, known):
            own = self.grid.for_proof(part, searcher.space)
            if not (outcome := searcher.find(rule.answer.wanted, own, budget, False)).proven:
                return outcome
        return Outcome(proven=True)

    def _replace(self, old: _Rule | None, new: _Rule) -> None:
        if old:
            self.rules.remove(old)
            self.counts -= old.covered
        self.rules.append(new)
        self.counts += new.covered

    def ranked(self) -> list[_Rule]:
        """The rules that add a given row, each adding most to those before it."""
        left, ranked, is_open = list(self.rules), [], self.is_given.copy()
        while left:
            rule = max(left, key=lambda rule: (rule.covered & is_open).sum())
            left.remove(rule)
            ranked += [rule] * bool((rule.covered & is_open).any())
            is_open &= ~rule.covered
        return ranked

    def shortened(self, rule: _Rule, budget: Budget) -> Array:
        """The rule's box without the conditions that a proof can do without. The attack keeps a
        margin to spare, and knows nothing of the constraint."""
        box = rule.box
        for s in self.grid.restricted(box):
            wider = self.grid.without(box, s)
            box = wider if self._prove(rule, wider, box, budget.at_most(300)).proven else box
        return self._with_rare_members(rule, box, budget)

    def _with_rare_members(self, rule: _Rule, box: Array, budget: Budget) -> Array:
        """The box with each rare member added back that a proof allows.

        A rule names the members that it excludes, and a rare one may identify a row. A condition
        that keeps only a few members names those instead, so it is left as it is.
        """
        options = self.grid.options
        for s in self.grid.restricted(box):
            members = np.arange(options.members[s], options.first[s + 1])
            excluded = members[box[members] == 0]
            if 2 * len(excluded) > len(members):
                continue
            cells = self.cells[self.is_given, s]
            for member in excluded:
                if budget.is_spent:
                    return box
                if np.count_nonzero(cells == 2 * member) < COMMON:
                    wider = box.copy()
                    wider[member] = 1
                    if self._prove(rule, wider, box, budget.at_most(300)).proven:
                        box = wider
        return box
