"""The questions that a user puts to an audit in one go, and their answers as findings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyrulex.auditing.findings import Check, Explained, Finding, SameAnswer
from pyrulex.auditing.pair_verdicts import pairs_for
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.errors import InputError
from pyrulex.prover.searching import TIMEOUT
from pyrulex.results.answers import Verdict
from pyrulex.results.pairing import PairClaim
from pyrulex.results.spelling import Row


@dataclass(frozen=True)
class Questionnaire:
    """A batch of questions for an audit, from a report's arguments or the command line.

    Attributes:
        rows: the rows to explain, by their position in X, or by name if they are not in X.
        claims: the claims for `holds`.
        pair_claims: those of independence and monotonicity.
        fixed, to, where, cost: the options of the rows' counterfactuals.
        timeout: the seconds for each question.
        comparisons: the (other model, where) of each call of `compare`.
    """

    rows: Mapping[int | str, Row] = field(default_factory=dict)
    claims: Sequence[Constraint | str] = ()
    pair_claims: Sequence[PairClaim] = ()
    fixed: tuple[str, ...] = ()
    to: Any = None
    where: Constraint | str | None = None
    cost: Mapping[str, float] | None = None
    timeout: float | None = TIMEOUT
    comparisons: Sequence[tuple[Any, Constraint | str | None]] = ()

    def put_to(self, audit: Any) -> Iterator[Finding]:
        """Run these checks on the `audit`, and return an iterator that computes their findings.

        All feature names and claims are validated first, so that a mistake raises before any long
        search.
        """
        for claim in map(as_constraint, self.claims):
            audit._with_columns(claim.features).prover.formula(claim)
        for name in (*self.fixed, *(self.cost or ())):
            audit.schema[name]
        for question in self.pair_claims:
            pairs_for(audit._with_columns(question.named).prover, question)
        return self._answers(audit)

    def _answers(self, audit: Any) -> Iterator[Finding]:
        if self.rows:
            yield from self._explained(audit)
        for claim in self.claims:
            text, verdict = " ".join(str(claim).split()), audit.holds(claim, self.timeout)
            yield self._counted(Check(text, verdict, as_constraint(claim)))
        for other, where in self.comparisons:
            text = "the other model gives the same answer" + f", where {where}" * bool(
                where is not None
            )
            yield self._counted(
                Check(
                    text,
                    audit.compare(other, where, self.timeout),
                    SameAnswer(as_constraint(where)),
                )
            )
        for question in self.pair_claims:
            verdict = audit._prove_pairs(question, self.timeout)
            yield self._counted(Check(str(question), verdict, question))

    def _counted(self, check: Check) -> Check:
        """Let the check count its rows for as long as a question may take, and return it."""
        check.verdict.rows_within(self.timeout)
        return check

    def _explained(self, audit: Any) -> Iterator[Explained]:
        numbers, rows = list(self.rows), list(self.rows.values())
        nearest = [Verdict("undecided")] * len(rows)
        sought = bool(audit.labels) or self.to is not None
        try:
            reasons = audit.explain_all(rows, timeout=self.timeout)
            if sought:
                nearest = audit.counterfactual_all(
                    rows,
                    fixed=self.fixed,
                    to=self.to,
                    where=self.where,
                    cost=self.cost,
                    timeout=self.timeout,
                )
        except InputError as error:  # its row number counts only the chosen rows
            cause = re.sub(r"^row (\d+)", lambda found: f"row {numbers[int(found[1])]}", str(error))
            raise InputError(cause) from None
        data = audit.prover.data
        for number, row, reason, found in zip(numbers, rows, reasons, nearest, strict=True):
            key = data.ids[1][number] if isinstance(number, int) and data.ids else number
            name = data.name(number) if isinstance(number, int) else number
            yield Explained(key, name, row, reason, found, self.fixed, self.to, sought)
