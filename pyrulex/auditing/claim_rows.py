"""The rows of X that break a claim to an audit, and the example that is shown for it."""

from contextlib import suppress

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.auditing.near_examples import near_rows
from pyrulex.constraints import Constraint
from pyrulex.data.values import Array
from pyrulex.errors import LimitError, UndecidedError
from pyrulex.prover.nearest import NearestSearch
from pyrulex.prover.prover import Prover
from pyrulex.prover.sampled_nearest import SampledNearest
from pyrulex.prover.sampling import confirmed
from pyrulex.results.examples import EXAMPLE_SECONDS, Example
from pyrulex.results.row_search import Checked, RowSearch, premise_of

_TRIED_ROWS, _NODES = 3, 2000  # rows from which the nearest counterexample is sought; for each


class ClaimRows(RowSearch):
    """Finds the rows of X that break `claim`, a formula that the `prover` has resolved."""

    def __init__(self, prover: Prover, claim: Constraint) -> None:
        super().__init__(prover.data)
        self.prover, self.claim, self.premise = prover, claim, premise_of(claim)

    def start(self) -> None:
        """Record the rows that the model has answered already, exactly as the user gave them."""
        prover = self.prover
        relevant, broken = prover.given_rows(self.premise), prover.given_rows(~self.claim)
        self.record(prover.given.positions, Checked(relevant, broken))

    def check(self, positions: Array, budget: Budget) -> Checked:
        codes = self.prover.rows[positions]
        return Checked(
            self.prover.meets(self.premise, codes), self.prover.meets(~self.claim, codes)
        )

    def confirmed_row(self, budget: Budget) -> Array | None:
        """Return an encoded row of X that breaks the claim, if one is found within the budget."""
        rows = self.prover.rows[self.first_broken(budget)]
        return confirmed(self._refutes, rows, budget)

    def example(self, found: Array) -> Example:
        """Choose the counterexample to show: a row of X, or else the least change of one.

        `found` is the encoded counterexample that the search gave.
        """
        prover, budget = self.prover, Budget.of(EXAMPLE_SECONDS)
        broken = self.first_broken(budget.share(0.5))
        if (codes := confirmed(self._refutes, prover.rows[broken], budget)) is not None:
            position = broken[prover.data.distances(prover.rows[broken], codes[None]).argmin()]
        else:
            positions, moved = near_rows(prover, prover.space, found, self._serves, budget)
            options = [(positions[0], moved[0])]
            for own in positions[:_TRIED_ROWS] if prover.valid.any() else ():
                options += [(own, nearest) for nearest in self._nearest(prover.rows[own], budget)]
            homes, inputs = map(np.array, zip(*options, strict=True))
            position, codes = options[prover.data.distances(inputs, prover.rows[homes]).argmin()]
        decisions = prover.decide(codes[None], True)
        label = prover.label(decisions)
        example = Example.near(prover.data, position, codes, label, self.claim.features)
        if prover.model.task == "classes" and prover.has_probability(self.claim):
            example.probability = prover.probability(codes, decisions[0])
        return example

    def _nearest(self, row: Array, budget: Budget) -> list[Array]:
        """List the nearest counterexample to an encoded row that a short search finds, if any."""
        kind = NearestSearch if self.prover.can_prove else SampledNearest
        part = budget.share(1 / _TRIED_ROWS).at_most(_NODES)
        with suppress(LimitError, UndecidedError):
            if not part.is_spent:
                codes, _ = kind(self.prover, ~self.claim, row, part).run([frozenset()])
                return [codes] if codes is not None and self._serves(codes[None], False)[0] else []
        return []

    def _serves(self, codes: Array, real: bool) -> Array:
        """Return a mask of the encoded inputs that refute the claim, also as they are printed."""
        is_met = self._refutes(codes, real)
        if is_met.any():
            is_met[is_met.copy()] = self.prover.reads_alike(self.claim, codes[is_met])
        return is_met

    def _refutes(self, codes: Array, real: bool) -> Array:
        """Return a mask of the encoded inputs that are valid and break the claim."""
        is_met = self.prover.domain.holds(codes)
        if is_met.any():
            is_met[is_met.copy()] = self.prover.meets(~self.claim, codes[is_met], real)
        return is_met
