"""The claim that two models give the same answer: the rows that change, or a proof of none."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.lazy import Lazy
from pyrulex.auditing.near_examples import near_rows
from pyrulex.constraints import TRUE, Constraint, var
from pyrulex.constraints.formula import OnFeature
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.models.given import GivenAnswers
from pyrulex.models.joint import Joint
from pyrulex.prover.black_box import NO_PROOF, BlackBox
from pyrulex.prover.layers import Assembly, Condition, weighted
from pyrulex.prover.prover import Prover, Target
from pyrulex.prover.same_weights import have_same_layers, is_same_condition
from pyrulex.prover.sampling import Sought, confirmed
from pyrulex.prover.searching import Outcome
from pyrulex.prover.sums import InputSums, implicants
from pyrulex.results.answers import ComparisonVerdict
from pyrulex.results.effects import Outcomes
from pyrulex.results.examples import EXAMPLE_SECONDS, Example
from pyrulex.results.row_search import Checked, RowSearch

# Two regressions agree if they differ by less than this share of their largest answer on X. It is
# some hundred roundings of a float32, and far below any change that training makes.
_NOISE = 1e-5
_KINDS = {"classes": "classes", "independent": "outputs that are on or off", "value": "numbers"}


class TwoModels(RowSearch):
    """Compares the answers of two models, on the rows of X and on all valid inputs.

    Args:
        provers: the audited model and the other one, each read on X.
        X: the raw rows.
        where: the condition that the inputs to compare meet.
        within: by how much two regressions may differ, or None for rounding alone.
        favourable: the label that people want, if the user has named it.
    """

    def __init__(
        self,
        provers: Sequence[Prover],
        X: Any,
        where: Constraint,
        within: float | None,
        favourable: Any,
    ) -> None:
        self.provers, self.where, first = provers, where, provers[0]
        self.labels, self.positions = _matched(*provers)
        self.joint = joint = Joint(
            [p.model for p in provers], [p.domain.schema for p in provers], X
        )
        valid = (_with_gaps(first, joint) & joint.taken).resolve(joint.schema)
        domain = replace(first.domain, schema=joint.schema, constraint=valid)
        rewired = joint.networks()
        kind = BlackBox if rewired is None else Prover
        none = GivenAnswers(np.zeros(0, int), joint.rows[:0], np.zeros(0))
        # The models on the common features. They give layers and scores, but decide nothing.
        self.sides = [kind(m, domain, none) for m in rewired or map(joint.recoded, (0, 1))]
        self.domain = self.sides[0].restricted(where)
        if first.model.task == "value":
            noise = _NOISE * float(abs(first.given.decisions).max(initial=0))
            outcomes = Outcomes("value", self.labels, max(noise, within or 0))
        elif within is not None:
            raise InputError("within is for regressions, and this model gives labels")
        else:
            outcomes = replace(first.outcomes(favourable), labels=self.labels)
        self.sides[0].ids = first.ids
        super().__init__(self.sides[0].data, outcomes)
        self._changes_between = outcomes.changes
        self.noise = outcomes.noise

    def verdict(self, budget: Budget) -> ComparisonVerdict:
        """Prove or refute that the models agree, or leave it undecided if the budget runs out."""
        make = partial(ComparisonVerdict, ignores_rounding=True, find_rows=self.within)
        try:
            codes = self._confirmed_row(budget.share(0.3))
            is_proven = False
            if codes is None:
                if self.where != TRUE and self._is_empty(budget.share(0.3)):
                    return make("vacuous", cause=f"no valid input meets ({self.where})")
                codes, is_proven = self._searched(budget)
        except LimitError:
            return make("undecided")
        if codes is not None:
            return make("refuted", Lazy(partial(self._example, codes)))
        if is_proven or self.sides[0].can_prove:
            return make("proven" if is_proven else "undecided")
        cause = f"no difference was found, but there can be no proof: {self.joint.obstacle}"
        return make("undecided", cause=cause if self.joint.obstacle else NO_PROOF)

    def start(self) -> None:
        """Record the rows that both models have answered already, as the user gave them."""
        first, second = (prover.given for prover in self.provers)
        positions, own, theirs = np.intersect1d(first.positions, second.positions, True, True)
        is_valid = self.data.valid[positions]
        decisions = first.decisions[own][is_valid], second.decisions[theirs][is_valid]
        self.record(positions[is_valid], self._checked(positions[is_valid], *decisions))

    def check(self, positions: Array, budget: Budget) -> Checked:
        return self._checked(positions, *(p.decide(p.rows[positions], False) for p in self.provers))

    def _checked(self, positions: Array, before: Array, after: Array) -> Checked:
        """Compare the two models' own decisions on the valid rows at these positions."""
        relevant = self.domain.holds(self.data.codes[positions])
        changes = self._changes_between(before, self._renumbered(after))
        changes = changes.among(relevant[changes.row])
        return Checked(
            relevant, np.bincount(changes.row, minlength=len(positions)) > 0, False, changes
        )

    def _renumbered(self, decisions: Array) -> Array:
        """Convert the other model's decisions to the numbering of the audited model's labels."""
        if self.provers[1].model.task == "classes":
            self.labels[:], self.positions = _matched(*self.provers)  # a function may add labels
            return np.array(self.positions)[decisions]
        return decisions if decisions.ndim < 2 else decisions[:, np.argsort(self.positions)]

    def _decisions(self, codes: Array, real: bool) -> list[Array]:
        """Return each model's own decisions on inputs in the common codes."""
        return [p.decide(self.joint.codes(k, codes), real) for k, p in enumerate(self.provers)]

    def _differ(self, codes: Array, real: bool) -> Array:
        """Return a mask of the encoded inputs that are compared, and on which the models differ."""
        if (is_met := self.domain.holds(codes)).any():
            before, after = self._decisions(codes[is_met], real)
            rows = self._changes_between(before, self._renumbered(after)).row
            is_met[is_met.copy()] = np.bincount(rows, minlength=len(before)) > 0
        return is_met

    def _confirmed_row(self, budget: Budget) -> Array | None:
        """Return an encoded row of X on which the models differ, if one is found in the time."""
        rows = self.data.codes[self.first_broken(budget)]
        found = confirmed(self._differ, rows, budget)
        return rows[0] if found is None and len(rows) and self.joint.obstacle else found

    def _is_empty(self, budget: Budget) -> bool:
        """Tell whether it can be shown that no valid input meets `where`."""
        if (self.data.valid & self.domain.holds(self.data.codes)).any():
            return False
        return self.sides[0].is_impossible(self.where.resolve(self.joint.schema), budget, True)

    def _searched(self, budget: Budget) -> Outcome:
        """Search all valid inputs that meet `where` for one on which the models differ."""
        first, schema = self.sides[0], self.joint.schema
        if first.can_prove and self._have_same_weights():
            return Outcome(proven=True)
        admitted, found = implicants(self.domain.constraint, schema, schema.names, budget)
        ways = [way for _, way in found]
        if not first.can_prove:
            sought: Any = Sought(admitted, ways, self._differ, partial(self._misses, len(ways)))
            return first.searcher(sought).find(sought, first.space.everything, budget)
        sums = InputSums(first.space, [limit for way in ways for limit in way.limits])
        blocks = [block for side in self.sides for block in side.layout.layers.blocks]
        assembly = Assembly([*blocks, *filter(None, [sums.block])], first.space.slots)
        cases = [
            (assembly.goal([*conditions, *map(sums.condition, way.limits)]), way)
            for conditions in self._differences()
            for way in ways
        ]
        wanted = Target(admitted, cases, self._differ, assembly)
        return first.searcher(wanted).find(wanted, first.space.everything, budget)

    def _differences(self) -> Iterator[list[Condition]]:
        """Yield, for each way in which the answers can differ, its conditions on both networks."""
        first, second = self.sides
        task, theirs = first.model.task, self.positions
        if task == "classes":
            for start in range(len(first.model.labels)):
                ends = (end for end in range(len(theirs)) if theirs[end] != start)
                yield from (_wins(first, start) + _wins(second, end) for end in ends)
        elif task == "independent":
            for (own, k), on in product(enumerate(theirs), (True, False)):
                yield [_is_on(first, k, on), _is_on(second, own, not on)]
        elif first.model.link or second.model.link:
            yield [Condition({}, -1)]  # no unit computes a link, so only the models can tell
        else:
            for (own, k), sign in product(enumerate(theirs), (1, -1)):
                gap = weighted([(sign, _output(first, k)), (-sign, _output(second, own))])
                yield [gap._replace(bias=gap.bias + self.noise)]

    def _have_same_weights(self) -> bool:
        """Tell whether the two networks compute the same scores, and read them in the same way."""
        first, second = self.sides
        count, task = len(self.positions), first.model.task
        if self.positions != list(range(len(self.labels))) or first.model.link != second.model.link:
            return False
        if not have_same_layers(first.layout, second.layout, first.space):
            return False

        def conditions(side: Prover) -> list[Condition]:
            if task == "classes":
                return [condition for k in range(count) for condition in _wins(side, k)]
            return [
                _output(side, k) if task == "value" else _is_on(side, k, True) for k in range(count)
            ]

        both = zip(conditions(first), conditions(second), strict=True)
        return all(is_same_condition(first.layout, second.layout, *own) for own in both)

    def _misses(self, ways: int, codes: Array) -> Array:
        """Measure how far the models' scores are from a disagreement, for each of so many ways."""
        misses = np.full(len(codes), np.inf)
        if (is_valid := self.domain.holds(codes)).any():
            sides: Any = self.sides
            own, theirs = (side.leads(codes[is_valid]) for side in sides)
            shared = [k for k, place in enumerate(self.positions) if place < own.shape[1]]
            own, theirs = own[:, np.array(self.positions)[shared]], theirs[:, shared]
            if self.provers[0].model.task == "value":
                misses[is_valid] = self.noise - abs(own - theirs).max(axis=1)
            else:
                apart = np.minimum(np.maximum(-own, theirs), np.maximum(own, -theirs))
                misses[is_valid] = apart.min(axis=1)
        return np.tile(misses[:, None], ways)

    def _example(self, found: Array) -> tuple[Example, ...]:
        """Choose the input to show, a row of X or a small change of one, with each model's answer.

        `found` is the encoded input that the search gave.
        """
        budget, first = Budget.of(EXAMPLE_SECONDS), self.sides[0]
        broken = self.first_broken(budget.share(0.5))
        if (codes := self._confirmed_row(budget)) is not None:
            position = broken[self.data.distances(self.data.codes[broken], codes[None]).argmin()]
            decisions = [p.decide(p.rows[[position]], True) for p in self.provers]
        else:
            positions, moved = near_rows(first, first.space, found, self._differ, budget)
            position, codes, decisions = positions[0], moved[0], self._decisions(moved[:1], True)
        answers = [p.label(own) for p, own in zip(self.provers, decisions, strict=True)]
        if first.model.task == "classes":
            answers[1] = self.labels[self._renumbered(decisions[1])[0]]
        near: Callable[..., Example] = partial(Example.near, self.data, position, codes)
        return tuple(near(answer, self.where.features) for answer in answers)


def _wins(side: Prover, k: int) -> list[Condition]:
    """List the conditions on a network under which its class k may be the answer."""
    rivals = (rival for rival in range(len(side.model.labels)) if rival != k)
    return [side.layout.condition(side.scores.beats(k, rival)) for rival in rivals]


def _is_on(side: Prover, k: int, on: bool) -> Condition:
    return side.layout.condition(side.scores.is_on(k, on))


def _output(side: Prover, k: int) -> Condition:
    """Express output k of a regression's network as a sum of its units."""
    return Condition(*side.layout.layers.output(np.eye(side.model.value_count)[k]))


def _matched(first: Prover, second: Prover) -> tuple[list[Any], list[int]]:
    """Match two models' classes or outputs: by their text, or in order if one model has no names.

    Returns:
        The first model's names, followed by those that only the second has; and the position among
        those of each of the second's.
    """
    task = first.model.task
    if task != second.model.task:
        raise InputError(
            f"this model gives {_KINDS[task]}, and the other {_KINDS[second.model.task]}. If the "
            "other was misread, pass output="
        )
    own, theirs = (list(p.model.labels or (f.name for f in p.answers)) for p in (first, second))
    is_unnamed = _are_unnamed(own) or _are_unnamed(theirs)
    if is_unnamed and len(own) == len(theirs) and set(map(str, own)) != set(map(str, theirs)):
        return own, list(range(len(own)))
    known = set(map(str, own))
    names = own + [name for name in theirs if str(name) not in known]
    if known.isdisjoint(map(str, theirs)) or (
        task != "classes" and not len(names) == len(own) == len(theirs)
    ):
        raise InputError(
            f"this model answers {listing(own)}, and the other {listing(theirs)}. To match them, "
            "pass class_names= for the other"
        )
    return names, [list(map(str, names)).index(str(name)) for name in theirs]


def _are_unnamed(labels: list[Any]) -> bool:
    """Tell whether labels only number the classes or outputs, as 0, 1, ... or as y0, y1, ...."""
    return labels in (list(range(len(labels))), [f"y{k}" for k in range(len(labels))])


def _with_gaps(first: Prover, joint: Joint) -> Constraint:
    """Rewrite an audit's constraint for the common features, which may have gaps that it fills.

    A test of such a feature then holds for a gap if it holds for the value that is filled in.
    """
    schema = first.domain.schema

    def changed(test: Constraint) -> Constraint:
        if not isinstance(test, OnFeature) or (feature := schema[test.name]).fill is None:
            return test
        if not joint.schema[test.name].missing:
            return test
        row, gap = schema.example, var(test.name).is_missing()
        row[0, schema.index[test.name]] = feature.code(feature.fill)
        return test | gap if test.holds(Rows(schema, row))[0] else test & ~gap

    return first.domain.constraint.substitute(changed)
