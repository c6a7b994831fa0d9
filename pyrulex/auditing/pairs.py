"""Claims about two inputs that differ in one feature, searched on two copies of the network."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations, permutations
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import Constraint
from pyrulex.constraints.exact_linear import ExactLinear
from pyrulex.constraints.formula import OnFeature
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.prover.formula_boxes import FormulaBoxes
from pyrulex.prover.kernel.problem import Goal, Twins
from pyrulex.prover.layers import Assembly, Block, Condition, copied
from pyrulex.prover.prover import Prover, Target, round_example
from pyrulex.prover.scores import Atom
from pyrulex.prover.searching import Searcher
from pyrulex.prover.space import Part, Slot, twin_name
from pyrulex.prover.sums import Implicant, InputSums, implicants
from pyrulex.results.answers import FoundRows, PairVerdict

Turn = tuple[list[Atom], Atom]  # what the answer is to start with, and what it turns to
# The share of a range within which two values count as level. Without it, a search on the edge of
# a thin region would split down to single floats, and give up before it got inside.
_ORDER_BAND = 1e-6
_TRIED_MEMBERS = 16  # of a category, when pairs are looked for among given inputs
_MOST_CELLS = 2_000_000  # in the rows of X times the values that are tried on them


class Pairs:
    """Searches for two valid inputs that differ in one feature and get different answers.

    With `rising` None, any change of the answer counts, which refutes independence. Otherwise the
    pair refutes monotonicity: raising the feature, or lowering it if `rising` is False, turns the
    answer `label` into another one. A one-hot group counts as one feature.
    """

    def __init__(
        self, prover: Prover, name: str, label: Any = None, rising: bool | None = None
    ) -> None:
        schema, model = prover.domain.schema, prover.model
        if not isinstance(name, str):
            raise InputError(f"expected the name of one feature, found {name!r}")
        self.prover, self.rising, self.feature = prover, rising, schema[name]
        self.s = prover.space.slot_of[schema.index[name]]
        self.slot, self.space = prover.space.slots[self.s], prover.space.twin(self.s)
        self.label = None
        if rising is None:
            return
        if len(self.slot.features) > 1 or not (
            self.feature.ordered or self.feature.kind == "boolean"
        ):
            raise InputError(
                f"{name!r} has no order, so nothing can be monotone in it; ask independent"
            )
        if model.value_count > 1:
            names = [answer.name for answer in prover.answers]
            if label not in names:
                raise InputError(
                    "monotone needs, as its label, the output that must never fall: one of "
                    f"{listing(names)}"
                )
            self.label = names.index(label)
        elif model.task == "value" and label is not None:
            raise InputError(f"a regression has no labels, so monotone takes none; found {label!r}")
        if model.task != "value":
            if label is None:
                raise InputError(
                    "monotone needs the label that more of the feature must never undo"
                )
            self.label = prover.position(label)

    def verdict(
        self,
        budget: Budget,
        rows: Callable[[float | None], FoundRows],
        share: Callable[[float], tuple[float, float]] | None = None,
    ) -> PairVerdict:
        """Prove or refute that the model is independent of, or monotone in, the audited feature.

        The verdict is "undecided" if `budget` runs out first. Unless it is proven, it stores two
        functions of a timeout for later use: `rows` finds the rows of X whose answer the feature
        can change, and `share` bounds the share of all inputs for which it can.
        """
        make = partial(PairVerdict, ignores_rounding=True, find_share=share, find_rows=rows)
        try:
            wanted = self.wanted(budget)
        except LimitError:
            return make("undecided")
        searcher = self.searcher(wanted)
        codes, proven = searcher.find(wanted, self.root(searcher), budget.at_most(1), False)
        if not proven and (sampled := self._sampled(wanted)) is not None:
            codes = sampled
        elif not proven:
            codes, proven = searcher.find(wanted, self.root(searcher), budget)
        if codes is None:  # a row of X that flips refutes the claim, whatever the bounds say
            codes = self._among(wanted, self._some_rows(), real=True)
        if codes is None and proven:
            none = (lambda _: (0.0, 0.0)) if share else None
            return make("proven", find_rows=self.prover.no_rows, find_share=none)
        if codes is None:
            return make("undecided")
        return self._refuted(make, wanted.met, codes)

    def _refuted(
        self, make: Callable[..., PairVerdict], met: Callable[[Array, bool], Array], codes: Array
    ) -> PairVerdict:
        """Build the "refuted" verdict from a pair of inputs that breaks a claim about one feature.

        `codes` is the first input, encoded, followed by the second's value of that feature. Its
        numbers are rounded for display if the function `met` confirms that the pair still breaks
        the claim. `make` is the verdict's constructor.
        """
        short = round_example(self.space, codes, lambda rows: met(rows, False))
        both = np.concatenate(self._apart((short if met(short[None], True)[0] else codes)[None]))
        values = both[:, self.slot.features].tolist()
        if self.rising is False or (self.rising is None and values[1] < values[0]):
            both = both[::-1]
        first, second = (self.prover.label(self.prover.decide(own[None], True)) for own in both)
        return make(
            "refuted",
            pair=(self.prover.row(both[0]), self.prover.row(both[1])),
            labels=(first, second),
        )

    @cached_property
    def _values(self) -> Array:
        """The encoded values that the audited feature is set to when sampling for counterexamples.

        They are a random choice of its discrete values, and nine numbers evenly spaced over its
        range.
        """
        random = np.random.default_rng(0)
        values = self.slot.members[random.permutation(len(self.slot.members))[:_TRIED_MEMBERS]]
        if self.slot.range is not None:
            values = np.r_[values, np.unique(self._numbers(np.linspace(0, 1, 9)), axis=0)]
        return values

    def _some_rows(self) -> Array:
        """Return the valid rows of X, encoded, on which to try other values of the audited feature.

        If trying them all would be slow, an evenly spaced subset is returned.
        """
        rows = self.prover.given.codes
        return rows[:: rows.size * len(self._values) // _MOST_CELLS + 1]

    def _sampled(self, wanted: Target) -> Array | None:
        """Search random inputs for a pair that breaks the claim on the real model, or return None.

        `wanted` is the condition that such a pair meets. Inputs that draw each feature from a row
        of X are tried first, since they look like real cases.
        """
        random, rows = np.random.default_rng(0), self.prover.rows
        count = int(
            np.clip(4e8 / len(self._values) / self.prover.layout.net.inputs.size / 2 / 8, 50, 1500)
        )
        for is_likely in (True, False):
            trials = np.empty((count, rows.shape[1]))
            for slot in self.prover.space.slots:
                drawn = rows[random.integers(len(rows), size=count)[:, None], slot.features]
                if not is_likely and slot.range is not None:
                    drawn = self._numbers(random.uniform(-0.5, 1.5, count).clip(0, 1), slot)
                elif not is_likely:
                    drawn = slot.members[random.integers(len(slot.members), size=count)]
                trials[:, slot.features] = drawn
            if (codes := self._among(wanted, trials, real=False)) is not None:
                return codes
        return None

    def _among(self, wanted: Target, rows: Array, real: bool) -> Array | None:
        """Look for a counterexample pair by trying several values of the audited feature in `rows`.

        `wanted` is the condition that a counterexample meets. The encoded rows are screened with
        the user's own model if `real`, and else with the network rebuilt from its weights; the
        user's model always confirms. Returns the first input followed by the second's value of the
        feature, or None.
        """
        variants = [rows.copy() for _ in range(1 + len(self._values))]
        for variant, value in zip(variants[1:], self._values, strict=True):
            variant[:, self.slot.features] = value
        together = np.concatenate(variants)
        is_valid = np.split(self.prover.domain.holds(together), len(variants))
        decisions = np.split(self.prover.decide(together, real), len(variants))
        for a, b in permutations(range(len(variants)) if len(rows) else (), 2):
            turned = self.turns(variants[a], variants[b], decisions[a], decisions[b])
            for k in np.flatnonzero(turned & is_valid[a] & is_valid[b])[:1]:
                codes = np.r_[variants[a][k], variants[b][k, self.slot.features]]
                if wanted.met(codes[None], True)[0]:
                    return codes
        return None

    def _numbers(self, shares: Array, slot: Slot | None = None) -> Array:
        """Map fractions from 0 to 1 (`shares`) to values across a numeric feature's range.

        `slot` describes the feature, by default the audited one. The result has one column, and is
        rounded for an integer feature.
        """
        slot = slot or self.slot
        assert slot.range is not None
        numbers = np.interp(shares, [0, 1], slot.range)
        return (numbers.round() if slot.whole else numbers)[:, None]

    def searcher(self, wanted: Target, marks: dict[int, Array] | None = None) -> Searcher:
        own: Any = wanted.admitted.marks(self.space.schema)
        own |= {i: np.r_[own.get(i, ()), numbers] for i, numbers in (marks or {}).items()}
        first, second = self.slot.features[0], self.space.slots[-1].features[0]
        own[first] = own[second] = np.r_[
            own.get(first, ()), own.get(second, ())
        ]  # one table for both
        return Searcher(self.space.marked(own), wanted.assembly.net)

    def root(self, searcher: Searcher) -> Array:
        """Return the box of all input pairs, from which the search starts.

        For a monotonicity claim, it omits the audited feature's values that have no order, such as
        "missing".
        """
        space, feature = searcher.space, self.feature
        box: Any = space.everything
        if self.rising is not None:
            part = (
                Part(*self.slot.range)
                if self.slot.range
                else Part(codes=tuple(feature.codes[: len(feature.listed)]))
            )
            for slot in (self.slot, space.slots[-1]):
                box = space.within(box, slot.features[0], part)
        return box

    def _apart(self, codes: Array) -> tuple[Array, Array]:
        """Split encoded pairs into (the first inputs, the second inputs).

        Each row of `codes` is a first input, followed by the second's value of the audited feature.
        """
        first = codes[:, : len(self.prover.domain.schema)]
        second = first.copy()
        second[:, self.slot.features] = codes[:, first.shape[1] :]
        return first, second

    def turns(self, first: Array, second: Array, before: Array, after: Array) -> Array:
        """Return a mask of the pairs of rows that break the independence or monotonicity claim.

        `first` and `second` are the encoded rows, and `before` and `after` the model's decisions on
        them.
        """
        task, i = self.prover.model.task, self.slot.features[0]
        if task == "value":  # a library may round one row differently in two places of a batch
            differs = (first != second) & ~(np.isnan(first) & np.isnan(second))
            if before.ndim > 1 and self.label is not None:
                before, after = before[:, self.label], after[:, self.label]
            scale = np.maximum(1, abs(before)) if self.prover.model.link else 1
            moved = abs(before - after) > scale * self.prover.least_rounding
            unlike = differs.any(axis=1) & (moved.any(axis=1) if moved.ndim > 1 else moved)
        else:
            unlike = (
                (before != after).reshape(len(first), -1).any(axis=1)
                if len(first)
                else np.zeros(0, bool)
            )
        if self.rising is None:
            return unlike
        ordered = first[:, i] < second[:, i]
        if self.feature.ranked:
            ordered &= second[:, i] < len(self.feature.listed)
        start, end = (before, after) if self.rising else (after, before)
        if task == "value":
            return ordered & unlike & (end < start)
        if task == "classes":
            return ordered & unlike & (start == self.label)
        return ordered & start[:, self.label] & ~end[:, self.label] if len(first) else ordered

    def _implicants(self, budget: Budget) -> tuple[FormulaBoxes, list[Implicant]]:
        """Split the constraint that both inputs of a pair are valid into cases for the search.

        The two inputs differ only in the audited feature. Returns the constraint's decision
        diagram, and a list of implicants that together cover it. `budget` limits the time.
        """
        prover, schema = self.prover, self.space.schema
        own = {schema.names[i] for i in self.slot.features}

        def renamed(test: Constraint) -> Constraint:
            if isinstance(test, ExactLinear):
                terms = ((w, twin_name(name) if name in own else name) for w, name in test.terms)
                return replace(test, terms=tuple(terms))
            changed = isinstance(test, OnFeature) and test.name in own
            return replace(test, name=twin_name(test.name)) if changed else test  # type: ignore[type-var,attr-defined]

        valid = prover.domain.constraint
        order = [n for name in prover.domain.schema.names for n in (name, twin_name(name))]
        both = valid & valid.substitute(renamed) if own.intersection(valid.features) else valid
        return implicants(both, schema, order, budget)

    def wanted(self, budget: Budget) -> Target:
        prover, (admitted, found) = self.prover, self._implicants(budget)
        sums = InputSums(self.space, [limit for _, way in found for limit in way.limits])
        extra = [None if self.rising is None else self._order, sums.block]
        blocks = [*filter(None, extra), *self._copies[0].values(), *self._copies[1].values()]
        assembly = Assembly(blocks, self.space.slots)
        cases = [
            (self._goal(assembly, *turn, list(map(sums.condition, way.limits))), way)
            for turn in self._ways()
            for _, way in found
        ]

        def met(codes: Array, real: bool) -> Array:
            first, second = self._apart(codes)
            before, after = np.split(prover.decide(np.concatenate([first, second]), real), 2)
            is_valid = prover.domain.holds(first) & prover.domain.holds(second)
            return is_valid & self.turns(first, second, before, after)

        return Target(admitted, cases, met, assembly)

    def _ways(self) -> Iterator[Turn]:
        """Yield each way in which the model's answer can change between two inputs.

        Each is a pair: the linear conditions on the first input's scores that give it one class,
        and the condition on the second's that takes that class away. For a regression, it is an
        empty list and (the weights that select the output to compare, 0).
        """
        scores, model = self.prover.scores, self.prover.model
        classes = range(len(model.labels))
        if model.task == "value":
            outputs = np.eye(model.value_count)
            for own in outputs if self.label is None else outputs[[self.label]]:
                yield [], (own, 0.0)
        elif model.task == "independent":
            for k in classes if self.label is None else [self.label]:
                yield [scores.is_on(k, True)], scores.is_on(k, False)
        else:  # without an order, either input may be the one with the earlier class
            turns = (
                combinations(classes, 2)
                if self.label is None
                else ((self.label, k) for k in classes if k != self.label)
            )
            for start, end in turns:
                yield (
                    [scores.beats(start, k) for k in classes if k != start],
                    scores.beats(end, start),
                )

    @cached_property
    def _copies(self) -> list[dict[Block, Block]]:
        """Make two copies of the network's layers, to bound its outputs on a pair of inputs.

        The copies share all inputs except the audited feature. Returns a dict for each copy, from
        an original layer to its duplicate.
        """
        single, twin = self.prover.space, self.space
        places = [twin.input_places(range(len(single.slots))) for _ in range(2)]
        places[1][single.input_places([self.s])] = twin.input_places([len(single.slots)])
        return [copied(self.prover.layout.layers.blocks, own, twin.input_count) for own in places]

    @cached_property
    def _order(self) -> Block:
        """Build a linear unit that compares the audited feature's values in a pair of inputs.

        The unit is negative where the first input has the lower value.
        """
        slot, weights = self.slot, np.zeros((self.space.input_count, 1))
        # The first column is the number itself, and members are in their order.
        if slot.range is None:
            ranks = np.arange(len(slot.members)) / len(slot.members)
        else:
            ranks = np.eye(1, slot.column_count + len(slot.members))[0] / (np.ptp(slot.range) or 1)
        weights[self.space.input_places([self.s]), 0] = ranks
        weights[self.space.input_places([len(self.space.slots) - 1]), 0] = -ranks
        return Block.linear(weights)

    def _goal(
        self, assembly: Assembly, start: list[Atom], end: Atom, limits: list[Condition]
    ) -> Goal:
        layout = self.prover.layout
        before, after = self._copies[::-1] if self.rising is False else self._copies
        turned = layout.condition(end)
        conditions = [layout.condition(atom).moved(before) for atom in start]
        if start:
            conditions.append(turned.moved(after))
        else:  # a regression's answer falls
            rise = {before[block]: -own for block, own in turned.weights.items()}
            conditions.append(Condition(rise | dict(turned.moved(after).weights)))
        conditions += limits
        if self.rising is not None:
            conditions.append(Condition({self._order: np.ones(1)}, 0, _ORDER_BAND))
        partner = np.arange(len(assembly.net.bias))
        for block in layout.layers.blocks:
            first, second = (np.r_[assembly.units[copy[block]]] for copy in self._copies)
            partner[first], partner[second] = second, first
        score = assembly.vector(turned.moved(self._copies[0]).weights)
        features = np.array([[self.s, len(self.space.slots) - 1]])
        sign = -1 if self.rising is False else 1
        twins = Twins(
            features, self.rising is not None, partner, sign * score, layout.least_rounding
        )
        return assembly.goal(conditions, twins)
