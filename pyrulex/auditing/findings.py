"""What an audit found, as plain data, and the words that the terminal and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyrulex.constraints import word
from pyrulex.results.answers import Verdict
from pyrulex.results.counterfactual import Counterfactual
from pyrulex.results.pairing import PairClaim
from pyrulex.results.rule import IfThen
from pyrulex.results.spelling import Row, listed_values, spelt


@dataclass(frozen=True)
class Explained:
    """The finding about one row: its reason and its counterfactual.

    Attributes:
        number: the row's position.
        row: its raw values.
        reason: a rule that covers it.
        minimal: whether that rule is known to be minimal.
        counterfactual: the nearest input with another answer; None if it is proven that there is
            none; or an undecided verdict.
        fixed: the features that the counterfactual may not change.
        to: the answer that it must reach, or None for any other.
        sought: whether one was searched for. For a regression that needs `to`.
        proven: whether the reason is proven, and not just measured.
    """

    number: int
    row: Row
    reason: IfThen
    minimal: bool
    counterfactual: Counterfactual | Verdict | None
    fixed: tuple[str, ...]
    to: Any
    sought: bool
    proven: bool = True

    @property
    def reason_heading(self) -> str:
        """The report's heading for the rule that explains a row, such as "Measured reason".

        For a proven rule it also gives the rule's support, and warns if it may not be minimal.
        """
        if not self.proven:
            return "Measured reason"
        doubt = "" if self.minimal else ", perhaps not minimal"
        return f"Proven reason ({self.reason.evidence}{doubt})"

    @property
    def change(self) -> str:
        """A sentence that gives the counterfactual, or says why there is none."""
        nearest, goal = self.counterfactual, "another answer" if self.to is None else self.to
        keeping = f", keeping {', '.join(map(word, self.fixed))}" if self.fixed else ""
        if not self.sought:
            return "A regression has a nearest change only for a goal, such as 'y0 >= 300'."
        if nearest is None:
            return f"Proven: no change gives {goal}{keeping}."
        if not isinstance(nearest, Counterfactual):
            return f"Undecided whether any change gives {goal}{keeping}."
        changes = ", ".join(
            f"{word(name)} from {spelt(self.row[name])} to {spelt(value)}"
            for name, value in nearest.changes.items()
        )
        return f"{nearest.kind}{keeping}: {changes or 'no change'} gives {nearest.label}."


@dataclass(frozen=True)
class Check:
    """The finding about a claim.

    Attributes:
        statement: the claim in words, on one line.
        verdict: what is known of it.
        pairs: the claim itself, if it is one of independence or monotonicity.
    """

    statement: str
    verdict: Verdict
    pairs: PairClaim | None = None


Finding = Explained | Check


def lines(finding: Finding) -> Iterator[str]:
    """Yield a finding as lines of text: first the question, and then its answer."""
    if isinstance(finding, Explained):
        yield f"Row {finding.number}: {listed_values(finding.row)}"
        yield f"{finding.reason_heading}: {finding.reason}"
        yield finding.change
        return
    verdict = finding.verdict
    yield f"Claim: {finding.statement}"
    yield f"{verdict.status.capitalize()}. {verdict.sentence}"
    yield from verdict.details()
