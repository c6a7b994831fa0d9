"""The questions that a user puts to an audit in one go, and their answers as findings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyrulex.auditing.findings import Claim, Explained, Finding, Monotonicity
from pyrulex.auditing.pairs import Pairs
from pyrulex.auditing.survey import counted, independence
from pyrulex.constraints import Constraint
from pyrulex.errors import InputError
from pyrulex.prover.searching import TIMEOUT
from pyrulex.results.answers import Verdict
from pyrulex.results.spelling import Row


@dataclass(frozen=True)
class Questionnaire:
    """A batch of questions for an audit, from a report's arguments or the command line.

    Attributes:
        rows: the rows to explain, by number.
        claims: the claims for `holds`.
        independent: the features for `independent`.
        monotone: (feature, label, rising) for each call of `monotone`.
        fixed, to: the options of the rows' counterfactuals.
        timeout: the seconds for each question.
    """

    rows: Mapping[int, Row] = field(default_factory=dict)
    claims: Sequence[Constraint | str] = ()
    independent: Sequence[str] = ()
    monotone: Sequence[tuple[str, Any, bool]] = ()
    fixed: tuple[str, ...] = ()
    to: Any = None
    timeout: float | None = TIMEOUT

    def put_to(self, audit: Any) -> Iterator[Finding]:
        """Run these checks on the `audit`, and return an iterator that computes their findings.

        All feature names and claims are validated first, so that a mistake raises before any long
        search.
        """
        for claim in self.claims:
            audit.prover.formula(claim)
        for name in (*self.independent, *self.fixed):
            audit.schema[name]
        for question in self.monotone:
            Pairs(audit.prover, *question)
        return self._answers(audit)

    def _answers(self, audit: Any) -> Iterator[Finding]:
        limit, prover = self.timeout, audit.prover
        if self.rows:
            yield from self._explained(audit)
        for claim in self.claims:
            yield Claim(str(claim), audit.holds(claim, limit))
        for name in self.independent:
            found = independence(prover, name, audit.independent(name, limit))
            yield counted(prover, found, limit) if found.verdict.pair else found
        for name, label, rising in self.monotone:
            yield Monotonicity(name, label, rising, audit.monotone(name, label, rising, limit))

    def _explained(self, audit: Any) -> Iterator[Explained]:
        numbers, rows = list(self.rows), list(self.rows.values())
        nearest = [Verdict("undecided")] * len(rows)
        sought = bool(audit.labels) or self.to is not None
        try:
            reasons = audit.explain_all(rows, timeout=self.timeout)
            if sought:
                nearest = audit.counterfactual_all(
                    rows, fixed=self.fixed, to=self.to, timeout=self.timeout
                )
        except InputError as error:  # its row number counts only the chosen rows
            cause = re.sub(r"^row (\d+)", lambda found: f"row {numbers[int(found[1])]}", str(error))
            raise InputError(cause) from None
        for number, row, reason, found in zip(numbers, rows, reasons, nearest, strict=True):
            yield Explained(
                number,
                row,
                reason,
                reason.minimal,
                found,
                self.fixed,
                self.to,
                sought,
                reason.proven,
            )
