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
from pyrulex.constraints.formula import OnFeature
from pyrulex.data.values import Array
from pyrulex.errors import InputError, LimitError
from pyrulex.prover.formula_boxes import FormulaBoxes
from pyrulex.prover.kernel.arrays import Goal, Net
from pyrulex.prover.kernel.relax import LINEAR
from pyrulex.prover.prover import Prover, round_example
from pyrulex.prover.scores import Atom, pack
from pyrulex.prover.searching import Searcher, Wanted
from pyrulex.prover.space import Part, Slot, twin_name
from pyrulex.results.answers import FoundRows, PairVerdict

Turn = tuple[list[Atom], Atom]  # what the answer is to start with, and what it turns to
# The share of a range within which two values count as level. Without it, a search on the edge of
# a thin region would split down to single floats, and give up before it got inside.
_ORDER_BAND = 1e-6
_TRIED_MEMBERS = 16  # of a category, when pairs are looked for among given inputs
_MOST_CELLS = 2_000_000  # in the rows of X times the values that are tried on them


class Pairs:
    """The pairs in which one slot turns the answer.

    With `rising`, the second input has more of it, and the answer turns from `label` on the way up,
    or with `rising` False on the way down. With None, any change of the answer counts.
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
        if model.task == "value" and label is not None:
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
        """`rows` and `share` find those of the verdict, within a timeout."""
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
        short = round_example(self.space, codes, lambda rows: wanted.met(rows, False))
        both = np.concatenate(
            self._apart((short if wanted.met(short[None], True)[0] else codes)[None])
        )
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
        """Some values of the slot: members, and numbers that are spread over its range."""
        random = np.random.default_rng(0)
        values = self.slot.members[random.permutation(len(self.slot.members))[:_TRIED_MEMBERS]]
        if self.slot.range is not None:
            values = np.r_[values, np.unique(self._numbers(np.linspace(0, 1, 9)), axis=0)]
        return values

    def _some_rows(self) -> Array:
        """The valid rows of X, or evenly spaced ones if trying each value on all would be slow."""
        rows = self.prover.given.codes
        return rows[:: rows.size * len(self._values) // _MOST_CELLS + 1]

    def _sampled(self, wanted: Wanted) -> Array | None:
        """A confirmed pair among random inputs, if there is one.

        Those come first that draw each feature from a row of X, for they look like real cases.
        """
        random, rows = np.random.default_rng(0), self.prover.rows
        count = int(np.clip(4e8 / len(self._values) / self._net.inputs.size / 8, 50, 1500))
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

    def _among(self, wanted: Wanted, rows: Array, real: bool) -> Array | None:
        """A confirmed pair among these rows, as they are and with each of the `_values`."""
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
        """The numbers so far along a slot's range, as a column."""
        slot = slot or self.slot
        assert slot.range is not None
        numbers = np.interp(shares, [0, 1], slot.range)
        return (numbers.round() if slot.whole else numbers)[:, None]

    def searcher(self, wanted: Wanted, marks: dict[int, Array] | None = None) -> Searcher:
        own: Any = wanted.admitted.marks(self.space.schema)
        own |= {i: np.r_[own.get(i, ()), numbers] for i, numbers in (marks or {}).items()}
        first, second = self.slot.features[0], self.space.slots[-1].features[0]
        own[first] = own[second] = np.r_[
            own.get(first, ()), own.get(second, ())
        ]  # one table for both
        return Searcher(self.space.marked(own), self._net)

    def root(self, searcher: Searcher) -> Array:
        """All pairs; with an order, those whose values are both in it."""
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
        """Rows of the twin space as their first and their second inputs."""
        first = codes[:, : len(self.prover.domain.schema)]
        second = first.copy()
        second[:, self.slot.features] = codes[:, first.shape[1] :]
        return first, second

    def turns(self, first: Array, second: Array, before: Array, after: Array) -> Array:
        """Which pairs of rows, with these decisions, are such pairs."""
        task, i = self.prover.model.task, self.slot.features[0]
        if task == "value":  # a library may round one row differently in two places of a batch
            differs = (first != second) & ~(np.isnan(first) & np.isnan(second))
            unlike = differs.any(axis=1) & (abs(before - after) > self.prover.layout.least_rounding)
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

    def wanted(self, budget: Budget) -> Wanted:
        prover, schema = self.prover, self.space.schema
        own = {schema.names[i] for i in self.slot.features}

        def renamed(test: Constraint) -> Constraint:
            changed = isinstance(test, OnFeature) and test.name in own
            return replace(test, name=twin_name(test.name)) if changed else test  # type: ignore[type-var,attr-defined]

        valid = prover.domain.constraint
        order = [n for name in prover.domain.schema.names for n in (name, twin_name(name))]
        both = valid & valid.substitute(renamed) if own.intersection(valid.features) else valid
        admitted = FormulaBoxes(both, schema, order, budget.seconds)

        def met(codes: Array, real: bool) -> Array:
            first, second = self._apart(codes)
            before, after = np.split(prover.decide(np.concatenate([first, second]), real), 2)
            is_valid = prover.domain.holds(first) & prover.domain.holds(second)
            return is_valid & self.turns(first, second, before, after)

        return Wanted(admitted, [(self._goal(*turn), admitted.root) for turn in self._ways()], met)

    def _ways(self) -> Iterator[Turn]:
        """The ways in which the answer can turn."""
        scores, model = self.prover.scores, self.prover.model
        classes = range(len(model.labels))
        if model.task == "value":
            yield [], (np.ones(1), 0.0)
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
    def _copies(self) -> Array:
        """(2, units): where each unit is in each copy. Unit 0 compares the two values."""
        starts = [start for start, _, _ in self.prover.layout.blocks]
        sizes = np.diff([*starts, len(self.prover.layout.bias)])
        first = 1 + np.arange(sizes.sum()) + np.repeat(starts, sizes)
        return np.array([first, first + np.repeat(sizes, sizes)])

    def _doubled(self, first: Array, second: Array, order: float = 0) -> Array:
        """Arrays with a column for each unit of the two copies, as one with a column for each of
        all."""
        both = np.full((*first.shape[:-1], 1 + self._copies.size), order, first.dtype)
        both[..., self._copies[0]], both[..., self._copies[1]] = first, second
        return both

    @cached_property
    def _net(self) -> Net:
        layout, single = self.prover.layout, self.prover.layout.net
        blocks = [(0, 0, np.zeros((1, 0)))]
        for start, first, matrix in layout.blocks:
            for places in self._copies:
                sources = places[first : first + matrix.shape[1]]
                begin = int(sources.min(initial=len(places) * 2 + 1)) if len(sources) else 0
                wide = np.zeros((len(matrix), sources.max(initial=begin - 1) + 1 - begin))
                wide[:, sources - begin] = matrix
                blocks.append((int(places[start]), begin, wide))
        parts = []
        for kind in (0, 1):  # the columns, and then the members
            own = layout.terms[self.s][kind]
            parts += [
                self._doubled(t[kind], t[kind] * (s != self.s)) for s, t in enumerate(layout.terms)
            ]
            parts.append(self._doubled(own * 0, own))
            # The first column is the number itself, and members are in their order.
            span = np.diff(self.slot.range)[0] or 1 if self.slot.range else len(own)
            ranks = np.arange(len(own)) if kind else np.arange(len(own)) == 0
            parts[self.s - len(layout.terms) - 1][:, 0], parts[-1][:, 0] = (
                ranks / span,
                -1.0 * ranks / span,
            )
        inputs = np.vstack(parts)[:, : self._copies[1, layout.reach - 1] + 1]
        arrays = [
            self._doubled(a, a, LINEAR)
            for a in (single.bias, single.kind, single.parameter, single.slack, single.noise)
        ]
        arrays[3][0] = 1e-14 * max(map(abs, self.slot.range or (1,))) * abs(inputs[:, 0]).max()
        return pack(inputs, blocks, *arrays)

    def _goal(self, start: list[Atom], end: Atom) -> Goal:
        layout = self.prover.layout
        single, nothing = layout.goal([*start, end]), np.zeros(len(layout.bias))
        rows = [(w, nothing) for w in single.weights[:-1]]
        rows.append((-single.weights[-1] if not start else nothing, single.weights[-1]))
        falling, score = self.rising is False, single.weights[-1]
        weights = [self._doubled(*(pair[::-1] if falling else pair)) for pair in rows]
        bias, band = single.bias * bool(start), single.band
        if self.rising is not None:
            weights, bias, band = (
                [*weights, self._doubled(nothing, nothing, 1)],
                np.r_[bias, 0],
                np.r_[band, _ORDER_BAND],
            )
        twin = np.array([self.s, len(self.space.slots) - 1, self.rising is not None], np.int64)
        partner = self._doubled(*self._copies[::-1])
        own = self._doubled(-score if falling else score, nothing)
        return Goal(np.array(weights), bias, band, twin, partner, own, layout.least_rounding)
