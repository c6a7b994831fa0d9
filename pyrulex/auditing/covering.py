"""Search for a few proven rules that together cover many rows.

A local search grows a candidate rule as far as an adversarial attack finds no counterexample in it.
The prover then checks the candidate, which is added or replaces a worse rule. Only proven rules are
ever kept, so the search can stop at any moment.
"""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyrulex._util.compiled import needs_compiling
from pyrulex._util.deadline import Budget
from pyrulex._util.progress import Progress
from pyrulex.auditing.grid import Grid
from pyrulex.auditing.rule_boxes import BoxProver, attack_goal, grow, new_attack, random_points
from pyrulex.constraints import Constraint
from pyrulex.data.identifiers import COMMON
from pyrulex.data.values import Array
from pyrulex.methods.surrogate.neighbourhood import Neighbourhood
from pyrulex.prover.kernel.growing import CONDITION, WeightedRows, improve
from pyrulex.prover.prover import Prover

_ROWS = 12_000  # rows that steer the search; a smaller table is extended with synthetic rows
_STEPS = 80  # moves in one local search
_PATIENCE = 25  # stop after so many local searches per rule have brought no gain
_REPAIRS = 6  # attempts to prove a candidate, which is narrowed after each failure
_PROOF_BOXES = 200_000  # the most boxes searched in one proof
# Rare values make a proof long and gain few rows. While proofs run out of time, rules leave out the
# values that hold less than a share of the rows, which rises from the first of these to the second.
_LEAST_RARITY, _MOST_RARITY = 0.01, 0.04
_LEAST_GAIN = 1e-4  # a candidate must gain more than this share of the rows to be worth a proof


class RuleLimits(NamedTuple):
    """The most rules, the most conditions in one, and the slots that no condition may name."""

    max_rules: int
    max_length: int
    unnamed: Collection[int] = ()


def proven_rules(
    prover: Prover,
    rows: Array,
    limits: RuleLimits,
    budget: Budget,
    rng: np.random.Generator,
    report: Progress | None,
) -> list[tuple[tuple[Constraint, ...], Any]]:
    """Find proven rules that cover as many of the rows as possible.

    Args:
        prover: The model and its valid inputs.
        rows: The encoded rows to cover, all valid.
        limits: The limits on the rules.
        budget: The time limit.
        rng: The source of randomness for the search.
        report: A function that is told how many rows are covered so far, or None.

    Returns:
        The rules as (conditions, label). Each adds the most rows to those before it.
    """
    if not len(rows):
        return []
    cover = _Cover(prover, rows, budget, rng, limits)
    end = budget.end if budget.end == inf else budget.end - 0.04 * (budget.seconds or 0)
    cover.search(limits.max_rules, Budget(end), report)
    return [
        (cover.grid.conditions(cover.shortened(rule, budget)), rule.answer.label)
        for rule in cover.ranked()
    ]


def prepare_rules(prover: Prover, rows: Array) -> None:
    """Compile the Numba code of the rule search, so that compiling does not use up a time limit.

    It does so by running the search once for `prover`, on the first of the valid, encoded `rows`.
    """
    if needs_compiling(improve):
        cover = _Cover(prover, rows[:1], Budget.of(None), np.random.default_rng(0))
        cover._propose(True, None, Budget(0))


class _Answer:
    """One answer of the model, with the goals for attacking and proving rules that predict it."""

    def __init__(self, prover: Prover, grid: Grid, decision: Array, own: Array, budget: Budget):
        self.label, self.rows = prover.label(decision[None]), own
        wanted = prover.wanted(~prover.is_decision(decision), budget)
        self.goal = attack_goal(prover, wanted)
        self.prove = BoxProver(grid, wanted, prover.searcher(wanted, grid.marks)).prove


@dataclass(eq=False)
class _Rule:
    """A candidate or proven rule, as a box on the grid.

    Attributes:
        answer: What the rule predicts.
        box: The options that it allows.
        points: The inputs from which the attack on it starts.
        spare: The margin from another answer that the box must keep under attack. A larger margin
            makes the rule narrower, and its proof easier.
        covered: For each row, whether the rule covers it.
    """

    answer: _Answer
    box: Array
    points: Array
    spare: float
    covered: Array


class _Change(NamedTuple):
    """A proposal to replace the rule `old` by `new`, or to add `new` if `old` is None."""

    old: _Rule | None
    new: _Rule


class _Cover:
    """The state of the search: the proven rules so far, and the weighted rows to cover.

    A small table is extended with synthetic rows near its own. `is_given` marks the real ones.
    """

    def __init__(
        self,
        prover: Prover,
        rows: Array,
        budget: Budget,
        rng: np.random.Generator,
        limits: RuleLimits | None = None,
    ) -> None:
        self.prover, self.rng, self.rules = prover, rng, list[_Rule]()
        self.grid = grid = Grid(prover.space, rows)
        rows, domain = rows[rng.permutation(len(rows))[: 2 * _ROWS]], prover.domain
        near = Neighbourhood(domain.schema, rows, domain.constraint & domain.groups, rng)
        new = near.sample(max(0, min(_ROWS - len(rows), 40 * len(rows))))
        new = new[domain.holds(new)]
        # Together, the synthetic rows weigh at most four times as much as the real ones.
        each = min(1, 4 * len(rows) / max(len(new), 1))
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
        self.counts = np.zeros(len(rows), int)  # how many rules cover each row
        self.attack = new_attack(grid, prover.layout.net)
        if limits:
            self.attack.nameable[list(limits.unnamed)] = False
            self.attack = self.attack._replace(max_length=limits.max_length)
        self.has_room, self.rarity = True, 0.0
        self.spare = 0.01  # a new rule's margin, which adapts to what earlier proofs needed

    def search(self, max_rules: int, budget: Budget, report: Progress | None) -> None:
        """Propose and prove rules until all rows are covered, progress stops, or time runs out.

        When proofs are slow, several candidates are proposed for each proof, and the best is tried.
        """
        lacking, idle, proving = self.answers[:max_rules][::-1] * 3, 0, 0.0
        self.has_room = max_rules >= len(self.answers)  # if so, each answer keeps a rule
        patience = 0.5 * (budget.seconds or inf) / max(max_rules, 4)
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
            if changes and self._gain(changes[-1]) > _LEAST_GAIN:
                start = time.monotonic()
                idle = 0 if self._prove_and_apply(changes[-1], budget, patience) else idle
                proving = 0.7 * proving + 0.3 * (time.monotonic() - start)
            if not self.weights[self.counts == 0].any():
                break
            if report:
                report("rows covered", int((self.counts[self.is_given] > 0).sum()))

    def _propose(self, adds: bool, answer: _Answer | None, budget: Budget) -> _Change | None:
        """Propose a change to the rule set: a new rule if `adds`, and else a replacement for one.

        The proposed rule is found by local search within `budget`, and is not yet proven. If it is
        grown from scratch, it predicts `answer`, if that is given. Returns None if no candidate is
        found.
        """
        old, anchor = None if adds else self.rules[self.rng.integers(len(self.rules))], None
        if old and self.rng.random() < 0.6:
            new = replace(old, box=old.box.copy(), spare=old.spare * 0.7)
        else:
            old = old and (self._least_useful() or old)
            answer = old.answer if old and self._is_only_rule_for_answer(old) else answer
            seeds = self._uncovered_weights(old) * (answer.rows if answer else self.is_answered)
            if not seeds.any():
                return None
            row, first = self.rng.choice(len(seeds), p=seeds / seeds.sum()), self.grid.options.first
            answer = next(answer for answer in self.answers if answer.rows[row])
            points = random_points(self.grid, self.rng)
            new = _Rule(answer, np.ones(first[-1], np.uint8), points, self.spare, seeds > 0)
            anchor = self.cells[row] if self.rng.random() < 0.6 else None
        weights = self._uncovered_weights(old)
        if old and self.rng.random() < 0.5:
            # Give covered rows some weight too, so that the rule may grow into its neighbours.
            weights = np.maximum(weights, self.weights * 0.3 * self.rng.random() ** 2)
        grown = self._grow(new, weights, _STEPS, budget, anchor)
        return _Change(old, new) if grown else None

    def _prove_and_apply(self, change: _Change, budget: Budget, patience: float) -> bool:
        """Try to prove the proposed rule, and apply the change if that succeeds.

        After a failed proof the rule is narrowed and tried again. Each proof may take `patience`
        seconds. Return whether the change was applied.
        """
        old, new = change
        for _ in range(_REPAIRS):
            turn = Budget(min(budget.end, time.monotonic() + patience), _PROOF_BOXES)
            known = old.box if old and old.answer is new.answer else None
            outcome = new.answer.prove(new.box, known, turn)
            if outcome.proven and turn.left > 0.9 * patience:
                self.rarity *= 0.9 * (self.rarity > _LEAST_RARITY / 4)
            if outcome.proven:
                self.spare = (self.spare * new.spare) ** 0.5 * 0.85
                self._replace(old, new)
                return True
            if outcome.codes is None:
                new.spare = max(3 * new.spare, 0.3)
                if turn.left <= 0:
                    self.spare = max(self.spare, new.spare / 3)
                    self.rarity = min(max(2 * self.rarity, _LEAST_RARITY), _MOST_RARITY)
            else:
                cells, new.spare = self.grid.cells(outcome.codes[None]), 1.5 * new.spare
                new.points[:4] = (cells + self.rng.integers(2, size=new.points[:4].shape)) // 2
            if budget.is_spent or not self._grow(
                new, self._uncovered_weights(old), _STEPS // 2, budget
            ):
                break
            if self._gain(change) <= _LEAST_GAIN:
                break
        return False

    def _uncovered_weights(self, without: _Rule | None) -> Array:
        """Return each data row's weight, set to 0 if one of the current rules covers the row.

        The rule `without`, if given, is ignored, as if it had been removed from the rule set.
        """
        return self.weights * (self.counts == (without.covered if without else 0))

    def _gain(self, change: _Change) -> float:
        """Score how much adding or replacing a rule, as `change` proposes, improves the rule set.

        It is the new rule's score minus the old one's. A rule scores the weight of the rows that it
        alone covers, with a small discount for each condition.
        """
        weights = self._uncovered_weights(change.old)
        old, new = (
            weights @ rule.covered * (1 - CONDITION) ** len(self.grid.restricted(rule.box))
            if rule
            else 0
            for rule in change
        )
        return new - old

    def _least_useful(self) -> _Rule | None:
        """Pick a rule to replace: one that is the only cover of few rows, with some randomness.

        Return None if every rule must stay, as the only one that predicts its answer.
        """
        alone = self.weights * (self.counts == 1)
        spare = [rule for rule in self.rules if not self._is_only_rule_for_answer(rule)]
        return min(
            spare, key=lambda rule: alone @ rule.covered * self.rng.uniform(1, 2), default=None
        )

    def _is_only_rule_for_answer(self, rule: _Rule) -> bool:
        """Tell whether `rule` must stay because no other rule predicts the same answer.

        This applies only if the limit on the number of rules has room for every answer.
        """
        return self.has_room and sum(other.answer is rule.answer for other in self.rules) == 1

    def _grow(
        self, rule: _Rule, weights: Array, steps: int, budget: Budget, anchor: Array | None = None
    ) -> bool:
        """Change a candidate rule's conditions in place by local search, to cover more rows.

        It maximises the covered `weights`, one for each row, for about `steps` moves within
        `budget`, while an adversarial attack looks for counterexamples. `anchor`, if given, locates
        a row that must stay covered until the attack first finds none. Returns whether the rule
        covers any row of X.
        """
        own = rule.answer.rows & (weights > 0)
        allowed = np.ones_like(rule.box)
        if self.rarity and self.attack.max_length == len(self.grid.numbers):
            allowed = self.grid.common(self.cells[own], weights[own], self.rarity)
            allowed |= ~self.attack.nameable.repeat(np.diff(self.grid.options.first))
            kept = rule.box & allowed
            has_option = np.maximum.reduceat(kept, self.grid.options.first[:-1])
            rule.box = np.where(has_option.repeat(np.diff(self.grid.options.first)), kept, allowed)
        attack = self.attack._replace(points=rule.points, allowed=allowed)
        rows = WeightedRows(self.cells[own], weights[own], np.zeros(2 * len(allowed)), 0.0)
        turn, seed = (
            budget.at_most(steps + 20 * len(self.grid.numbers)),
            int(self.rng.integers(2**31)),
        )
        net, goal = self.prover.layout.net, rule.answer.goal
        best = grow(
            self.grid, net, goal, attack, rows, rule.box, rule.spare, steps, turn, seed, anchor
        )
        rule.box, rule.covered = best, self.grid.covers(best, self.cells)
        return bool(rule.covered[self.is_given].any())

    def _replace(self, old: _Rule | None, new: _Rule) -> None:
        """Add the rule `new`, remove `old` if given, and update how many rules cover each row."""
        if old:
            self.rules.remove(old)
            self.counts -= old.covered
        self.rules.append(new)
        self.counts += new.covered

    def ranked(self) -> list[_Rule]:
        """Order the rules greedily by how many real rows each adds, and omit those adding none."""
        left, ranked, is_open = list(self.rules), [], self.is_given.copy()
        while left:
            rule = max(left, key=lambda rule: (rule.covered & is_open).sum())
            left.remove(rule)
            ranked += [rule] * bool((rule.covered & is_open).any())
            is_open &= ~rule.covered
        return ranked

    def shortened(self, rule: _Rule, budget: Budget) -> Array:
        """Return a rule's box without the conditions that quick proofs show to be needless.

        They arise because the search that grew the rule keeps a safety margin, and ignores the
        constraint on valid inputs.
        """
        box = rule.box
        for s in self.grid.restricted(box):
            wider = self.grid.without(box, s)
            box = wider if rule.answer.prove(wider, box, budget.at_most(300)).proven else box
        return self._with_rare_members(rule, box, budget)

    def _with_rare_members(self, rule: _Rule, box: Array, budget: Budget) -> Array:
        """Widen a rule to include the rare categories that it excludes, where that can be proven.

        A printed rule names the categories that it excludes, and a rare one may identify a person.
        `box` has the rule's allowed values, and the widened box is returned. A condition that
        allows only a few categories names those instead, so it is left as it is.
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
                    if rule.answer.prove(wider, box, budget.at_most(300)).proven:
                        box = wider
        return box
