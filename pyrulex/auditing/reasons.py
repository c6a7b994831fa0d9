"""Proven reasons for the model's answer on one row, also known as abductive explanations.

The search starts from the box that holds only the row. It drops each feature that the proof does
not need, and then widens the conditions on the others.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.options import positive
from pyrulex.constraints import Constraint, all_of, any_of, var
from pyrulex.constraints.builders import code_bound, value_test
from pyrulex.data.numbers import cut_points, magnitude, next_decimal, short_between
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.prover.prover import Prover, Target
from pyrulex.prover.searching import Outcome
from pyrulex.prover.space import Slot
from pyrulex.results.reason import Reason

# The most boxes searched in one attempt to drop or to widen a condition. Counting boxes, not
# seconds, makes a reason the same on any machine.
_TO_DROP, _TO_WIDEN = 600, 120
_CUTS = 24  # quantiles of a feature between which thresholds are placed
_RARE = 0.02  # a discrete value is rare if a smaller share of the rows has it
_ENOUGH_ROWS = 50_000


def thinned(rows: Array) -> Array:
    """Return at most 50,000 evenly spaced `rows`, which are enough to estimate quantiles."""
    return rows[:: len(rows) // _ENOUGH_ROWS + 1]


def short_cuts(slot: Slot, column: Array) -> Array:
    """Choose a few dozen thresholds with few digits for a numeric feature.

    Args:
        slot: The feature.
        column: Its values in X.

    Returns:
        The thresholds in rising order, with both ends of the range. Some follow the quantiles of
        `column`, and the others are spread evenly over the range.
    """
    assert slot.range is not None
    present = thinned(column)
    present = present[~np.isnan(present)]
    by_rows: Any = np.quantile(present, np.linspace(0, 1, _CUTS)) if len(present) else []
    cuts = cut_points(np.r_[by_rows, np.linspace(*slot.range, _CUTS // 2)].clip(*slot.range))
    return np.unique(np.r_[slot.range, (np.round(cuts) if slot.whole else cuts)])


def slot_condition(
    schema: Schema, slot: Slot, members: Array, low: float, high: float
) -> Constraint:
    """Build the condition that limits one slot to the given values.

    Args:
        schema: The features.
        slot: The feature or one-hot group to limit.
        members: For each of its discrete values, 1 if it is allowed and 0 if not.
        low: The lowest allowed number. If it is above `high`, no number is allowed.
        high: The highest allowed number.

    Returns:
        A condition that is true for the allowed discrete values and the allowed numbers.
    """
    feature, *others = (schema.features[i] for i in slot.features)
    if others:
        names = np.array([feature.name, *(other.name for other in others)], object)
        on = members[: len(names)] > 0
        if members[len(names) :].any() or (len(members) == len(names) and 2 * on.sum() > len(on)):
            return all_of(~var(name) for name in names[~on])
        return any_of(names[on])
    if slot.range is None:
        return value_test(feature, np.flatnonzero(members))
    gap = var(feature.name).is_missing()
    if low > high or (low, high) == slot.range:
        return gap if low > high else ~gap
    ends = (">=", low, slot.range[0]), ("<=", high, slot.range[1])
    numbers = all_of(
        code_bound(feature, op, float(end) + 0.0) for op, end, limit in ends if end != limit
    )
    numbers = var(feature.name) == feature.value(low) if low == high else numbers
    return (numbers | gap if members.any() else numbers).resolve(schema)


class Explainer:
    """Finds proven reasons for rows, and keeps the statistics of X that all of them use.

    Args:
        prover: The model and its valid inputs.
    """

    def __init__(self, prover: Prover) -> None:
        self.prover, slots = prover, prover.space.slots
        self.cuts = {
            s: short_cuts(slot, prover.rows[:, slot.features[0]])
            for s, slot in enumerate(slots)
            if slot.range
        }
        self.counts = [_member_counts(slot, prover.rows) for slot in slots]
        self.valid_rows = prover.rows[prover.valid]

    def explain(self, codes: Array, budget: Budget, within: float | None) -> Reason:
        """Find a proven reason for the model's answer on one row.

        Args:
            codes: The encoded row, which must be a valid input.
            budget: The time limit. If it runs out, the reason is still proven, but may be narrow.
            within: For a regression, how far an answer may be from the row's. None stands for a
                quarter of the standard deviation of the answers on X.

        Returns:
            A rule that covers the row.
        """
        prover, schema = self.prover, self.prover.domain.schema
        same, label = self.same_answer(prover.decide(codes[None], True), within)
        try:
            growth = _GrowingBox(self, prover.wanted(~same, budget), codes, budget)
            conditions, minimal = growth.run()
        except LimitError:  # Out of time already. The row's own values are still a valid reason.
            conditions = [
                (var(f.name) == f.value(c)).resolve(schema)
                for f, c in zip(schema.features, codes, strict=True)
            ]
            minimal = False
        given = prover.given_rows(all_of(conditions) & ~same)
        prover.given.require(~given, "the reason")
        support = int(all_of(conditions).holds(Rows(schema, self.valid_rows)).sum())
        return Reason(
            tuple(conditions), label, schema, support, minimal=minimal, domain=prover.domain
        )

    def same_answer(self, decisions: Array, within: float | None) -> tuple[Constraint, Any]:
        """Build the formula that an input gets the same answer as the row being explained.

        `decisions` is the model's output on that row. For a regression, any answer up to about
        `within` away counts. Return the formula, and the label that the row's rule predicts.
        """
        prover, model = self.prover, self.prover.model
        if model.task == "classes":
            return prover.is_decision(decisions[0]), prover.label(decisions)
        if model.task == "independent":
            names = [
                n if on else f"not {n}" for n, on in zip(model.labels, decisions[0], strict=True)
            ]
            return prover.is_decision(decisions[0]), names[0] if len(names) == 1 else tuple(names)
        if within is None:
            is_asked = prover.can_prove or not len(prover.given.codes)  # a black box may be slow
            answers = model.decide(prover.rows[:2000]) if is_asked else prover.given.decisions
            spreads = np.ravel(answers.std(axis=0)).tolist()
            widths = [0.25 * spread or 1e-6 for spread in spreads]
        else:
            widths = [positive("within", within)] * len(prover.answers)
        near = all_of(
            (var(answer.name) >= short_between(value - width, value - 0.8 * width))
            & (var(answer.name) <= short_between(value + 0.8 * width, value + width))
            for answer, value, width in zip(
                prover.answers, decisions.ravel().tolist(), widths, strict=True
            )
        )
        return near, str(near)


def _member_counts(slot: Slot, rows: Array) -> Array:
    """Count how often each discrete value of a slot occurs in the first 20,000 rows."""
    own = rows[:20_000, slot.features]
    return np.array(
        [
            ((own == member) | (own != own) & (member != member)).all(axis=1).sum()
            for member in slot.members
        ]
    )


class _GrowingBox:
    """Grows a box around one row, while proving that the whole box keeps the row's answer.

    `wanted` describes the counterexamples: the valid inputs that get another answer.
    """

    def __init__(self, shared: Explainer, wanted: Target, codes: Array, budget: Budget) -> None:
        self.shared, self.wanted, self.codes, self.budget = shared, wanted, codes, budget
        slots = shared.prover.space.slots
        own = {s: float(codes[slots[s].features[0]]) for s in shared.cuts}
        self.ladders = {
            s: _candidate_bounds(slots[s], shared.cuts[s], x) for s, x in own.items() if x == x
        }
        marks = {
            slots[s].features[0]: [own[s], *down, *up] for s, (down, up) in self.ladders.items()
        }
        self.searcher = shared.prover.searcher(wanted, marks)
        self.space = self.searcher.space
        self.box = self.space.box_of(self.space.point(codes))
        self.ends = [[own[s]] * 2 if s in self.ladders else [inf, -inf] for s in range(len(slots))]
        self.kept = self._by_influence()
        # By slot, a counterexample that shows that its condition cannot be dropped.
        self.witnesses: dict[int, Array] = {}

    def run(self) -> tuple[list[Constraint], bool]:
        """Generalise the rule for one row, by dropping and widening conditions as proofs allow.

        Return the conditions that are left, and whether they are proven minimal.
        """
        for s in list(self.kept):
            self._drop(s, _TO_DROP)
        # Widen each interval a little first, then intervals and common values, and rare values
        # last.
        ends = [
            self._widen_end(s, side)
            for s in self.kept[::-1]
            if s in self.ladders
            for side in (0, 1)
        ]
        for move in ends * 2:
            next(move, None)
        for is_rare in (False, True):
            moves = deque([*ends, *(self._widen_members(s, is_rare) for s in self.kept[::-1])])
            while moves and not self.budget.is_spent:  # round robin, so that all get to widen
                if next(moves[0], False):
                    moves.rotate(-1)
                else:
                    moves.popleft()
        # Retry the undecided drops. In the wider box, most of them soon meet a counterexample.
        nodes = _TO_DROP
        while (
            open_ := [s for s in self.kept if s not in self.witnesses]
        ) and not self.budget.is_spent:
            if not sum([self._drop(s, nodes) for s in open_]):
                break
            nodes *= 4
        found = [self.witnesses[s] for s in self.kept if s in self.witnesses]
        minimal = len(found) == len(self.kept) and (
            not found or self.wanted.met(np.array(found), True).all()
        )
        space = self.space
        in_order = sorted(self.kept, key=lambda s: space.slots[s].features)
        conditions = [
            slot_condition(space.schema, space.slots[s], space.members(self.box, s), *self.ends[s])
            for s in in_order
        ]
        return conditions, bool(minimal)

    def _by_influence(self) -> list[int]:
        """Order the slots (features or one-hot groups) from least to most influential on the row.

        A slot's influence is how close the row gets to another answer when only that slot changes.
        The rule's conditions are dropped in this order.
        """
        prover, rows, owners = self.shared.prover, [], []
        for s, slot in enumerate(self.space.slots):
            values = slot.members
            if slot.range is not None:
                values = np.r_[values, np.linspace(*slot.range, 5)[:, None]]
            rows.append(np.tile(self.codes, (len(values), 1)))
            rows[-1][:, slot.features] = values
            owners += [s] * len(values)
        network = prover.scores.network
        signals = network.signals(prover.model.inputs(np.concatenate(rows)))
        units, assembly = signals[:, len(network.inputs) :], self.wanted.assembly
        places = np.r_[tuple(assembly.units[block] for block in prover.layout.layers.blocks)]
        misses = []
        for goal, _ in self.wanted.cases:
            own = goal.weights[:, places].any(axis=1)  # not the conditions on the inputs alone
            sums = units @ goal.weights[own][:, places].T + goal.bias[own]
            misses.append(sums.max(axis=1, initial=-inf))
        least = np.full(len(self.space.slots), inf)
        np.minimum.at(least, owners, np.min([*misses, np.full(len(units), inf)], axis=0))
        return np.argsort(-least, kind="stable").tolist()

    def _is_proven(self, box: Array) -> bool:
        """Return whether a short search proves that all valid inputs in `box` keep the answer.

        The answer is the model's prediction for the row that is being explained.
        """
        budget = self.budget.at_most(_TO_WIDEN)
        return self.searcher.find(self.wanted, box, budget, confirm=False).proven

    def _drop(self, s: int, nodes: int) -> bool:
        """Drop the rule's condition on slot `s` (a feature or one-hot group), if proven safe.

        The proof may visit `nodes` branch and bound nodes. Return True if it ended undecided, so
        that a longer one might still succeed.
        """
        trial, budget = self.box.copy(), self.budget.at_most(nodes)
        self.space.copy_slot(trial, s, self.space.everything)
        outcome = Outcome(proven=True)
        if not np.array_equal(trial, self.box):
            outcome = self.searcher.find(self.wanted, trial, budget, confirm=False)
        if outcome.proven:
            self.box = trial
            self.kept.remove(s)
        elif outcome.codes is not None:
            self.witnesses[s] = outcome.codes
        return not outcome.proven and outcome.codes is None and budget.is_spent

    def _widen_members(self, s: int, is_rare: bool) -> Iterator[bool]:
        """Generalise the rule that explains a row, by allowing more values of one discrete feature.

        `s` is the index of the feature or one-hot group. A value is added if the answer is proven
        to stay the same. It tries the values that are rare in X if `is_rare`, and else the common
        ones. It yields after each attempt, so that several features can take turns.
        """
        counts, members = self.shared.counts[s], self.space.members(self.box, s)
        for k in np.argsort(-counts, kind="stable").tolist():
            if not members[k] and (counts[k] < _RARE * counts.sum()) == is_rare:
                trial = self.box.copy()
                self.space.set_axis(trial, s, inf, -inf)
                self.space.members(trial, s)[:] = np.arange(len(counts)) == k
                members[k] = self._is_proven(trial)
                yield True

    def _widen_end(self, s: int, side: int) -> Iterator[bool]:
        """Widen the rule's interval on the numeric feature `s` at one end, as far as proofs allow.

        `side` is 0 for the lower end and 1 for the upper. The step through the candidate bounds
        doubles until a proof fails, and is halved from then on. Yield after each attempt.
        """
        ladder, ends = self.ladders[s][side], self.ends[s]
        reached, growing = 0, True
        step = 1 + sum(number not in self.shared.cuts[s] for number in ladder[:3])
        while step and reached < len(ladder):
            step = min(step, len(ladder) - reached)
            trial, target = self.box.copy(), ladder[reached + step - 1]
            self.space.members(trial, s)[:] = 0
            self.space.set_axis(trial, s, *sorted([ends[side], target]))
            if proven := self._is_proven(trial):
                reached, ends[side] = reached + step, target
                self.space.set_axis(self.box, s, *ends)
            growing = growing and proven
            step = 2 * step if growing else step // 2
            yield True


def _candidate_bounds(slot: Slot, cuts: Array, number: float) -> tuple[list[float], list[float]]:
    """List the candidate lower and upper bounds of an interval around `number`, nearest first.

    The candidates are the `cuts`, preceded on each side by up to three roundings of `number`.
    """
    ladders = []
    for sign in (-1, 1):
        beyond = (sign * np.sort(sign * cuts[sign * cuts > sign * number])).tolist()
        near = []
        if beyond:
            places = -magnitude(beyond[0] - number)
            end = min(places + 3, 1) if slot.whole else places + 3
            near = [next_decimal(number, own, sign) for own in range(places, end)]
        nearer = {short for short in near if sign * number < sign * short < sign * beyond[0]}
        ladders.append(sorted(nearer, key=lambda short: sign * short) + beyond)
    return ladders[0], ladders[1]
