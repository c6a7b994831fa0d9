"""Claims about two inputs that differ in some features, for a model that we can only ask."""

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.pairs import Pairs
from pyrulex.data.values import Array
from pyrulex.prover.black_box import BlackBox
from pyrulex.prover.sampling import Sought
from pyrulex.prover.searching import Outcome


class SampledPairs(Pairs):
    """The pairs of a black box. They are looked for at the rows of X, and then by sampling."""

    prover: BlackBox

    def find(self, budget: Budget) -> Outcome:
        """Sample for a pair that breaks the claim. The outcome never proves that there is none."""
        admitted, found = self.implicants(budget)
        ways, sampler = [way for _, way in found], self.sampler()
        wanted = Sought(
            admitted, ways, self.met, lambda codes: np.tile(self._misses(codes)[:, None], len(ways))
        )
        rows = self.some_rows()
        seconds = [variant(rows)[:, self.pairing.columns] for variant in self.few_variants]
        at_rows = np.stack([np.c_[rows, own] for own in seconds], axis=1)
        codes = sampler.first_met(wanted, at_rows.reshape(-1, at_rows.shape[2]), budget.share(0.5))
        return sampler.find(wanted, self.root(sampler), budget) if codes is None else Outcome(codes)

    def _misses(self, codes: Array) -> Array:
        """Measure how far each of some encoded pairs is from breaking the claim.

        The distance is in the model's scores, and infinite for an invalid pair.
        """
        (first, second), i = self.pairing.apart(codes), self.pairing.columns[0]
        is_valid = self.is_pair(codes)
        if self.rising is not None:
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
