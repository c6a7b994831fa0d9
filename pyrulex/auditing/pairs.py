"""Claims about two inputs that differ in some features, searched on two copies of the network."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.constraints import TRUE, Constraint, all_of, any_of
from pyrulex.constraints.exact_linear import ExactLinear
from pyrulex.constraints.formula import Among, OnFeature
from pyrulex.data.feature import Feature
from pyrulex.data.values import Array, differs
from pyrulex.errors import InputError, listing
from pyrulex.prover.formula_boxes import FormulaBoxes, Way
from pyrulex.prover.kernel.problem import Goal, Twins
from pyrulex.prover.layers import Assembly, Block, Condition, copied
from pyrulex.prover.prover import Prover, Target
from pyrulex.prover.sampling import BlackBoxSearch, Sought
from pyrulex.prover.scores import Atom
from pyrulex.prover.searching import Outcome, Searcher
from pyrulex.prover.space import Part, Slot, Space, twin_name
from pyrulex.prover.sums import Implicant, InputSums, implicants
from pyrulex.results.pairing import FEW_VALUES, PairClaim, Pairing, all_values

# The share of a range within which two values count as level. Without it, a search on the edge of
# a thin region would split down to single floats, and give up before it got inside.
_ORDER_BAND = 1e-6
_TRIED = 9  # how many values of a number with many are tried on a row before it is searched
_SAMPLED, _COMBINATIONS = 33, 4096  # the same for a black box, and for several features together
_SCREENED = 24  # the most variants of an input among which a pair is looked for
_MOST_CELLS = 2_000_000  # in the rows of X times the variants that are tried on them


@dataclass(frozen=True, eq=False)
class PairTarget(Target):
    """The pairs to look for. `by_change` has the cases for each (outcome before, outcome after)."""

    by_change: dict[tuple[int, int], list[tuple[Goal, Way]]]


class Pairs:
    """Searches for two valid inputs that break a claim of independence or monotonicity.

    A pair is encoded as the first input, followed by the second's values of the features under
    test. For monotonicity, the search gives the first input the lower value.

    Args:
        prover: the model and its valid inputs.
        claim: the claim.
        favourable: the label that people want, if the user has named it.

    Attributes:
        domain: the valid inputs that meet the claim's `where`.
        slots: the positions of the slots under test; `twin_slots` has those of their second copies.
        direction: -1 if the claim is about lowering a feature, and else 1.
    """

    def __init__(self, prover: Prover, claim: PairClaim, favourable: Any = None) -> None:
        single, self.prover, self.rising = prover.space, prover, claim.rising
        self.label = None if claim.rising is None else _label_position(prover, claim.label)
        blocks, outcomes = [slot.features for slot in single.slots], prover.outcomes(favourable)
        self.pairing = Pairing(claim, single.schema, blocks, outcomes, self.label or 0)
        self.domain = prover.domain if claim.where == TRUE else prover.restricted(claim.where)
        self.slots = [single.slot_of[block[0]] for block in self.pairing.blocks]
        self.space = single.twin(self.slots)
        self.twin_slots = list(range(len(single.slots), len(self.space.slots)))
        self.direction = -1 if claim.rising is False else 1

    def find(self, budget: Budget) -> Outcome:
        """Find a pair that breaks the claim, or prove that there is none, within the budget."""
        wanted = self.wanted(budget)
        searcher = self.searcher(wanted)
        codes, proven = searcher.find(wanted, self.root(searcher), budget.at_most(1), False)
        if not proven and (sampled := self._sampled()) is not None:
            codes = sampled
        elif not proven:
            codes, proven = searcher.find(wanted, self.root(searcher), budget)
        if codes is None:  # a row of X that flips refutes the claim, whatever the bounds say
            codes = self._among(self.some_rows(), real=True)
        return Outcome(codes, proven and codes is None)

    def has_pair(self, budget: Budget) -> bool | None:
        """Tell whether any two valid inputs are a pair of the claim; None if that stays open."""
        admitted, found = self.implicants(budget)
        ways, sampler = [way for _, way in found], self.sampler()
        sought = Sought(
            admitted, ways, self.is_pair, lambda codes: np.ones((len(codes), len(ways)))
        )
        root = self.root(sampler)
        for way in ways:
            for box in admitted.boxes(sampler.space, way, root, lambda _: False):
                if budget.is_spent:
                    return None
                if self._can_differ(sampler.space, box):
                    if not way.limits:
                        return True
                    return True if sampler.find(sought, root, budget).codes is not None else None
        return False

    def _can_differ(self, space: Space, box: Array) -> bool:
        """Tell whether a box of pairs holds one whose inputs differ in the way that is claimed."""
        count = len(space.slots)
        for both in zip(self.slots, self.twin_slots, strict=True):
            if self.rising is not None:
                first, second = (space.ends(box, space.slots[s].features[0]) for s in both)
                return first[0] < second[1]
            members = np.count_nonzero(sum(space.members(box, s) for s in both))
            ends = {box[at + s] for s in both if box[s] <= box[count + s] for at in (0, count)}
            if members + len(ends) > 1:
                return True
        return False

    def sampler(self) -> Any:
        """Make a search that samples pairs, starting from rows of X with each other's values."""
        rows = self.prover.rows[self.prover.shuffled[: _MOST_CELLS // len(self.space.schema)]]
        plain = [replace(slot, channels=()) for slot in self.space.slots]  # with no lookup tables
        twins = np.c_[rows, np.roll(rows[:, self.pairing.columns], 1, axis=0)]
        return BlackBoxSearch(Space(self.space.schema, plain), twins)

    def variants(self) -> tuple[list[Callable[[Array], Array]], bool]:
        """List the ways to turn rows into their partners, and say whether they reach all of them.

        A number with many values gets some that are spread over its range. Its ends come first,
        because they change the most answers.
        """
        can_prove = self.prover.can_prove

        def values_of(feature: Feature) -> tuple[Array, bool]:
            if (values := all_values(feature)) is not None:
                return np.roll(values, 1) if feature.range else values, True
            assert feature.range is not None
            numbers = np.roll(np.linspace(*feature.range, _TRIED if can_prove else _SAMPLED), 1)
            floats = self.space.slots[
                self.space.slot_of[self.space.schema.index[feature.name]]
            ].floats
            numbers = numbers.round() if feature.whole else numbers.astype(floats).astype(float)
            return np.r_[[np.nan] * feature.missing, numbers], False

        return self.pairing.variants(values_of, FEW_VALUES if can_prove else _COMBINATIONS)

    @cached_property
    def few_variants(self) -> list[Callable[[Array], Array]]:
        """The first two of the `variants`, and a few others that are spread evenly among them."""
        variants, _ = self.variants()
        count = _SCREENED if self.pairing.features[0].discrete else _TRIED
        return variants[:2] + variants[2 :: len(variants) // count + 1]

    def some_rows(self) -> Array:
        """Return the valid rows of X, encoded, or an even subset if there are too many to vary."""
        rows = self.prover.given.codes
        rows = rows[self.domain.holds(rows)]
        return rows[:: rows.size * len(self.few_variants) // _MOST_CELLS + 1]

    def _sampled(self) -> Array | None:
        """Search random inputs for a pair that breaks the claim on the real model, or return None.

        Inputs that draw each feature from a row of X are tried first, since they look like real
        cases.
        """
        random, rows = np.random.default_rng(0), self.prover.rows
        cost = 16 * len(self.few_variants) * self.prover.layout.net.inputs.size
        count = int(np.clip(4e8 / cost, 50, 1500))
        for is_likely in (True, False):
            trials = np.empty((count, rows.shape[1]))
            for slot in self.prover.space.slots:
                drawn = rows[random.integers(len(rows), size=count)[:, None], slot.features]
                if not is_likely and slot.range is not None:
                    drawn = _numbers(slot, random.uniform(-0.5, 1.5, count).clip(0, 1))
                elif not is_likely:
                    drawn = slot.members[random.integers(len(slot.members), size=count)]
                trials[:, slot.features] = drawn
            if (codes := self._among(trials, real=False)) is not None:
                return codes
        return None

    def _among(self, rows: Array, real: bool) -> Array | None:
        """Look for a pair that breaks the claim among a few variants of each of the encoded rows.

        They are screened with the user's own model if `real`, and else with our copy of it. The
        user's model always confirms. Returns the encoded pair, or None.
        """
        if not len(rows):
            return None
        variants = [rows, *(variant(rows) for variant in self.few_variants)]
        together = np.concatenate(variants)
        is_valid = np.split(self.domain.holds(together), len(variants))
        decisions = np.split(self.prover.decide(together, real), len(variants))
        for a, b in combinations(range(len(variants)), 2):
            breaks = self.pairing.breaks(variants[a], variants[b], decisions[a], decisions[b])
            for k in np.flatnonzero(breaks & is_valid[a] & is_valid[b])[:1]:
                codes = np.r_[variants[a][k], variants[b][k, self.pairing.columns]]
                if self.met(codes[None], True)[0]:
                    return codes
        return None

    def searcher(self, wanted: Target, marks: dict[int, Array] | None = None) -> Searcher:
        """Make a branch-and-bound searcher for the `wanted` pairs.

        Its lookup tables are exact at the numbers that `marks` lists by feature index.
        """
        own: Any = wanted.admitted.marks(self.space.schema)
        own |= {i: np.r_[own.get(i, ()), numbers] for i, numbers in (marks or {}).items()}
        for both in zip(self.slots, self.twin_slots, strict=True):
            first, second = (self.space.slots[s].features[0] for s in both)
            # A feature and its second copy need the same table.
            own[first] = own[second] = np.r_[own.get(first, ()), own.get(second, ())]
        return Searcher(self.space.marked(own), wanted.assembly.net)

    def root(self, searcher: Searcher) -> Array:
        """Return the box of all input pairs, from which the search starts.

        For a monotonicity claim, it omits the feature's values that have no order, such as
        "missing".
        """
        space, feature = searcher.space, self.pairing.features[0]
        box: Any = space.everything
        if self.rising is not None:
            listed = Part(codes=tuple(feature.codes[: len(feature.listed)]))
            for s in (*self.slots, *self.twin_slots):
                part = Part(*feature.range) if feature.range else listed
                box = space.within(box, space.slots[s].features[0], part)
        return box

    def is_pair(self, codes: Array, real: bool = False) -> Array:
        """Return a mask of the encoded pairs whose inputs differ, are valid and meet `where`."""
        first, second = self.pairing.apart(codes)
        is_valid = self.domain.holds(first) & self.domain.holds(second)
        return is_valid & differs(first, second).any(axis=1)

    def met(self, codes: Array, real: bool) -> Array:
        """Return a mask of the encoded pairs that break the claim; `real` is as in `decide`."""
        if (is_met := self.is_pair(codes)).any():
            first, second = self.pairing.apart(codes[is_met])
            before, after = np.split(self.prover.decide(np.r_[first, second], real), 2)
            is_met[is_met.copy()] = self.pairing.breaks(first, second, before, after)
        return is_met

    def implicants(self, budget: Budget) -> tuple[FormulaBoxes, list[Implicant]]:
        """Split the condition that two inputs are a valid pair into cases for the search.

        Returns the condition's decision diagram, and a list of implicants that together cover it.
        """
        schema = self.space.schema
        own = {schema.names[i] for i in self.pairing.columns}

        def renamed(test: Constraint) -> Constraint:
            if isinstance(test, ExactLinear):
                terms = ((w, twin_name(name) if name in own else name) for w, name in test.terms)
                return replace(test, terms=tuple(terms))
            changed = isinstance(test, OnFeature) and test.name in own
            return replace(test, name=twin_name(test.name)) if changed else test  # type: ignore[type-var,attr-defined]

        def has(i: int, code: float) -> Constraint:
            return Among(schema.names[i], (schema.features[i].value(code),))

        valid = self.domain.constraint
        order = [n for name in self.domain.schema.names for n in (name, twin_name(name))]
        parts = [valid, valid.substitute(renamed)] if own.intersection(valid.features) else [valid]
        for i, partners in (self.pairing.partners or {}).items():
            parts.append(any_of(has(i, a) & renamed(has(i, b)) for a, b in partners.items()))
        return implicants(all_of(parts), schema, order, budget)

    def wanted(self, budget: Budget) -> PairTarget:
        """Build the search target for the pairs that break the claim."""
        admitted, found = self.implicants(budget)
        sums = InputSums(self.space, [limit for _, way in found for limit in way.limits])
        extra = [None if self.rising is None else self._order, sums.block]
        blocks = [*filter(None, extra), *self._copies[0].values(), *self._copies[1].values()]
        assembly = Assembly(blocks, self.space.slots)
        by_change = {
            change: [
                (self._goal(assembly, start, end, list(map(sums.condition, way.limits))), way)
                for _, way in found
            ]
            for change, start, end in self._ways()
        }
        cases = [case for own in by_change.values() for case in own]
        return PairTarget(admitted, cases, self.met, assembly, by_change)

    def _ways(self) -> Iterator[tuple[tuple[int, int], list[Atom], list[Atom]]]:
        """Yield each way in which the model's answer can change between two inputs.

        Each is (the two outcomes, the linear conditions on the scores that give one input the
        first, those that give the other input the second). The first of the latter is the one that
        takes the first outcome away. For a regression, it only selects the output to compare.
        """
        scores, model = self.prover.scores, self.prover.model
        count = model.value_count if model.task == "value" else len(model.labels)
        chosen = range(count) if self.label is None else [self.label]
        if model.task == "value":
            yield from (((2 * k + 1, 2 * k), [], [(np.eye(count)[k], 0.0)]) for k in chosen)
        elif model.task == "independent":
            for k in chosen:
                yield (2 * k + 1, 2 * k), [scores.is_on(k, True)], [scores.is_on(k, False)]
        else:  # without an order, either input may be the one with the earlier class
            changes: Any = combinations(range(count), 2)
            if self.label is not None:
                changes = ((self.label, k) for k in range(count) if k != self.label)
            for start, end in changes:
                others = [k for k in range(count) if k not in (start, end)]
                yield (
                    (start, end),
                    [scores.beats(start, k) for k in (end, *others)],
                    [scores.beats(end, k) for k in (start, *others)],
                )

    @cached_property
    def _copies(self) -> list[dict[Block, Block]]:
        """Make two copies of the network's layers, to bound its outputs on a pair of inputs.

        The copies share all inputs except the features under test. Returns a dict for each copy,
        from an original layer to its duplicate.
        """
        single, twin = self.prover.space, self.space
        places = [twin.input_places(range(len(single.slots))) for _ in range(2)]
        places[1][single.input_places(self.slots)] = twin.input_places(self.twin_slots)
        return [copied(self.prover.layout.layers.blocks, own, twin.input_count) for own in places]

    @cached_property
    def _order(self) -> Block:
        """Build a linear unit that compares the audited feature's values in a pair of inputs.

        The unit is negative where the first input has the lower value.
        """
        slot, weights = self.space.slots[self.slots[0]], np.zeros((self.space.input_count, 1))
        # The first column is the number itself, and members are in their order.
        if slot.range is None:
            ranks = np.arange(len(slot.members)) / len(slot.members)
        else:
            ranks = np.eye(1, slot.column_count + len(slot.members))[0] / (np.ptp(slot.range) or 1)
        weights[self.space.input_places(self.slots), 0] = ranks
        weights[self.space.input_places(self.twin_slots), 0] = -ranks
        return Block.linear(weights)

    def _goal(
        self, assembly: Assembly, start: list[Atom], end: list[Atom], limits: list[Condition]
    ) -> Goal:
        """Build the goal for one of the `_ways`, with further linear `limits` on the inputs."""
        layout = self.prover.layout
        before, after = self._copies[:: self.direction]
        turned = layout.condition(end[0])
        conditions = [layout.condition(atom).moved(before) for atom in start]
        if start:
            conditions += [layout.condition(atom).moved(after) for atom in end]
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
        features = np.array([self.slots, self.twin_slots]).T.copy()
        is_ordered, drop = self.rising is not None, layout.least_rounding
        twins = Twins(features, is_ordered, partner, self.direction * score, drop)
        return assembly.goal(conditions, twins)


def _label_position(prover: Prover, label: Any) -> int:
    """Find the class or output that a claim of monotonicity says is never lost, or lowered."""
    model, names = prover.model, [answer.name for answer in prover.answers]
    if model.value_count > 1:
        if label not in names:
            raise InputError(
                "monotone needs, as its label, the output that must never fall: one of "
                f"{listing(names)}"
            )
        return names.index(label)
    if model.task == "value" and label is not None:
        raise InputError(f"a regression has no labels, so monotone takes none; found {label!r}")
    if model.task != "value" and label is None:
        raise InputError("monotone needs the label that more of the feature must never undo")
    return 0 if model.task == "value" else prover.position(label)


def _numbers(slot: Slot, shares: Array) -> Array:
    """Map fractions from 0 to 1 to a column of values across a numeric feature's range."""
    assert slot.range is not None
    numbers = np.interp(shares, [0, 1], slot.range)
    return (numbers.round() if slot.whole else numbers)[:, None]
