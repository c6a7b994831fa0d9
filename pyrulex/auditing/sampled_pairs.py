"""Claims about two inputs that differ in one feature, for a model that we can only ask."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.pairs import Pairs
from pyrulex.data.values import Array
from pyrulex.errors import LimitError
from pyrulex.prover.black_box import NO_PROOF, BlackBox, refusal
from pyrulex.prover.prover import Prover
from pyrulex.prover.sampling import BlackBoxSearch, Sought
from pyrulex.results.answers import FoundRows, PairVerdict


def pairs_for(prover: Prover, name: str, label: Any = None, rising: bool | None = None) -> Pairs:
    """Make a search for two inputs that differ only in feature `name`, and break a claim.

    The claim is independence of the feature or, with `rising`, monotonicity in it; see `Pairs`. A
    model that the prover cannot read gets a sampling search, which can only refute.
    """
    return (Pairs if prover.can_prove else SampledPairs)(prover, name, label, rising)


class SampledPairs(Pairs):
    """The pairs of a black box. They are looked for at the rows of X, and then by sampling."""

    prover: BlackBox

    def verdict(
        self,
        budget: Budget,
        rows: Callable[[float | None], FoundRows],
        share: Callable[[float], tuple[float, float]] | None = None,
    ) -> PairVerdict:
        """Try to refute a black box's independence or monotonicity by sampling pairs of inputs.

        The verdict is "refuted" or "undecided". It keeps the callback `rows`, which finds the
        affected rows of X. Asking it for the affected share of all inputs raises an InputError.
        """
        make = partial(PairVerdict, find_share=share and self._refuse_share, find_rows=rows)
        try:
            admitted, found = self._implicants(budget)
        except LimitError:
            return make("undecided")
        ways = [way for _, way in found]
        wanted = Sought(
            admitted,
            ways,
            self._met,
            lambda codes: np.tile(self._misses(codes)[:, None], len(ways)),
        )
        known = self.prover.rows[self.prover.shuffled]
        twins = np.c_[known, np.roll(known[:, self.slot.features], 1, axis=0)]
        sampler: Any = BlackBoxSearch(self.space, twins)
        at_rows = sampler.moved_into(self._at_rows(), self.space.everything)
        codes = sampler.first_met(wanted, at_rows, budget.share(0.5))
        if codes is None:
            codes = sampler.find(wanted, self.root(sampler), budget).codes
        if codes is None:
            return make("undecided", cause=NO_PROOF)
        return self._refuted(make, self._met, codes)

    def _refuse_share(self, timeout: float) -> tuple[float, float]:
        raise refusal(self.prover, "a share needs", "use the verdict's rows")

    def _at_rows(self) -> Array:
        """Build candidate pairs of inputs, by trying other values of the feature on rows of X.

        Each is an encoded first input, followed by the second's value of the audited feature. For a
        monotonicity claim, the first input has the lower value.
        """
        rows, values, i = self._some_rows(), self._values, self.slot.features[0]
        pairs = np.c_[np.repeat(rows, len(values), axis=0), np.tile(values, (len(rows), 1))]
        if self.rising is not None:
            pairs[:, [i, -1]] = np.sort(pairs[:, [i, -1]], axis=1)
        return pairs[(pairs[:, self.slot.features] != pairs[:, rows.shape[1] :]).any(axis=1)]

    def _met(self, codes: Array, real: bool) -> Array:
        """Return a mask of the pairs of inputs that are both valid, and break the claim.

        Each row of `codes` is a first input, followed by the second's value of the audited feature.
        With `real`, the model gets each input alone, and not in a batch.
        """
        first, second = self._apart(codes)
        is_met = self.prover.domain.holds(first) & self.prover.domain.holds(second)
        if is_met.any():
            first, second = first[is_met], second[is_met]
            before, after = np.split(self.prover.decide(np.r_[first, second], real), 2)
            is_met[is_met.copy()] = self.turns(first, second, before, after)
        return is_met

    def _misses(self, codes: Array) -> Array:
        """Measure how far each pair of inputs is from refuting independence or monotonicity.

        Each row of `codes` is an encoded input, followed by the second input's value of the audited
        feature. The distance is in the model's scores, and infinite for an invalid pair.
        """
        (first, second), i = self._apart(codes), self.slot.features[0]
        is_valid = self.prover.domain.holds(first) & self.prover.domain.holds(second)
        if self.rising is None:
            is_valid &= (first != second)[:, self.slot.features].any(axis=1)
        else:
            is_valid &= first[:, i] < second[:, i]
        misses = np.full(len(codes), np.inf)
        if is_valid.any():
            start, end = np.split(self.prover.leads(np.r_[first[is_valid], second[is_valid]]), 2)
            start, end = (end, start) if self.rising is False else (start, end)
            is_value = self.prover.model.task == "value"
            losing = end - start if is_value else np.maximum(-start, end)
            if self.rising is None:
                losing = np.minimum(losing, start - end if is_value else np.maximum(start, -end))
            misses[is_valid] = losing.min(axis=1) if self.label is None else losing[:, self.label]
        return misses
