"""Rewriting counterexamples so that a report gives away no row of X.

The search draws values from the rows, and may hit a row by chance. So each uncommon number is
replaced by a short one nearby, and then the example is changed until it equals no row, while it
still refutes the claim. A category's value that may identify a row is not shown.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.findings import Check, Claim
from pyrulex.auditing.reasons import short_cuts
from pyrulex.data.identifiers import COMMON, identifiers
from pyrulex.data.values import Array
from pyrulex.prover.prover import Prover
from pyrulex.results.spelling import Row

# Tests an array (examples, inputs, features). The flag says whether to ask the real model.
Refutes = Callable[[Array, bool], Array]
_STEPS = 8  # random changes to try before the example is left out


def without_example(check: Check) -> Any:
    """Return a copy of an audit's `check` with the counterexample removed from its verdict."""
    if isinstance(check, Claim):
        return replace(check, verdict=replace(check.verdict, counterexample=None))
    return replace(check, verdict=replace(check.verdict, pair=None, labels=None))


class Examples:
    """Rewrites the counterexamples of one prover's checks so that they reveal no row of X."""

    def __init__(self, prover: Prover) -> None:
        self.prover, self.slots = prover, prover.space.slots
        self.hidden = identifiers(prover.domain.schema, prover.rows)
        self.values = [
            short_cuts(slot, prover.rows[:, slot.features[0]])[:, None]
            if slot.range
            else slot.members
            for slot in self.slots
        ]

    def shareable(self, check: Check) -> Any:
        """Return the check with an example that equals no row of X, or with none if that fails."""
        prover, schema = self.prover, self.prover.domain.schema
        if not (check.verdict.counterexample if isinstance(check, Claim) else check.verdict.pair):
            return check
        if isinstance(check, Claim):
            met = prover.wanted(~prover.formula(check.text), Budget.of(None)).met
            codes = schema.encode_one(check.verdict.counterexample)
            moved = self._moved(codes, (), lambda trials, real: met(trials[:, 0], real))
            if moved is None:
                return without_example(check)
            verdict = replace(check.verdict, counterexample=self._shown(moved[0]))
            return replace(check, verdict=verdict, answer=prover.label(prover.decide(moved, True)))
        codes = np.concatenate([schema.encode_one(row) for row in check.verdict.pair or ()])
        own = self.slots[prover.space.slot_of[schema.index[check.feature]]].features
        moved = self._moved(codes, own, self._flips_like(codes, own[0]))
        if moved is None:
            return without_example(check)
        first, second = (prover.label(prover.decide(row[None], True)) for row in moved)
        pair = self._shown(moved[0]), self._shown(moved[1], check.feature)
        return replace(check, verdict=replace(check.verdict, pair=pair, labels=(first, second)))

    def _shown(self, codes: Array, changed: str | None = None) -> Row:
        """Decode a row for display, with a placeholder for each category that may identify someone.

        If the row is one of a pair, `changed` names the feature in which it differs from the other.
        """
        row, values = self.prover.row(codes), self.prover.domain.schema.row(codes)
        for name, hidden in self.hidden.items():
            if values[name] in hidden:
                row[name] = "<another rare value>" if name == changed else "<a rare value>"
        return row

    def _flips_like(self, pair: Array, place: int) -> Refutes:
        """Make a function that tests whether altered pairs of inputs are still counterexamples.

        `pair` is two encoded inputs that differ in column `place` and refute independence or
        monotonicity. An altered pair must have its values there in the same order, and get the same
        two answers. For a regression, its answers must differ by at least half as much.
        """
        prover = self.prover
        before, after = prover.decide(pair, True)

        def refutes(trials: Array, real: bool) -> Array:
            first, second = (prover.decide(trials[:, k], real) for k in (0, 1))
            ordered = (trials[:, 0, place] < trials[:, 1, place]) == (
                pair[0, place] < pair[1, place]
            )
            if prover.model.task == "value":
                moved, change = (second - first).reshape(len(trials), -1), np.ravel(after - before)
                return ordered & (moved * change >= 0.5 * change**2).all(axis=1)
            alike = (first == before) & (second == after)
            return ordered & alike.reshape(len(trials), -1).all(axis=1)

        return refutes

    def _moved(self, example: Array, own: Sequence[int], refutes: Refutes) -> Array | None:
        """Alter a counterexample until it equals no row of X, so that showing it reveals no data.

        `example` is one encoded input, or a pair that differs only in the columns `own`. `refutes`
        tests whether a variant is still a counterexample. Return None if no such variant is found.
        """

        def kept(trials: Array) -> Array:
            valid = self.prover.domain.holds(np.concatenate(list(trials)))
            trials = trials[valid.reshape(len(trials), -1).all(axis=1)]
            return trials[refutes(trials, False)] if len(trials) else trials

        for s, inputs in self._uncommon(example, own):
            i, trials = self.slots[s].features[0], self._varied(example, s, inputs)
            nearest = np.argsort(abs(self.values[s][:, 0] - example[inputs][0, i]))
            example = next(iter(kept(trials[nearest])), example)
        # A row under another identifier is still that row.
        names = self.prover.domain.schema.names
        everything = [i for i, name in enumerate(names) if name not in self.hidden]
        rest = [i for i in everything if i not in own]
        # A row with another value of `own` is still that row, unless the rows fill the rest anyway.
        for compared in (rest, everything) if own and rest else (everything,):
            for trial in self._walk(example, own, kept):
                if self._is_new(trial, compared) and refutes(trial[None], True)[0]:
                    return trial
        return None

    def _walk(
        self, example: Array, own: Sequence[int], kept: Callable[[Array], Array]
    ) -> Iterator[Array]:
        """Yield a counterexample, and then variants of it along a random walk.

        `example` is one encoded input or a pair. Each step changes one feature or one-hot group
        outside the columns `own`. The function `kept` takes a step's candidates, and returns those
        to keep.
        """
        yield example
        random = np.random.default_rng(0)
        others = [s for s, slot in enumerate(self.slots) if slot.features[0] not in own]
        for _ in range(_STEPS if others else 0):
            steps = np.concatenate([self._varied(example, s, slice(None)) for s in others])
            trials = random.permutation(kept(steps))[:64]
            yield from trials
            example = next(iter(trials), example)

    def _is_new(self, example: Array, compared: list[int]) -> bool:
        """Tell whether each input of the example differs from every row of X in the `compared`
        columns.
        """
        rows = self.prover.rows[:, compared]
        same = ((rows == own) | (np.isnan(rows) & np.isnan(own)) for own in example[:, compared])
        return not any(cells.all(axis=1).any() for cells in same)

    def _uncommon(self, example: Array, own: Sequence[int]) -> Iterator[tuple[int, slice]]:
        """Find the numbers in a counterexample that are rare in X, and so could identify a row.

        `example` is one encoded input, or a pair that differs in the columns `own`. For each such
        number, this yields the index of its feature in `self.slots`, and a slice that selects the
        inputs of the example that have it.
        """
        for s, slot in enumerate(self.slots):
            i = slot.features[0]
            for inputs in (slice(0, 1), slice(1, 2)) if i in own else (slice(None),):
                count = (self.prover.rows[:, i] == example[inputs][0, i]).sum()
                if slot.range and 0 < count < COMMON:
                    yield s, inputs

    def _varied(self, example: Array, s: int, inputs: slice) -> Array:
        """Copy an example once for each candidate value of slot `s` (one feature or one-hot group).

        The example is one input or a pair, and the slice `inputs` selects which of them get the
        value.
        """
        trials = np.tile(example, (len(self.values[s]), 1, 1))
        trials[:, inputs, list(self.slots[s].features)] = self.values[s][:, None]
        return trials
